#pragma once

/* Who woke whom, going back from each thread, with the time that every hop was queued. */

#include "engine/causes.h"

#define MOST_HOPS 8

/* From one thread's wakeup until it wakes the next. */
struct hop {
    struct task_id task;
    uint64_t serial;
    int64_t woken_ns, end_ns;
    int64_t queued_ns;
    uint8_t woken_in; /* enum context */
    /* The largest share of any of its waits. */
    bool inferred;
    enum cause cause;
    struct task_id culprit;
    int64_t cause_ns;
};

/* The earliest first. */
struct chain {
    size_t count;
    bool cut; /* it goes further back than MOST_HOPS */
    struct hop hops[MOST_HOPS];
};

struct chain_tracker;

/* The engine must keep causes. */
struct chain_tracker *chain_tracker_new(struct engine *engine);
void chain_tracker_free(struct chain_tracker *tracker);
/* For a wait that an observer is being given: how long its wakers were queued, and the whole chain.
 */
int64_t chain_queued_before_ns(const struct chain_tracker *tracker, const struct wait *wait);
struct chain chain_ending_in(struct chain_tracker *tracker, const struct wait *wait);
