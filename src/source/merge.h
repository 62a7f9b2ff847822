#pragma once

/* Merges runs that are each in time order: a heap of every run's next time. Start it zeroed. */

#include <stdint.h>

#include "base/memory.h"

struct merge_head {
    int64_t time_ns;
    uint32_t rank; /* the lower goes first at equal times */
    void *run;
};

struct merge {
    ARRAY(struct merge_head) heads;
};

static inline bool merge_before(const struct merge_head *a, const struct merge_head *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->rank < b->rank);
}

static inline void merge_add(struct merge *merge, struct merge_head head)
{
    ARRAY_RESERVE(merge->heads, merge->heads.count + 1);
    struct merge_head *heads = merge->heads.items;
    size_t at = merge->heads.count++;
    for (; at && merge_before(&head, &heads[(at - 1) / 2]); at = (at - 1) / 2)
        heads[at] = heads[(at - 1) / 2];
    heads[at] = head;
}

/* The earliest run; NULL when none is left. */
static inline const struct merge_head *merge_first(const struct merge *merge)
{
    return merge->heads.count ? merge->heads.items : NULL;
}

/* The earliest run has moved on to `time_ns`. */
static inline void merge_advance(struct merge *merge, int64_t time_ns)
{
    struct merge_head *heads = merge->heads.items;
    struct merge_head moved = heads[0];
    moved.time_ns = time_ns;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merge->heads.count; at = child) {
        child += child + 1 < merge->heads.count && merge_before(&heads[child + 1], &heads[child]);
        if (!merge_before(&heads[child], &moved))
            break;
        heads[at] = heads[child];
    }
    heads[at] = moved;
}

/* The earliest run has ended. */
static inline void merge_drop_first(struct merge *merge)
{
    merge->heads.items[0] = merge->heads.items[--merge->heads.count];
    if (merge->heads.count)
        merge_advance(merge, merge->heads.items[0].time_ns);
}

static inline void merge_free(struct merge *merge)
{
    free(merge->heads.items);
    *merge = (struct merge){0};
}
