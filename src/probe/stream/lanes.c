#include "probe/stream/lanes.h"

/* How often a long run of records gives its space back. */
#define RELEASE_EVERY 1024
#define PREFETCH_RECORDS 64
/* Added to the present before a record's short time is placed: it may be written meanwhile. */
#define AHEAD_NS (INT64_C(1) << (RECORD_PRIO_SHIFT - 1))

struct lane_reader {
    struct lane *shared;
    const struct record *records;
    uint64_t tail, size;
    uint64_t reported_losses;
    unsigned cpu;
    struct record next; /* the one at the tail, while the lane is in the merge */
};

void lanes_init(struct lane_readers *lanes, struct lane *shared, unsigned count, unsigned cpu_count,
                const struct record *records)
{
    *lanes =
        (struct lane_readers){.readers = xcalloc(count, sizeof *lanes->readers), .count = count};
    for (unsigned i = 0; i < count; i++)
        lanes->readers[i] = (struct lane_reader){.shared = &shared[i],
                                                 .records = records + shared[i].first,
                                                 .size = shared[i].size,
                                                 .cpu = i % cpu_count};
}

void lanes_free(struct lane_readers *lanes)
{
    free(lanes->readers);
    merge_free(&lanes->merge);
}

int64_t lanes_settled_ns(const struct lane_readers *lanes, int64_t now_ns)
{
    int64_t settled_ns = now_ns;
    for (unsigned i = 0; i < lanes->count; i++) {
        uint64_t stamp = __atomic_load_n(&lanes->readers[i].shared->stamp, __ATOMIC_ACQUIRE);
        if (stamp & 1)
            settled_ns = MIN(settled_ns, (int64_t)(stamp >> 1));
    }
    return settled_ns;
}

static inline bool fetch(struct lane_reader *reader)
{
    const struct record *record = &reader->records[reader->tail & (reader->size - 1)];
    /* Another CPU wrote these, so each cache line is a miss. */
    __builtin_prefetch(&reader->records[(reader->tail + PREFETCH_RECORDS) & (reader->size - 1)]);
    uint64_t lap = reader->tail & reader->size ? 0 : RECORD_LAP;
    reader->next.when = __atomic_load_n(&record->when, __ATOMIC_RELAXED);
    reader->next.what = __atomic_load_n(&record->what, __ATOMIC_RELAXED);
    return !(((reader->next.when ^ lap) | (reader->next.what ^ lap)) & RECORD_LAP);
}

static inline int64_t time_of(const struct lane_readers *lanes, struct record record)
{
    uint64_t later_ns = (uint64_t)(lanes->now_ns + AHEAD_NS);
    return (int64_t)(later_ns - ((later_ns - record.when) & RECORD_TIME_MASK));
}

static inline void release(struct lane_reader *reader)
{
    __atomic_store_n(&reader->shared->tail, reader->tail, __ATOMIC_RELEASE);
}

void lanes_refresh(struct lane_readers *lanes, int64_t now_ns)
{
    lanes->now_ns = now_ns;
    lanes->merge.heads.count = 0;
    for (unsigned i = 0; i < lanes->count; i++) {
        struct lane_reader *reader = &lanes->readers[i];
        if (fetch(reader))
            merge_add(&lanes->merge, (struct merge_head){time_of(lanes, reader->next), i, reader});
    }
}

static uint64_t unreported(const struct lane_reader *reader)
{
    return __atomic_load_n(&reader->shared->lost, __ATOMIC_RELAXED) - reader->reported_losses;
}

/* The writer resumes when it sees the tail past the gap, so that is where the gap ends. */
static void close_gap(struct lane_readers *lanes, struct lane_reader *reader,
                      struct decoder *decoder, struct batch *batch)
{
    release(reader);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    int64_t until_ns = monotonic_now_ns();
    uint64_t count = unreported(reader);
    reader->reported_losses += count;
    decode_gap(decoder, reader->cpu, count, until_ns, batch);
    lanes->met_gap = true;
}

/* The time of the earliest record in any lane but the first. */
static int64_t runner_up_ns(const struct merge *merge)
{
    int64_t time_ns = INT64_MAX;
    for (size_t i = 1; i <= 2 && i < merge->heads.count; i++)
        time_ns = MIN(time_ns, merge->heads.items[i].time_ns);
    return time_ns;
}

/* Decodes one lane's first record, and those that follow before `end_ns`. False if it ran dry. */
static inline bool decode_run(struct lane_readers *lanes, struct lane_reader *reader,
                              int64_t end_ns, struct decoder *decoder, struct batch *batch,
                              const struct event *full)
{
    int64_t time_ns = time_of(lanes, reader->next);
    do {
        batch_advance(batch, time_ns);
        reader->tail++;
        if (unlikely(record_kind(reader->next) == RECORD_GAP))
            close_gap(lanes, reader, decoder, batch);
        else
            decode_record(decoder, reader->next, reader->cpu, batch);
        if (unlikely(reader->tail % RELEASE_EVERY == 0))
            release(reader);
        if (unlikely(!fetch(reader)))
            return false;
        time_ns = time_of(lanes, reader->next);
    } while (time_ns < end_ns && batch->next < full);
    return true;
}

bool lanes_decode(struct lane_readers *lanes, int64_t end_ns, struct decoder *decoder,
                  struct batch *batch, const struct event *full)
{
    struct merge *merge = &lanes->merge;
    for (const struct merge_head *first; (first = merge_first(merge)) && first->time_ns < end_ns;) {
        if (batch->next >= full)
            return false;
        struct lane_reader *reader = first->run;
        if (decode_run(lanes, reader, MIN(end_ns, runner_up_ns(merge)), decoder, batch, full)) {
            merge_advance(merge, time_of(lanes, reader->next));
        } else {
            release(reader);
            merge_drop_first(merge);
        }
    }
    return true;
}

void lanes_release(struct lane_readers *lanes)
{
    for (size_t i = 0; i < lanes->merge.heads.count; i++)
        release(lanes->merge.heads.items[i].run);
}

uint64_t lanes_unreported_losses(const struct lane_readers *lanes)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < lanes->count; i++)
        count += unreported(&lanes->readers[i]);
    return count;
}
