#include "view/spool.h"

#include <string.h>

#include "base/memory.h"
#include "base/scratch_file.h"

/* Records from ticket `first` up to `end`. */
struct buffer {
    char *records;
    uint64_t first, end;
};

struct spool {
    size_t record_size, capacity;
    uint64_t oldest;
    struct buffer newest;    /* what comes before is in the file */
    struct buffer read_back; /* a copy of part of the file */
    uint64_t first_in_file;
    struct scratch_file file;
};

struct spool *spool_new(size_t record_size, size_t buffered)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    spool->record_size = record_size;
    spool->capacity = buffered;
    spool->newest.records = xcalloc(buffered, record_size);
    spool->read_back.records = xcalloc(buffered, record_size);
    return spool;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    scratch_close(&spool->file);
    free(spool->newest.records);
    free(spool->read_back.records);
    free(spool);
}

static char *record_in(const struct spool *spool, const struct buffer *buffer, uint64_t ticket)
{
    return buffer->records + (ticket - buffer->first) * spool->record_size;
}

static uint64_t file_offset(const struct spool *spool, uint64_t ticket)
{
    return (ticket - spool->first_in_file) * spool->record_size;
}

static void make_room(struct spool *spool)
{
    struct buffer *newest = &spool->newest;
    uint64_t first = MAX(spool->oldest, newest->first);
    const char *records = record_in(spool, newest, first);
    size_t size = (size_t)(newest->end - first) * spool->record_size;
    if (spool->oldest >= newest->first + spool->capacity / 2) {
        memmove(newest->records, records, size);
        newest->first = first;
        return;
    }
    if (spool->oldest >= newest->first)
        spool->first_in_file = first;
    scratch_write(&spool->file, file_offset(spool, first), records, size);
    newest->first = newest->end;
}

uint64_t spool_reserve(struct spool *spool)
{
    if (spool->newest.end - spool->newest.first == spool->capacity)
        make_room(spool);
    memset(record_in(spool, &spool->newest, spool->newest.end), 0, spool->record_size);
    return spool->newest.end++;
}

void spool_fill(struct spool *spool, uint64_t ticket, const void *record)
{
    if (ticket >= spool->newest.first)
        memcpy(record_in(spool, &spool->newest, ticket), record, spool->record_size);
    else if (ticket < spool->read_back.end)
        memcpy(record_in(spool, &spool->read_back, ticket), record, spool->record_size);
    else
        scratch_write(&spool->file, file_offset(spool, ticket), record, spool->record_size);
}

const void *spool_peek(struct spool *spool)
{
    if (spool->oldest == spool->newest.end || spool->file.failed)
        return NULL;
    if (spool->oldest >= spool->newest.first)
        return record_in(spool, &spool->newest, spool->oldest);
    struct buffer *copy = &spool->read_back;
    if (spool->oldest >= copy->end) {
        copy->first = spool->oldest;
        copy->end = MIN(copy->first + spool->capacity, spool->newest.first);
        scratch_read(&spool->file, file_offset(spool, copy->first), copy->records,
                     (size_t)(copy->end - copy->first) * spool->record_size);
    }
    return spool->file.failed ? NULL : record_in(spool, copy, spool->oldest);
}

void spool_pop(struct spool *spool)
{
    spool->oldest++;
}

const struct error *spool_error(const struct spool *spool)
{
    return spool->file.failed ? &spool->file.error : NULL;
}
