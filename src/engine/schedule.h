#pragma once

/*
 * The state machine: scheduler events become waits and slices. docs/definitions.md has the rules.
 * switch.c and wake.c apply the events, and this is what both need.
 */

#include "engine/history_writes.h"
#include "engine/state.h"

/* How far two CPUs' clocks may disagree. */
#define MOST_SKEW_NS (10 * NS_PER_US)

extern const struct wakeup no_wakeup;

/* switch.c */
void on_switch(struct engine *engine, const struct event *event);
void complete_late_wait(struct engine *engine, struct cpu *cpu, struct wait_start start);
void complete_skewed_wait(struct engine *engine, struct thread *thread, int64_t time_ns,
                          enum wait_kind kind);

/* wake.c */
void on_waking(struct engine *engine, const struct event *event);
void on_wakeup(struct engine *engine, const struct event *event);
void on_wakeup_new(struct engine *engine, const struct event *event);
void on_migrate(struct engine *engine, const struct event *event);

/* gaps.c */
void on_present(struct engine *engine, const struct event *event);
void on_lost(struct engine *engine, const struct event *event);

static inline bool is_recorded(const struct engine *engine, int cpu)
{
    return !engine->facts->some_cpus_missing ||
           cpu_mask_has(&engine->facts->recorded_cpus, (unsigned)cpu);
}

static inline struct wait_start start_of(const struct engine *engine, const struct thread *thread)
{
    return wait_start_of(&thread->marks, engine->options.from_wakeup);
}

/* Whether the thread could have run, unseen, since `start_ns`. */
static inline bool is_corrupt(const struct engine *engine, const struct thread *thread,
                              int64_t start_ns)
{
    if (likely(start_ns >= engine->doubt_end_ns))
        return thread->wait_corrupt;
    return thread->wait_corrupt || start_ns < engine->loss_end_ns ||
           (thread->cpu != CPU_UNKNOWN && start_ns < engine->cpus[thread->cpu]->gap_end_ns);
}

static inline void clear_marks(struct thread *thread)
{
    thread->marks = (struct wait_marks){WAIT_NO_MARK, WAIT_NO_MARK, WAIT_NO_MARK, false, false};
    thread->wait_corrupt = thread->wait_unproven = false;
    thread->wakeup.time_ns = TIME_UNKNOWN;
}

static ALWAYS_INLINE void begin_wait(struct engine *engine, struct thread *thread,
                                     enum thread_state state)
{
    thread->state = (uint8_t)state;
    if (engine->history)
        history_wait_begins(engine->history, thread, engine->totals.last_ns);
}

static inline void describe_wait(const struct engine *engine, struct wait *wait,
                                 struct thread *thread, struct wait_start start)
{
    wait->task = &thread->id;
    wait->thread = thread;
    wait->kind = start.kind;
    wait->start_ns = start.start_ns;
    if (engine->skips_wakers) {
        wait->wakeup.time_ns = start.kind == WAIT_PREEMPT ? TIME_UNKNOWN : thread->wakeup.time_ns;
        return;
    }
    bool woken = (start.kind != WAIT_PREEMPT) & (thread->wakeup.time_ns != TIME_UNKNOWN);
    wait->wakeup = *(woken ? &thread->wakeup : &no_wakeup);
}

static inline void open_slice(struct cpu *cpu, struct thread *thread, int64_t start_ns)
{
    struct slice *slice = &cpu->slice;
    slice->thread = thread;
    slice->prio = thread->id.prio;
    slice->start_ns = start_ns;
    slice->end_ns = slice->duration_ns = TIME_UNKNOWN;
    slice->end_state = STATE_UNKNOWN;
    slice->preempted = false;
    slice->end_stack = NO_STACK;
    slice->next = NULL;
    slice->wait.kind = WAIT_NONE;
    slice->prev_end_ns = thread->last_end_ns;
    slice->prev_cpu = thread->last_cpu;
    slice->prev_prio = thread->last_prio;
    slice->prev_end_state = thread->last_state;
    slice->prev_preempted = thread->last_preempted;
    cpu->lacks_start = false;
    cpu->stranger_tid = cpu->departed_tid = ID_UNKNOWN;
    thread->scheduled = true;
}

static inline void mark_running(struct thread *thread, const struct cpu *cpu)
{
    thread->state = THREAD_RUNNING;
    thread->cpu = (int16_t)cpu->slice.cpu;
}

static inline struct thread *thread_on(struct engine *engine, struct cpu *cpu, int32_t tid)
{
    return tid == IDLE_TID ? cpu->idle : thread_for(engine, tid);
}
