#pragma once

/* One CPU's events on their way into a Perfetto FtraceEventBundle. */

#include "render/out.h"
#include "trace/event.h"

/* A switch or a waking that goes into CompactSched's columns. */
struct compact_row {
    int64_t time_ns;
    int32_t tid;
    int16_t prio;
    uint16_t state_or_target_cpu;
    struct comm comm;
};

struct compact_rows {
    struct compact_row *items;
    size_t count, capacity;
};

/* Start it zeroed. Each of the three parts is in time order. */
struct bundle {
    ARRAY(uint8_t) messages;
    struct compact_rows switches, wakings;
    ARRAY(uint8_t) waking_flags; /* one for each waking, or none */
};

/* Writes a packet, unless the bundle is empty, and empties it. */
void bundle_write(struct bundle *bundle, unsigned cpu, struct out *out);
void bundle_free(struct bundle *bundle);

/* A bundle with only a marker, where events begin to be lost or cease to be. */
void bundle_write_gap_edge(struct out *out, unsigned cpu, int64_t time_ns, bool ends_gap);

/* The most switches and wakings that a bundle may hold. */
#define MOST_COMPACT_ROWS 1024
