#pragma once

/* The first pass: one walk over every packet, which writes the score and finds the facts. */

#include "source/perfetto/gaps.h"
#include "source/perfetto/processes.h"

/* Readings of several clocks at one moment; TIME_UNKNOWN where there is none. */
struct clock_readings {
    int64_t boot_ns, other_ns;
};

struct scan {
    struct score *score;
    struct trace_facts *facts;
    struct gaps *gaps;
    struct processes *processes;
    struct error *error;

    /* While reading a packet that can be read again: its bytes and their place in the file. */
    const uint8_t *packet;
    uint64_t packet_offset;
    uint64_t expanded_size; /* of all compressed packets so far */

    uint32_t bundle_count;
    uint64_t ftrace_clock; /* enum ftrace_clock */
    struct clock_readings wall, raw, ftrace;
    bool skipped_other_machines;
    bool lacks_migrations; /* whatever the config asked for */
};

enum scan_result {
    SCAN_GOOD,
    SCAN_CUT_SHORT,
    SCAN_MALFORMED,
    SCAN_REFUSED, /* with an error */
};

/* Fills in the score and the facts. Damage is no error if some events come before it. */
bool scan_trace(struct score *score, struct trace_facts *facts, struct error *error);

/* For the walk over one bundle, which bundle.c has. */
enum scan_result scan_bundle(struct scan *scan, struct wire message, uint32_t sequence);
struct extent scan_keep(struct scan *scan, struct wire bytes);

static inline int64_t time_or_unknown(uint64_t time_ns)
{
    return time_ns <= TIME_MAX ? (int64_t)time_ns : TIME_UNKNOWN;
}
