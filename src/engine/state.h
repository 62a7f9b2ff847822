#pragma once

/* What the engine's own files share. Views use engine.h. */

#include "base/idmap.h"
#include "engine/engine.h"

#define MOST_OBSERVERS 12
#define NEAR_THREADS 32768U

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

/* The observers that have one hook, up to an entry with none. */
#define LISTENERS(argument_type)                                                                   \
    struct {                                                                                       \
        void (*call)(void *self, argument_type argument);                                          \
        void *self;                                                                                \
    }

#define NOTIFY(engine, hook, argument)                                                             \
    for (const __typeof__(*(engine)->hook) *listener = (engine)->hook; listener->call; listener++) \
    listener->call(listener->self, argument)

struct engine {
    struct engine_totals totals;
    struct window window;
    int64_t next_tick_ns;    /* the earliest of any observer */
    int64_t loss_end_ns;     /* events were lost before this time */
    int64_t doubt_end_ns;    /* the latest of that and every CPU's `gap_end_ns` */
    struct cpu **cpus;       /* totals.cpu_count of them */
    struct idmap threads;    /* by tid */
    struct history *history; /* NULL without causes */
    struct engine_options options;
    bool filters_names, filters_waits, skips_wakers, finished;
    const struct trace_facts *facts;
    LISTENERS(const struct wait *) wait[MOST_OBSERVERS + 1], open_wait[MOST_OBSERVERS + 1];
    LISTENERS(const struct slice *) slice_begin[MOST_OBSERVERS + 1], slice_end[MOST_OBSERVERS + 1];
    LISTENERS(const struct event *) event[MOST_OBSERVERS + 1], rare_event[MOST_OBSERVERS + 1];
    LISTENERS(struct thread *) thread_end[MOST_OBSERVERS + 1];
    size_t observer_count;
    struct observer observers[MOST_OBSERVERS];
    int64_t observer_tick_ns[MOST_OBSERVERS];
    struct idmap cgroups; /* by id */
    size_t slot_bytes;
    uint64_t last_serial;
    /* A cache in front of `threads`, by the tid's low bits: a hit needs no probing. */
    struct thread *near_threads[NEAR_THREADS];
};

/* engine.c */
void add_cpus(struct engine *engine, unsigned highest);
void pass_ticks(struct engine *engine, int64_t time_ns);

static inline struct cpu *cpu_at(struct engine *engine, unsigned cpu)
{
    if (unlikely(cpu >= engine->totals.cpu_count))
        add_cpus(engine, cpu);
    return engine->cpus[cpu];
}

/* gaps.c */
void drop_wait(struct engine *engine, struct thread *thread);

/* switch.c */
/* The CPU's slice is over, though no switch said so. */
void abandon_slice(struct engine *engine, struct cpu *cpu, int64_t duration_ns);

/* lives.c */
struct thread *thread_new(struct engine *engine, int32_t tid);
struct thread *begin_life(struct engine *engine, int32_t tid);
void end_life(struct engine *engine, struct thread *thread);
void reselect(struct engine *engine, struct thread *thread);
void rename_thread(struct engine *engine, struct thread *thread, const struct comm *comm);
void set_pid(struct engine *engine, struct thread *thread, int32_t pid);
/* Whether `left_tid` is the thread `running` under the id that an exec has given it. */
bool follow_exec_swap(struct engine *engine, struct thread *running, int32_t left_tid);
void apply_life_event(struct engine *engine, const struct event *event);

struct thread *far_thread(struct engine *engine, int32_t tid);

static inline struct thread **near_thread(struct engine *engine, int32_t tid)
{
    return &engine->near_threads[(uint32_t)tid % NEAR_THREADS];
}

/* Begins a life if the tid has none. */
static inline struct thread *thread_for(struct engine *engine, int32_t tid)
{
    struct thread *thread = *near_thread(engine, tid);
    return likely(thread && thread->id.tid == tid) ? thread : far_thread(engine, tid);
}

/* These store only what changes: copying an id just after a store to it stalls the processor. */
static inline void set_name(struct engine *engine, struct thread *thread, const struct comm *comm)
{
    if (unlikely(!thread->id.named || memcmp(&thread->id.comm, comm, sizeof *comm) != 0))
        rename_thread(engine, thread, comm);
}

static inline void set_prio(struct thread *thread, int16_t prio)
{
    if (unlikely(thread->id.prio != prio) && prio != PRIO_UNKNOWN)
        thread->id.prio = prio;
}

/* cgroups.c */
void describe_cgroup(struct engine *engine, const struct cgroup_settings *settings);
void forget_cgroup(struct engine *engine, uint64_t id);
