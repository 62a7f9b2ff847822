#pragma once

/* One wait's segments in order, folded to about a screenful. */

#include "view/shares.h"

struct timeline_row {
    int64_t start_ns, length_ns;
    int cpu;
    struct cause_share main; /* what took most of it */
    int8_t policy;           /* of that culprit */
    bool inherited;          /* it ran on a priority that it got through a lock */
    uint64_t runs, holders;  /* of everything in the row */
    bool unordered;          /* old history, of which only totals are left */
};

struct timeline {
    ARRAY(struct timeline_row) rows;
};

struct timeline timeline_of(struct engine *engine, const struct wait *wait);
void timeline_free(struct timeline *timeline);
