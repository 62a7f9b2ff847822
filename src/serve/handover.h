#pragma once

/*
 * Passes the latest metrics from one thread to one other, and neither ever waits. Of three copies
 * the giver owns one, the taker owns one, and they trade with the spare.
 */

#include <stdatomic.h>

#include "view/metrics.h"

#define HANDOVER_FRESH 4U

struct handover {
    struct metrics copies[3];
    unsigned givers, takers;
    atomic_uint spare; /* with HANDOVER_FRESH until it is taken */
};

#define HANDOVER_EMPTY ((struct handover){.givers = 0, .takers = 1, .spare = 2})

static inline struct metrics *handover_to_fill(struct handover *handover)
{
    return &handover->copies[handover->givers];
}

static inline void handover_give(struct handover *handover)
{
    handover->givers =
        atomic_exchange(&handover->spare, handover->givers | HANDOVER_FRESH) & ~HANDOVER_FRESH;
}

/* False if nothing has been given since the last time. */
static inline bool handover_take(struct handover *handover)
{
    if (!(atomic_load(&handover->spare) & HANDOVER_FRESH))
        return false;
    handover->takers = atomic_exchange(&handover->spare, handover->takers) & ~HANDOVER_FRESH;
    return true;
}

static inline const struct metrics *handover_taken(const struct handover *handover)
{
    return &handover->copies[handover->takers];
}

static inline void handover_free(struct handover *handover)
{
    for (size_t i = 0; i < COUNT_OF(handover->copies); i++)
        metrics_free(&handover->copies[i]);
}
