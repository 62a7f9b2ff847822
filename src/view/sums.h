#pragma once

/* Durations added up by key, where there are too many keys for the CPU's caches. */

#include "base/memory.h"
#include "base/units.h"

#define SUMS_IN_FLIGHT 16

struct sum {
    uint64_t key;
    int64_t ns; /* 0 in a free slot */
};

/* Start it zeroed. */
struct sums {
    struct sum *slots;
    size_t mask, count;
    /* Additions wait here while their slots are being fetched. */
    struct sum in_flight[SUMS_IN_FLIGHT];
    size_t additions;
};

void sums_add(struct sums *sums, uint64_t key, int64_t ns);
/* Empties the table into an array of `*count` sums in no order, which the caller frees. */
struct sum *sums_take(struct sums *sums, size_t *count);
void sums_free(struct sums *sums);
