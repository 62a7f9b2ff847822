#pragma once

/* Works out, from all of Perfetto's signs of loss, where each CPU's events have gaps. */

#include "source/perfetto/score.h"
#include "trace/facts.h"

/* What a bundle says of itself. */
struct bundle_span {
    int64_t first_ns, last_ns; /* TIME_UNKNOWN if it has no events */
    /* The end of the bundle written before it on its CPU: 0 if none was, or TIME_UNKNOWN. */
    int64_t previous_end_ns;
    int64_t last_read_ns; /* an older, looser form of that */
    uint32_t sequence;
    uint16_t cpu;
    bool follows_overrun; /* the kernel lost events before it */
    bool has_holes;       /* Perfetto could not parse some of its pages */
};

struct gaps;

/* Borrows the score. */
struct gaps *gaps_new(struct score *score);
void gaps_free(struct gaps *gaps);

/* These take the packets in file order. A packet comes before the bundle in it. */
void gaps_add_packet(struct gaps *gaps, uint32_t sequence_id, bool previous_dropped);
void gaps_add_bundle(struct gaps *gaps, const struct bundle_span *span);
void gaps_add_ftrace_stats(struct gaps *gaps, struct wire message);
void gaps_add_trace_stats(struct gaps *gaps, struct wire message);
bool gaps_over_limit(const struct gaps *gaps, struct error *error);

/* Adds them to the score. Returns when the last before the trace's tail ends, or TIME_UNKNOWN. */
int64_t gaps_place(struct gaps *gaps, struct trace_facts *facts);
