#pragma once

/*
 * Puts records in time order. perf copies each CPU's buffer to the file in turn, so the file is a
 * series of runs that are each in order already. They are merged where they lie.
 */

#include "source/merge.h"
#include "source/perf/blocks.h"
#include "source/perf/records.h"

/* More than this many runs are not held back. */
#define RUN_LIMIT 100000

/* A decoded record. One about a task depends on those before it, so it is only copied. */
union decoded {
    struct event event;
    struct {
        int64_t time_ns;
        uint8_t type; /* DECODED_COPY */
        uint8_t *record;
    } copy;
};

#define DECODED_COPY UINT8_MAX

struct run {
    const union decoded *next, *last; /* NULL unless it was decoded when it was scanned */
    const uint8_t *at, *end;          /* the current record, and the end of those at hand */
    const struct attr *attr;          /* if the current record is a sample */
    struct block *block;
    uint32_t unread_begin, unread_end; /* the part of the block that is not yet at hand */
    void *buffer;
};

/* Start it zeroed, with the first two set. */
struct order {
    const struct attrs *attrs;
    bool wants_mappings;
    struct blocks blocks;
    struct merge waiting, merging;
    uint32_t next_rank;
    int64_t horizon_ns; /* nothing before it is still to be scanned */
    int64_t gate_ns;    /* before it, only the runs that are merging matter */
    bool read_failed;
};

/* The records from `begin` to `end` of the block, the first of them at `time_ns`. */
void order_add_run(struct order *order, struct block *block, size_t begin, size_t end,
                   int64_t time_ns);
/* The same for decoded records, whose copies the order takes over. */
void order_add_decoded(struct order *order, struct block *block, const union decoded *begin,
                       const union decoded *end);
void order_add_event(struct order *order, struct event event);
void order_free(struct order *order);

static inline size_t order_run_count(const struct order *order)
{
    return order->waiting.heads.count + order->merging.heads.count;
}

const struct merge_head *order_admit(struct order *order);

/* The run with the next record; NULL until the horizon moves on. */
static inline const struct merge_head *order_first(struct order *order)
{
    const struct merge_head *first = merge_first(&order->merging);
    return likely(first && first->time_ns < order->gate_ns) ? first : order_admit(order);
}

/* The first run can go on alone while its times are before this. */
static inline int64_t order_lead_ends_ns(const struct order *order)
{
    int64_t end_ns = order->gate_ns;
    for (size_t i = 1; i <= 2 && i < order->merging.heads.count; i++)
        end_ns = MIN(end_ns, order->merging.heads.items[i].time_ns);
    return end_ns;
}

void order_drop_first(struct order *order);

/* The first run's decoded records have been dealt with, up to `next`. */
static inline void order_skip_to(struct order *order, struct run *run, const union decoded *next)
{
    run->next = next;
    if (likely(next <= run->last))
        merge_advance(&order->merging, next->event.time_ns);
    else
        order_drop_first(order);
}

/* Moves the first run to the next record that matters, which may be the one at `run->at`. */
void order_seek(struct order *order, struct run *run);

/* The first run's record has been dealt with. */
static inline void order_step(struct order *order, struct run *run)
{
    const uint8_t *at = run->at + record_size(run->at), *end = run->end;
    while (likely(end - at >= RECORD_HEADER_SIZE && record_type(at) == RECORD_SAMPLE)) {
        size_t size = record_size(at);
        const struct attr *attr;
        if (unlikely(size > (size_t)(end - at) || !(attr = sample_attr(order->attrs, at, size))))
            break;
        if (attr->tracepoint) {
            run->at = at;
            run->attr = attr;
            merge_advance(&order->merging, (int64_t)load_u64(at + attr->time_at));
            return;
        }
        at += size;
    }
    run->at = at;
    order_seek(order, run);
}
