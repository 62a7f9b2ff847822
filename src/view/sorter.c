#include "view/sorter.h"

#include <string.h>

#include "base/memory.h"
#include "base/scratch_file.h"

#define WRITE_BATCH 512

/* A sorted stretch of the file, read through its share of the sorter's memory. */
struct run {
    uint64_t offset, end_offset;
    char *buffer, *at, *end;
};

struct sorter {
    size_t record_size, capacity;
    int (*compare)(const void *a, const void *b, const void *context);
    const void *context;

    char *records;
    const char **order;
    size_t count, given;
    bool giving;

    struct scratch_file file;
    uint64_t file_size;
    ARRAY(struct run) runs; /* a heap, while giving */
    size_t run_buffer_size;
};

struct sorter *sorter_new(size_t record_size, size_t memory,
                          int (*compare)(const void *a, const void *b, const void *context),
                          const void *context)
{
    struct sorter *sorter = xmalloc(sizeof *sorter);
    size_t capacity = MAX(memory / record_size, 1);
    *sorter = (struct sorter){
        .record_size = record_size,
        .capacity = capacity,
        .compare = compare,
        .context = context,
        .records = xcalloc(capacity, record_size),
        .order = xcalloc(capacity, sizeof *sorter->order),
    };
    return sorter;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    scratch_close(&sorter->file);
    free(sorter->records);
    free(sorter->order);
    free(sorter->runs.items);
    free(sorter);
}

/* In memory and in the runs' buffers alike, an earlier record has a lower address. */
static int compare_stably(const struct sorter *sorter, const char *a, const char *b)
{
    int order = sorter->compare(a, b, sorter->context);
    return order ? order : COMPARE(a, b);
}

/* OpenBSD has no qsort_r(). */
static _Thread_local const struct sorter *being_sorted;

static int compare_pointed(const void *a, const void *b)
{
    return compare_stably(being_sorted, *(const char *const *)a, *(const char *const *)b);
}

static void sort_in_memory(struct sorter *sorter)
{
    for (size_t i = 0; i < sorter->count; i++)
        sorter->order[i] = sorter->records + i * sorter->record_size;
    being_sorted = sorter;
    qsort(sorter->order, sorter->count, sizeof *sorter->order, compare_pointed);
}

static void write_run(struct sorter *sorter)
{
    sort_in_memory(sorter);
    size_t size = sorter->record_size;
    struct run run = {.offset = sorter->file_size};
    char *batch = xcalloc(WRITE_BATCH, size);
    for (size_t done = 0; done < sorter->count; done += WRITE_BATCH) {
        size_t count = MIN(WRITE_BATCH, sorter->count - done);
        for (size_t i = 0; i < count; i++)
            memcpy(batch + i * size, sorter->order[done + i], size);
        scratch_write(&sorter->file, sorter->file_size, batch, count * size);
        sorter->file_size += count * size;
    }
    free(batch);
    run.end_offset = sorter->file_size;
    *ARRAY_PUSH(sorter->runs) = run;
    sorter->count = 0;
}

void sorter_add(struct sorter *sorter, const void *record)
{
    if (sorter->count == sorter->capacity)
        write_run(sorter);
    memcpy(sorter->records + sorter->count++ * sorter->record_size, record, sorter->record_size);
}

static bool refill(struct sorter *sorter, struct run *run)
{
    size_t size = (size_t)MIN(sorter->run_buffer_size, run->end_offset - run->offset);
    scratch_read(&sorter->file, run->offset, run->buffer, size);
    run->offset += size;
    run->at = run->buffer;
    run->end = run->buffer + size;
    return size > 0;
}

static void sift_down(struct sorter *sorter, size_t at)
{
    struct run *runs = sorter->runs.items;
    for (size_t child; (child = 2 * at + 1) < sorter->runs.count; at = child) {
        child += child + 1 < sorter->runs.count &&
                 compare_stably(sorter, runs[child + 1].at, runs[child].at) < 0;
        if (compare_stably(sorter, runs[at].at, runs[child].at) < 0)
            break;
        struct run lower = runs[at];
        runs[at] = runs[child];
        runs[child] = lower;
    }
}

static void begin_merge(struct sorter *sorter)
{
    write_run(sorter);
    size_t count = sorter->runs.count;
    sorter->run_buffer_size = MAX(sorter->capacity / count, 1) * sorter->record_size;
    sorter->records = xrealloc(sorter->records, count, sorter->run_buffer_size);
    for (size_t i = 0; i < count; i++) {
        sorter->runs.items[i].buffer = sorter->records + i * sorter->run_buffer_size;
        refill(sorter, &sorter->runs.items[i]);
    }
    for (size_t i = count / 2; i-- && !sorter->file.failed;)
        sift_down(sorter, i);
}

static void advance_merge(struct sorter *sorter)
{
    struct run *first = sorter->runs.items;
    first->at += sorter->record_size;
    if (first->at == first->end && !refill(sorter, first))
        *first = sorter->runs.items[--sorter->runs.count];
    if (!sorter->file.failed)
        sift_down(sorter, 0);
}

const void *sorter_next(struct sorter *sorter)
{
    if (sorter->runs.count)
        (sorter->giving ? advance_merge : begin_merge)(sorter);
    else if (!sorter->giving)
        sort_in_memory(sorter);
    sorter->giving = true;
    if (sorter->runs.count)
        return sorter->file.failed ? NULL : sorter->runs.items[0].at;
    return sorter->given < sorter->count ? sorter->order[sorter->given++] : NULL;
}

const struct error *sorter_error(const struct sorter *sorter)
{
    return sorter->file.failed ? &sorter->file.error : NULL;
}
