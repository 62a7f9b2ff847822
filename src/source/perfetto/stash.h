#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "base/scratch_file.h"

/* Bytes set aside for later: in memory while they are few, then in a temporary file. */
struct stash {
    ARRAY(uint8_t) tail;
    uint64_t filed;           /* bytes before the tail */
    struct scratch_file file; /* once that has failed, all reads as zeros */
};

/* Start it zeroed. Returns where the bytes begin. */
uint64_t stash_append(struct stash *stash, const void *bytes, size_t size);
void stash_read(struct stash *stash, uint64_t offset, void *buffer, size_t size);
void stash_free(struct stash *stash);

static inline uint64_t stash_size(const struct stash *stash)
{
    return stash->filed + stash->tail.count;
}
