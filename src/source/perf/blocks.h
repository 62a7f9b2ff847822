#pragma once

/*
 * Holds records from when they are scanned until their turn comes. While few are waiting they stay
 * in memory, as they are or decoded. The rest are read again from their file or, if they came
 * from a pipe or a decompressor, from a temporary one.
 */

#include "base/memory.h"
#include "source/input.h"

#define BLOCK_SIZE ((size_t)256 << 10)
#define BLOCKS_IN_MEMORY 48

/* A file that can be read at any offset: `input`, or `fd` if that is NULL. */
struct home {
    struct input *input;
    int fd;
};

size_t home_read(struct home home, uint64_t offset, void *buffer, size_t size);

struct block {
    uint8_t *bytes; /* NULL when they are only at `offset` in `home` */
    struct home home;
    uint64_t offset;
    bool spooled;
    unsigned users;
};

/* Start it zeroed. */
struct blocks {
    size_t buffer_count;
    ARRAY(uint8_t *) spare_buffers;
    bool has_spool;
    int spool_fd;
    uint64_t spool_size;
    ARRAY(uint64_t) spare_offsets;
};

static inline bool blocks_have_memory(const struct blocks *blocks)
{
    return blocks->buffer_count - blocks->spare_buffers.count < BLOCKS_IN_MEMORY;
}

/* One in memory, even if that is over the budget. */
struct block *block_in_memory(struct blocks *blocks);
/* For the bytes from `offset` in `home`, which is NULL if they cannot be read again. */
struct block *block_new(struct blocks *blocks, const struct home *home, uint64_t offset,
                        struct error *error);
/* Makes sure that the bytes from `begin` to `end` of a block's `buffer` can be had later. */
bool block_save(struct block *block, const uint8_t *buffer, size_t begin, size_t end,
                struct error *error);
/* Takes NULL. */
void block_release(struct blocks *blocks, struct block *block);
/* After every block has been released. */
void blocks_free(struct blocks *blocks);
