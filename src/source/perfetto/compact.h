#pragma once

/* CompactSched: switches and wakings as columns of varints, with a table of names. */

#include "source/perfetto/ftrace.h"

struct compact_extent {
    int64_t first_ns, last_ns; /* TIME_UNKNOWN if it holds no event */
};

/* False unless it is well formed, with columns of equal length. */
bool compact_check(struct wire message, struct compact_extent *extent);

/* A place in one that compact_check() has passed. Start it zeroed; it can be opened again. */
struct compact {
    struct wire columns[COMPACT_WAKING_COMMON_FLAGS + 1]; /* by field number */
    uint64_t switch_ns, waking_ns;                        /* of the next of each, or UINT64_MAX */
    ARRAY(struct comm) names;
};

/* Borrows the message. */
void compact_open(struct compact *compact, struct wire message);
void compact_free(struct compact *compact);
/* Decodes up to `room` more events, in time order. */
size_t compact_decode(struct decoding *decoding, struct compact *compact, uint16_t cpu,
                      struct event *events, size_t room);
