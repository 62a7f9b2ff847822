#pragma once

#include "engine/engine.h"

/* Counts of events and waits follow the selection; those of damage are for the whole trace. */
struct trace_info {
    const struct trace_facts *facts;
    int64_t start_ns, end_ns, wall_start_ns;
    uint64_t cpus, threads, switches, wakings, wakeups, migrations;
    uint64_t waits, open_waits, dropped_waits, gaps, broken_switches;
    int64_t lost_events; /* negative if some were lost and the trace does not say how many */
    bool has_pids, has_cgroups, has_irqs;
};

struct info_view;

struct info_view *info_view_new(struct engine *engine);
void info_view_free(struct info_view *view);
/* Once the engine has finished. */
struct trace_info info_view_result(const struct info_view *view);
