#pragma once

/* Where reading can start and stop. A segment runs from one keyframe to the next. */

#include "source/swy/chunk.h"

struct swy_segment {
    uint64_t offset;
    int64_t start_ns; /* the keyframe's time; for the first segment, the recording's first time */
    int64_t reach_ns; /* the earliest of its chunks' */
};

/* Start it zeroed, and free `segments.items`. */
struct swy_index {
    ARRAY(struct swy_segment) segments;
    uint64_t facts_offset; /* of the last SWY_FACTS chunk */
};

/* Give it every chunk in order: as they are written, or from the headers of an unfinished file. */
void swy_index_add(struct swy_index *index, const struct swy_chunk *chunk, uint64_t offset);
void swy_index_put(const struct swy_index *index, struct wire *wire);
bool swy_index_get(struct swy_index *index, struct cursor payload);

struct swy_range {
    uint64_t start, end; /* `end` is UINT64_MAX for the end of the file */
};

/* The bytes that decide every wait and slice that overlaps the window. */
struct swy_range swy_index_range(const struct swy_index *index, int64_t start_ns, int64_t end_ns);
