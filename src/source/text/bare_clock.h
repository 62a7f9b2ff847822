#pragma once

/*
 * Judges times that have no decimal point. tracefs prints them only for a clock that is not time,
 * but trace-cmd also for `boot`, which is in nanoseconds. Start it zeroed.
 */

#include "source/text/fields.h"
#include "trace/facts.h"

struct bare_clock {
    uint64_t lines, unit_steps;
    uint64_t runtimes, matching_runtimes;
    int64_t last;
    int64_t accounted[CPU_LIMIT]; /* each CPU's latest switch or sched_stat_runtime */
};

void bare_clock_add(struct bare_clock *clock, enum line_kind kind, const struct prefix *prefix);
/* Fails if they are not nanoseconds, and adds a note if that cannot be told. */
bool bare_clock_check(const struct bare_clock *clock, bool from_trace_cmd,
                      struct trace_facts *facts, struct error *error);
