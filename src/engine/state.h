#pragma once

/* What the engine's own files share. Views use engine.h. */

#include "base/idmap.h"
#include "engine/engine.h"

#define MOST_OBSERVERS 8

struct cpu {
    struct slice slice; /* its thread is NULL while nobody knows who runs here */
    struct thread *idle;
    bool wait_held_back; /* slice.wait is not reported yet */
    bool lacks_start;    /* the slice began with no wait, though one must have come before */
    /* Switches were missed here before this time. */
    int64_t gap_end_ns;
    /* Someone else than the slice's thread was seen running here from this time. */
    int32_t stranger_tid;
    int64_t stranger_since_ns;
    /* The slice's thread turned up on another CPU at this time, before it was seen to leave. */
    int32_t departed_tid;
    int64_t departed_ns;
    bool ever_switched;
};

struct engine {
    struct engine_totals totals;
    struct window window;
    int64_t next_tick_ns;    /* the earliest of any observer */
    int64_t loss_end_ns;     /* events were lost before this time */
    struct cpu **cpus;       /* totals.cpu_count of them */
    struct idmap threads;    /* by tid */
    struct history *history; /* NULL without causes */
    struct engine_options options;
    bool filters_names, wants_events, finished;
    const struct trace_facts *facts;
    size_t observer_count;
    struct observer observers[MOST_OBSERVERS];
    int64_t observer_tick_ns[MOST_OBSERVERS];
    struct idmap cgroups; /* by id */
    size_t slot_bytes;
    uint64_t last_serial;
};

#define NOTIFY(engine, hook, argument)                                                             \
    do {                                                                                           \
        for (size_t i_ = 0; i_ < (engine)->observer_count; i_++)                                   \
            if ((engine)->observers[i_].hook)                                                      \
                (engine)->observers[i_].hook((engine)->observers[i_].self, argument);              \
    } while (0)

/* engine.c */
void add_cpus(struct engine *engine, unsigned highest);
void pass_ticks(struct engine *engine, int64_t time_ns);

static inline struct cpu *cpu_at(struct engine *engine, unsigned cpu)
{
    if (unlikely(cpu >= engine->totals.cpu_count))
        add_cpus(engine, cpu);
    return engine->cpus[cpu];
}

/* schedule.c */
void drop_wait(struct engine *engine, struct thread *thread);
/* The CPU's slice is over, though no switch said so. */
void abandon_slice(struct engine *engine, struct cpu *cpu, int64_t duration_ns);

/* lives.c */
struct thread *thread_new(struct engine *engine, int32_t tid);
struct thread *begin_life(struct engine *engine, int32_t tid);
void end_life(struct engine *engine, struct thread *thread);
void reselect(struct engine *engine, struct thread *thread);
void set_pid(struct engine *engine, struct thread *thread, int32_t pid);
/* Whether `left_tid` is the thread `running` under the id that an exec has given it. */
bool follow_exec_swap(struct engine *engine, struct thread *running, int32_t left_tid);
void apply_life_event(struct engine *engine, const struct event *event);

static inline struct thread *thread_for(struct engine *engine, int32_t tid)
{
    struct thread *thread = idmap_get(&engine->threads, (uint64_t)tid);
    return likely(thread) ? thread : begin_life(engine, tid);
}

static inline void set_name(struct engine *engine, struct thread *thread, const struct comm *comm)
{
    bool matters = unlikely(engine->filters_names) &&
                   (!thread->id.named || memcmp(&thread->id.comm, comm, sizeof *comm) != 0);
    thread->id.comm = *comm;
    thread->id.named = true;
    if (matters)
        reselect(engine, thread);
}

/* cgroups.c */
void describe_cgroup(struct engine *engine, const struct cgroup_settings *settings);
void forget_cgroup(struct engine *engine, uint64_t id);
