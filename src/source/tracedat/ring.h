#pragma once

/* Walks the records in one CPU's ring buffer pages. */

#include "base/bytes.h"
#include "source/tracedat/layout.h"

/* What all the rings share. Start it zeroed, with `layout` set. */
struct ring_pool {
    struct tracedat_layout *layout;
    size_t allocated;
    ARRAY(uint8_t) compressed;
};

struct ring {
    const uint8_t *at, *end; /* the current page's records that are still to come */
    uint64_t ticks;
    const uint8_t *record; /* lasts until the next step */
    size_t record_size;

    /* Events went missing before the current record. Whoever reports that clears both. */
    bool after_gap;
    uint64_t lost_count;
    const char *damage; /* why it ended early */
    uint64_t damage_offset;

    struct ring_pool *pool;
    const struct extent *extent;
    uint8_t *pages;
    size_t capacity, filled, next_page;
    uint64_t offset;       /* in the file, of what is not yet loaded */
    uint64_t pages_offset; /* of those that are, if they were not compressed */
    uint64_t chunks_left;
};

struct ring ring_open(struct ring_pool *pool, const struct extent *extent);
void ring_close(struct ring *ring);
/* Deals with everything but a short record in the current page. */
bool ring_step_slowly(struct ring *ring);

#define RING_TYPE_BITS 5
#define RING_LONGEST_SHORT_TYPE 28

/* Moves to the next record; false at the end. */
static inline bool ring_step(struct ring *ring)
{
    if (likely(ring->at != ring->end)) {
        uint32_t header = load_u32(ring->at);
        size_t size = 4 * (size_t)(header % (1U << RING_TYPE_BITS));
        if (likely(size - 4 < 4 * RING_LONGEST_SHORT_TYPE &&
                   size < (size_t)(ring->end - ring->at))) {
            ring->ticks += header >> RING_TYPE_BITS;
            ring->record = ring->at + 4;
            ring->record_size = size;
            ring->at += 4 + size;
            return true;
        }
    }
    return ring_step_slowly(ring);
}

/* NULL if the current record is of no use. */
static inline const struct tracepoint *ring_tracepoint(const struct ring *ring,
                                                       const struct tracepoints *tracepoints)
{
    return tracepoints_find(tracepoints, load_u16(ring->record));
}
