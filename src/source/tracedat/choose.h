#pragma once

/*
 * Looks through the buffers before they are merged. Where two hold the same event on a CPU, only
 * the one with more of them is read.
 */

#include "source/tracedat/ring.h"

/* What to take from one extent. */
struct share {
    bool skipped;    /* its times cannot be compared with the others' */
    bool irrelevant; /* its buffer has nothing that is used, so its gaps do no harm */
    ARRAY(const struct tracepoint *) ignored;
};

/* One for each extent. Sets the clock, and which CPUs were recorded, in the facts. */
struct share *choose_shares(struct ring_pool *pool);
void shares_free(struct share *shares, size_t count);
