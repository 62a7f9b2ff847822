#pragma once

/* The recent past of every CPU, kept back to the oldest open wait, from which causes are read. */

#include "base/string_pool.h"
#include "engine/causes.h"
#include "engine/state.h"

/* What held a CPU, until the next entry's start. */
struct entry {
    int64_t start_ns;
    union {
        struct thread *thread; /* CAUSE_TASK; held */
        const char *handler;
    };
    int16_t prio;
    uint8_t cause;
    bool folded;
};

/* What an entry owes and has not paid. A wait costs two updates, however many entries it spans. */
struct debt {
    int32_t waits_step, slow_step,
        inferred_step; /* waits that span it whole, less those of the entry before */
    int64_t part_ns, slow_part_ns, inferred_part_ns; /* from waits that span only part of it */
};

struct span {
    int64_t start_ns, end_ns;
};

/* In order, and not overlapping. */
struct spans {
    struct span *items;
    size_t count, capacity;
};

#define MOST_NESTED_HANDLERS 4

struct cpu_log {
    ARRAY(struct entry) entries;
    uint32_t forgotten; /* an entry's number is this plus its place */
    unsigned handler_depth;
    ARRAY(struct debt) debts; /* by entry, as far as any is charged; zero beyond that */
    struct entry holder;      /* the thread or idle task below any handlers; not held */
    int64_t long_idle_end_ns; /* of the last idle period that could be a sign of throttling */
    int64_t long_hold_end_ns; /* likewise for a long slice of an ordinary thread */
    struct spans steals;
    struct entry handlers[MOST_NESTED_HANDLERS];
};

struct throttled_span {
    int64_t start_ns, end_ns;
    struct cgroup *limiter; /* NULL if it is inferred */
};

struct move {
    int64_t time_ns;
    int from_cpu;
    uint32_t first_entry; /* as in struct stay */
};

struct history {
    ARRAY(struct cpu_log) logs;
    unsigned idle_count;
    int64_t any_idle_ns, any_idle_at_ns; /* how long some CPU has been idle, up to that time */
    bool saw_throttling;
    size_t entry_capacity; /* of all logs */
    int64_t horizon_ns;    /* no open wait began before it */
    uint64_t horizon_due;  /* the count of events at which to look for it again */
    uint64_t walked;       /* entries that causes_estimate() has spent */
    uint64_t random;
    int64_t throttle_end_ns; /* of the latest throttling that an idle CPU gave away */
    charge_payee *payee;
    void *payee_self;
    struct string_pool handler_names;
    ARRAY(struct throttled_span) scratch;
    struct cpu_mask idle_cpus;
};

/* A thread's current or last wait. */
struct queue_history {
    int64_t any_idle_at_start_ns, any_idle_at_end_ns;
    ARRAY(struct move) moves;
    uint32_t first_entry; /* of its latest stay */
    bool ended, moved_unseen, cpu_inferred;
    /* Whether its long waits end in step with a period. */
    bool in_step, starts_in_step;
    unsigned steps;
    struct span last_long_wait;
};

/* A part of a wait that was spent on one CPU's queue. */
struct stay {
    int64_t start_ns, end_ns;
    int cpu;
    bool inferred;
    uint32_t first_entry; /* a guess at the number of the entry in which it starts */
};

static inline struct queue_history *queues_of(const struct thread *thread)
{
    return thread_slot(thread, 0);
}

/* history.c */
struct history *history_new(void);
void history_free(struct history *history);
void history_add_cpus(struct history *history, unsigned count);
/* The CPU's first switch shows who has held it since the trace began. */
void history_first_holder(struct engine *engine, unsigned cpu, struct thread *thread);
void history_holder_unknown(struct engine *engine, unsigned cpu);
/* An interrupt, throttle or steal event. */
void history_apply(struct engine *engine, const struct event *event);
/* The waiter has just been moved to its `cpu`. */
void history_migrated(struct history *history, struct thread *thread, int from_cpu,
                      int64_t time_ns);

static inline int64_t history_any_idle_ns(const struct history *history, int64_t time_ns)
{
    return history->any_idle_ns +
           (history->idle_count ? MAX(time_ns - history->any_idle_at_ns, 0) : 0);
}

/* The last entry that starts at or before the time, or 0 if none does. The log is not empty. */
static inline size_t entry_at(const struct cpu_log *log, int64_t time_ns)
{
    const struct entry *entries = log->entries.items;
    size_t first = 0, count = log->entries.count;
    if (entries[count - 1].start_ns <= time_ns)
        return count - 1;
    /* Most waits are short. */
    for (size_t recent = 4; recent < count; recent *= 8)
        if (entries[count - recent].start_ns <= time_ns) {
            first = count - recent;
            count = recent;
        }
    for (; count > 1; count -= count / 2)
        first += entries[first + count / 2].start_ns <= time_ns ? count / 2 : 0;
    return first;
}

static inline int64_t entry_end_ns(const struct cpu_log *log, size_t at)
{
    return at + 1 < log->entries.count ? log->entries.items[at + 1].start_ns : TIME_MAX;
}

/* As entry_at() of its start, but nearly always without a search. */
static inline size_t first_entry_of(const struct cpu_log *log, const struct stay *stay)
{
    const struct entry *entries = log->entries.items;
    size_t at = stay->first_entry - log->forgotten;
    if (likely(at + 1 < log->entries.count && entries[at].start_ns <= stay->start_ns &&
               entries[at + 1].start_ns > stay->start_ns))
        return at;
    return entry_at(log, stay->start_ns);
}

static inline int64_t overlap_ns(struct span a, struct span b)
{
    return wait_delay_ns(MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns));
}

static inline struct segment segment_of(const struct entry *entry, int cpu, bool inferred,
                                        int64_t start_ns, int64_t length_ns)
{
    bool is_task = entry->cause == CAUSE_TASK;
    return (struct segment){
        .start_ns = start_ns,
        .length_ns = length_ns,
        .cause = entry->cause,
        .cpu = cpu,
        .inferred = inferred && entry->cause != CAUSE_UNKNOWN,
        .folded = entry->folded,
        .prio = entry->prio,
        .culprit = is_task ? entry->thread : NULL,
        .handler = is_task ? NULL : entry->handler,
    };
}

/* upkeep.c */
int64_t history_horizon_ns(struct engine *engine);
void history_make_room(struct engine *engine, unsigned cpu);
void release_entries(const struct entry *entries, size_t count);
void spans_add(struct engine *engine, struct spans *spans, struct span span);

/* charges.c */
/* For a stay that the log covers. */
void charge_stay(struct cpu_log *log, const struct stay *stay, bool slow);
void pay_charges(struct history *history, unsigned cpu);
void history_pay_charges(struct history *history);

/* throttle.c */
/* An idle CPU gives throttling away after this long; a lesser thread's slice, after the other. */
#define TELLING_IDLE_NS NS_PER_MS
#define TELLING_HOLD_NS (10 * NS_PER_MS)

void throttle_history_free(struct throttle_history *throttles);
void throttle_observe(struct engine *engine, const struct event *event);
void throttle_follow_period(struct engine *engine, struct thread *thread, struct span wait);
/* Fills history.scratch with the throttled parts of the stay, by start. They may overlap. */
void throttle_find(struct engine *engine, const struct wait *wait, const struct stay *stay);

/* The probe watches quotas, but not the limit on real-time threads. */
static inline bool must_infer_throttling(const struct engine *engine, const struct wait *wait,
                                         struct stay stay)
{
    return (!engine->facts->observes_throttling || prio_is_realtime(wait->task->prio)) &&
           stay.end_ns - stay.start_ns >= TELLING_IDLE_NS;
}

/* Whether throttle_find() is worth a call. */
static inline bool could_be_throttled(const struct engine *engine, const struct wait *wait,
                                      struct stay stay)
{
    return stay.cpu != CPU_UNKNOWN && ((engine->history->saw_throttling && wait->thread->cgroup) ||
                                       must_infer_throttling(engine, wait, stay));
}
