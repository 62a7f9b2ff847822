#pragma once

#include "base/memory.h"
#include "trace/stacks.h"
#include "trace/task.h"

struct cpu_place {
    int32_t core, package, node; /* ID_UNKNOWN where not known */
};

/* What a source knows about its trace besides the events. It may learn more as it reads. */
struct trace_facts {
    const char *format; /* "perf.data", "trace.dat", "perfetto", "ftrace-text", "swy", "live"... */
    char kernel_release[80]; /* empty if not known, like `clock` */
    char clock[24];
    /* Add it to a trace time to get the time since the epoch. */
    bool has_wall_clock;
    int64_t wall_offset_ns;

    unsigned cpu_count;               /* of the machine; 0 if the trace does not say */
    ARRAY(struct cpu_place) topology; /* by CPU; may be empty */
    /* These two are set before the first event, because they change the wait rules. */
    bool some_cpus_missing;
    struct cpu_mask recorded_cpus; /* only filled if some are missing */
    bool some_tasks_missing;       /* it followed chosen tasks, not whole CPUs */

    bool observes_throttling; /* no EVENT_THROTTLE then means no throttling */
    bool observes_migrations; /* likewise, where the format tells which events were on */
    bool observes_irqs;
    bool cgroup_v1;
    char cgroup_mount[128]; /* the root cgroup's folder, untrusted; empty if not known */
    bool sched_ext;
    int32_t recorder_pid; /* of schedwhy itself, or ID_UNKNOWN */
    int32_t command_pid;  /* of `-- COMMAND`, or ID_UNKNOWN */

    uint64_t unplaced_lost_events; /* known to be lost, besides those counted in EVENT_LOST */
    bool truncated;                /* part of the file is missing or damaged; a note says where */
    ARRAY(char *) notes;           /* sentences for the user */
    struct stacks *stacks;
};

void facts_init(struct trace_facts *facts, const char *format);
void facts_free(struct trace_facts *facts);
/* Repeats are dropped, and only the first few are kept. */
void facts_note(struct trace_facts *facts, const char *format, ...) PRINTF_LIKE(2);
