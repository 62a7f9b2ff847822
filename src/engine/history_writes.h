#pragma once

/* What each switch and wakeup writes in the history. It is inline, to be part of the hot loop. */

#include "engine/history.h"

#define ENTRIES_FETCHED_AHEAD 4

/* Entries go by value: reading one back whole just after writing its fields stalls the CPU. */
static ALWAYS_INLINE void append(struct engine *engine, unsigned cpu, struct entry what,
                                 int64_t time_ns)
{
    struct cpu_log *log = &engine->history->logs.items[cpu];
    if (unlikely(log->entries.count == log->entries.capacity))
        history_make_room(engine, cpu);
    struct entry *entry = &log->entries.items[log->entries.count];
    what.start_ns = likely(log->entries.count++) ? MAX(time_ns, entry[-1].start_ns) : time_ns;
    *entry = what;
    if (what.cause == CAUSE_TASK)
        thread_hold(what.thread);
    if (likely(log->entries.count + ENTRIES_FETCHED_AHEAD < log->entries.capacity))
        __builtin_prefetch(entry + ENTRIES_FETCHED_AHEAD, 1);
}

static inline void set_idle(struct history *history, unsigned cpu, bool idle, int64_t time_ns)
{
    history->any_idle_ns = history_any_idle_ns(history, time_ns);
    history->any_idle_at_ns = MAX(history->any_idle_at_ns, time_ns);
    history->idle_count += idle ? 1U : -1U;
    history->idle_cpus.words[cpu / 64] ^= UINT64_C(1) << (cpu % 64);
}

static ALWAYS_INLINE struct entry holder_entry(struct thread *thread, int64_t time_ns)
{
    bool idle = thread->id.tid == IDLE_TID;
    return (struct entry){.start_ns = time_ns,
                          .thread = idle ? NULL : thread,
                          .prio = idle ? (int16_t)PRIO_UNKNOWN : thread->id.prio,
                          .cause = idle ? CAUSE_IDLE : CAUSE_TASK};
}

static ALWAYS_INLINE void set_holder(struct history *history, unsigned cpu, struct entry next)
{
    struct cpu_log *log = &history->logs.items[cpu];
    struct entry *holder = &log->holder;
    int64_t held_ns = next.start_ns - holder->start_ns;
    if (unlikely(held_ns >= TELLING_IDLE_NS)) {
        if (holder->cause == CAUSE_IDLE)
            log->long_idle_end_ns = next.start_ns;
        if (held_ns >= TELLING_HOLD_NS && holder->cause == CAUSE_TASK &&
            holder->prio >= PRIO_FIRST_FAIR)
            log->long_hold_end_ns = next.start_ns;
    }
    if ((next.cause == CAUSE_IDLE) != (holder->cause == CAUSE_IDLE))
        set_idle(history, cpu, next.cause == CAUSE_IDLE, next.start_ns);
    *holder = next;
}

static ALWAYS_INLINE void hand_over(struct engine *engine, unsigned cpu, struct entry next)
{
    set_holder(engine->history, cpu, next);
    /* On PREEMPT_RT a softirq can be preempted; elsewhere its exit was lost. */
    engine->history->logs.items[cpu].handler_depth = 0;
    append(engine, cpu, next, next.start_ns);
}

static ALWAYS_INLINE void history_switch(struct engine *engine, unsigned cpu, struct thread *next,
                                         int64_t time_ns)
{
    hand_over(engine, cpu, holder_entry(next, time_ns));
}

static inline uint32_t latest_entry(const struct history *history, int cpu)
{
    const struct cpu_log *log = &history->logs.items[MAX(cpu, 0)];
    return log->forgotten + (uint32_t)log->entries.count - 1;
}

static ALWAYS_INLINE void history_wait_begins(struct history *history, struct thread *thread,
                                              int64_t time_ns)
{
    struct queue_history *queues = queues_of(thread);
    queues->any_idle_at_start_ns = history_any_idle_ns(history, time_ns);
    queues->moves.count = 0;
    /* Whoever preempts it is not in the log yet. */
    queues->first_entry = latest_entry(history, thread->cpu) + thread->marks.left_runnable;
    queues->ended = queues->moved_unseen = queues->cpu_inferred = queues->in_step = false;
}

static ALWAYS_INLINE void history_wait_ends(struct engine *engine, struct thread *thread,
                                            struct span wait, bool moved_unseen)
{
    const struct trace_facts *facts = engine->facts;
    struct queue_history *queues = queues_of(thread);
    /* sched_waking names the CPU where the thread last ran, not the one chosen for it. */
    bool placed = engine->totals.migrations || facts->observes_migrations ||
                  facts->observes_throttling || thread->marks.left_runnable ||
                  thread->marks.wakeup_ns != WAIT_NO_MARK;
    queues->ended = true;
    queues->moved_unseen = moved_unseen || facts->sched_ext;
    queues->cpu_inferred = queues->moved_unseen || !placed;
    queues->any_idle_at_end_ns = history_any_idle_ns(engine->history, wait.end_ns);
    if (wait.end_ns - wait.start_ns >= TELLING_IDLE_NS && !facts->observes_throttling)
        throttle_follow_period(engine, thread, wait);
}
