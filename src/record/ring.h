#pragma once

/* The recent past as packed chunks, oldest first. It always begins where a reader can. */

#include "source/swy/chunk.h"

struct kept_chunk {
    struct kept_chunk *next;
    struct swy_chunk chunk;
    uint64_t unplaced_lost_events; /* the trace's count so far */
    uint8_t packed[];
};

/* Start it zeroed. */
struct ring {
    struct kept_chunk *oldest, *newest;
    struct kept_chunk *second_start; /* the first keyframe after `oldest`; may be NULL */
    size_t bytes, bytes_since_keyframe;
};

struct kept_chunk *ring_add(struct ring *ring, const struct swy_chunk *chunk);
/* Forgets what comes before `second_start`, which must exist. */
void ring_drop_segment(struct ring *ring);
/* The last place to start that is before `time_ns`, or else the oldest. */
struct kept_chunk *ring_start_before(const struct ring *ring, int64_t time_ns);
void ring_free(struct ring *ring);
