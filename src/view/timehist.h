#pragma once

/* The history of `perf sched timehist`: a row at the end of each run, in time order. */

#include "engine/engine.h"

#define PRIO_DEADLINE (-1)
#define PRIO_LAST 139

struct prio_filter {
    bool given;
    bool wanted[PRIO_LAST + 1 - PRIO_DEADLINE];
};

struct timehist_options {
    bool wakeups, migrations; /* rows for these too */
    bool idle_only;           /* switches to and from idle; the summary is then of idle time */
    bool summary;
    size_t max_stack; /* 0 for no callchains */
    struct prio_filter priorities;
};

enum run_ending {
    RUN_SWITCHED_OUT,
    RUN_UNFINISHED, /* at the end of the trace */
    RUN_END_MISSED, /* the switch that ended it is not in the trace */
};

/* A slice, clipped to the window. Lengths may be TIME_UNKNOWN. */
struct timehist_run {
    const struct slice *slice;
    int64_t time_ns;
    int64_t off_cpu_ns; /* from the end of its previous slice: perf's "wait time" */
    int64_t delay_ns;
    int64_t pre_migration_ns; /* the part of the delay before its last migration */
    int64_t run_ns;
    enum run_ending ending;
    const char *callchain; /* may be NULL; equal chains have equal addresses */
};

/* A wakeup or a migration of `subject`, while `current` held the CPU. */
struct timehist_event {
    int64_t time_ns;
    bool is_migration;
    int cpu, from_cpu, to_cpu;
    enum context context;
    struct task_id current, subject;
    const char *callchain;
};

/* Arguments last only for the call. */
struct timehist_sink {
    void *self;
    void (*run)(void *self, const struct timehist_run *run);
    void (*event)(void *self, const struct timehist_event *event);
};

struct timehist;

/* Observes the engine. A NULL sink gives only the summary. */
struct timehist *timehist_new(struct engine *engine, const struct timehist_options *options,
                              const struct timehist_sink *sink);
void timehist_free(struct timehist *timehist);
/* NULL unless the options asked for it. */
struct run_summary *timehist_summary(const struct timehist *timehist);
