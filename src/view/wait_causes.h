#pragma once

/* The causes of wait after wait, at a bounded cost and in a bounded number of shares. */

#include "view/shares.h"

#define MOST_NAMED_SHARES 8

/* Start it zeroed. The engine needs engine_options.causes. */
struct wait_causes {
    /*
     * Largest first, and they sum to the wait. Past MOST_NAMED_SHARES there is one share for the
     * rest of each cause, with no culprit or detail.
     */
    struct cause_shares shares;
    bool exact; /* false if the wait was sampled */
    uint64_t segments_walked, sampled_waits;
};

/* Replaces the shares with those of this wait. */
void wait_causes_find(struct wait_causes *causes, struct engine *engine, const struct wait *wait);
void wait_causes_free(struct wait_causes *causes);
