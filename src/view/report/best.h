#pragma once

/* The highest-scoring of any number of items. Start it zeroed but for `most`. */

#include <stdint.h>

#include "base/memory.h"

struct scored {
    int64_t score;
    void *item;
};

struct best {
    size_t most;
    ARRAY(struct scored) list; /* a heap, with the lowest first */
};

static inline bool best_admits(const struct best *best, int64_t score)
{
    return best->list.count < best->most || score > best->list.items[0].score;
}

/* Returns what had to go, which may be the item itself; NULL if there was room. */
void *best_offer(struct best *best, int64_t score, void *item);
/* Highest first. Offer no more afterwards. */
void best_sort(struct best *best);
void best_free(struct best *best, void (*free_item)(void *));
