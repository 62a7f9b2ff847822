/* A switch ends one slice and one wait, and begins the next slice. */

#include "engine/schedule.h"

static bool is_in_selected_place(const struct engine *engine, const struct wait *wait)
{
    return wait->end_ns >= engine->window.start_ns && wait->end_ns <= engine->window.end_ns &&
           selection_has_cpu(engine->options.selection, wait->cpu);
}

static ALWAYS_INLINE void report_wait(struct engine *engine, const struct wait *wait)
{
    engine->totals.waits_without_pid += wait->task->pid == ID_UNKNOWN;
    if (wait->thread->selected &&
        (likely(!engine->filters_waits) || is_in_selected_place(engine, wait))) {
        engine->totals.picked_waits++;
        NOTIFY(engine, wait, wait);
    }
}

static ALWAYS_INLINE void complete_wait(struct engine *engine, struct cpu *cpu,
                                        struct wait_start start)
{
    struct slice *slice = &cpu->slice;
    struct wait *wait = &slice->wait;
    start.start_ns = MIN(start.start_ns, slice->start_ns);
    describe_wait(engine, wait, slice->thread, start);
    wait->end_ns = slice->start_ns;
    wait->delay_ns = wait->end_ns - wait->start_ns;
    wait->cpu = slice->cpu;
    engine->totals.waits++;
    if (unlikely(engine->options.needs_pids) && wait->task->pid == ID_UNKNOWN)
        cpu->wait_held_back = true;
    else
        report_wait(engine, wait);
}

void complete_late_wait(struct engine *engine, struct cpu *cpu, struct wait_start start)
{
    complete_wait(engine, cpu, start);
}

static inline void close_slice(struct engine *engine, struct cpu *cpu)
{
    if (unlikely(cpu->wait_held_back)) {
        cpu->wait_held_back = false;
        report_wait(engine, &cpu->slice.wait);
    }
    NOTIFY(engine, slice_end, &cpu->slice);
    cpu->slice.thread = NULL;
}

void abandon_slice(struct engine *engine, struct cpu *cpu, int64_t duration_ns)
{
    struct slice *slice = &cpu->slice;
    struct thread *thread = slice->thread;
    if (!thread)
        return;
    slice->duration_ns = slice->start_ns == TIME_UNKNOWN ? TIME_UNKNOWN : duration_ns;
    close_slice(engine, cpu);
    if (duration_ns != TIME_UNKNOWN)
        return;
    if (engine->history)
        history_holder_unknown(engine, (unsigned)slice->cpu);
    thread->state = THREAD_UNKNOWN;
    thread->last_end_ns = TIME_UNKNOWN;
    thread->last_state = STATE_UNKNOWN;
    clear_marks(thread);
}

/* A thread is on one CPU at most. */
static void leave_other_cpu(struct engine *engine, struct thread *thread, int64_t time_ns)
{
    struct cpu *other = engine->cpus[thread->cpu];
    abandon_slice(engine, other, TIME_UNKNOWN);
    other->departed_tid = thread->id.tid;
    other->departed_ns = time_ns;
}

/* The thread turns out to be on this CPU, and its switch-in was not seen. */
static void find_running(struct engine *engine, struct cpu *cpu, struct thread *thread,
                         int64_t start_ns)
{
    if (thread->state == THREAD_RUNNING)
        leave_other_cpu(engine, thread, engine->totals.last_ns);
    /* A waking taken for a sleeper's was an early one if this CPU has shown nothing before. */
    bool was_running = thread->wait_unproven && !cpu->ever_switched;
    if (!was_running) {
        int64_t waking_ns = thread->marks.waking_ns;
        drop_wait(engine, thread);
        clear_marks(thread);
        /* After a marked gap, its last waking may still be the early one that ends this sleep. */
        if (engine->totals.gaps && cpu->gap_end_ns < engine->totals.last_ns)
            thread->marks.waking_ns = waking_ns;
    }
    thread->marks.out_ns = WAIT_NO_MARK;
    thread->last_end_ns = TIME_UNKNOWN;
    thread->last_state = STATE_UNKNOWN;
    open_slice(cpu, thread, start_ns);
    mark_running(thread, cpu);
    if (engine->history && !cpu->ever_switched)
        history_first_holder(engine, (unsigned)cpu->slice.cpu, thread);
    NOTIFY(engine, slice_begin, &cpu->slice);
}

/* The event that starts a wait can bear a later time than the switch-in that ends it. */
void complete_skewed_wait(struct engine *engine, struct thread *thread, int64_t time_ns,
                          enum wait_kind kind)
{
    struct cpu *cpu = engine->cpus[thread->cpu];
    if (!cpu->lacks_start || time_ns - cpu->slice.start_ns > MOST_SKEW_NS)
        return;
    cpu->lacks_start = false;
    engine->totals.unstarted_waits--;
    complete_late_wait(engine, cpu, (struct wait_start){time_ns, kind});
    clear_marks(thread);
}

/* The thread that leaves is not the one that we had here. Returns it, or NULL if none leaves. */
static __attribute__((noinline)) struct thread *
mend_continuity(struct engine *engine, struct cpu *cpu, const struct event *event)
{
    if (event->tid == ID_UNKNOWN)
        return NULL;
    if (cpu->slice.thread && follow_exec_swap(engine, cpu->slice.thread, event->tid))
        return cpu->slice.thread;
    struct thread *thread = thread_on(engine, cpu, event->tid);
    if (cpu->departed_tid == event->tid && thread->state == THREAD_RUNNING &&
        event->time_ns - cpu->departed_ns <= MOST_SKEW_NS) {
        if (event->switched.prev_state == 'R')
            complete_skewed_wait(engine, thread, event->time_ns, WAIT_PREEMPT);
        return NULL;
    }
    if (cpu->slice.thread || cpu->departed_tid != ID_UNKNOWN) {
        engine->totals.broken_switches++;
        cpu->gap_end_ns = cpu->stranger_tid == event->tid ? cpu->stranger_since_ns : event->time_ns;
        engine->doubt_end_ns = MAX(engine->doubt_end_ns, cpu->gap_end_ns);
        abandon_slice(engine, cpu, TIME_UNKNOWN);
    }
    if (thread->id.prio == PRIO_UNKNOWN)
        thread->id.prio = event->switched.prev_prio;
    find_running(engine, cpu, thread, TIME_UNKNOWN);
    return thread;
}

static inline void switch_out(struct engine *engine, struct cpu *cpu, struct thread *thread,
                              struct thread *next, const struct event *event)
{
    if (likely(event->flags & EVENT_NAMED))
        set_name(engine, thread, &event->switched.prev_comm);
    if (unlikely((event->switched.prev_pid > 0) & (event->switched.prev_pid != thread->id.pid)))
        set_pid(engine, thread, event->switched.prev_pid);
    set_prio(thread, event->switched.prev_prio);

    struct slice *slice = &cpu->slice;
    char state = event->switched.prev_state;
    slice->end_ns = MAX(event->time_ns, slice->start_ns);
    if (likely(slice->start_ns != TIME_UNKNOWN))
        slice->duration_ns = slice->end_ns - slice->start_ns;
    slice->end_state = thread->last_state = state;
    slice->preempted = thread->last_preempted = event->flags & EVENT_PREEMPTED;
    slice->end_stack = event->switched.stack;
    slice->next = next;
    thread->last_end_ns = slice->end_ns;
    thread->last_cpu = (int16_t)slice->cpu;
    thread->last_prio = slice->prio;
    close_slice(engine, cpu);
    if (!engine->skips_wakers)
        slice->wait.prev = thread->id;

    thread->state = THREAD_ASLEEP;
    if (thread == cpu->idle)
        return;
    thread->marks.out_ns = slice->end_ns;
    thread->marks.wakeup_ns = WAIT_NO_MARK;
    thread->marks.is_new = thread->wait_unproven = false;
    if (state == 'R') {
        thread->marks.left_runnable = true;
        begin_wait(engine, thread, THREAD_WAITING);
    } else if (unlikely(state >= 'X') && (state == 'X' || state == 'Z' || state == 'x') &&
               thread != next) {
        end_life(engine, thread);
    } else if (unlikely(thread->marks.waking_ns != WAIT_NO_MARK)) {
        /* The waking that really ends this sleep may come from a CPU that we cannot see. */
        if (engine->facts->some_cpus_missing || engine->facts->some_tasks_missing)
            clear_marks(thread);
        else
            begin_wait(engine, thread, THREAD_EARLY_WAKING);
    }
}

static inline void end_wait(struct engine *engine, struct cpu *cpu, struct thread *thread,
                            bool was_seen_before)
{
    struct wait_start start = start_of(engine, thread);
    if (unlikely(start.kind == WAIT_NONE)) {
        /* If a gap may have taken the start, a waking that follows is no sign of skew. */
        cpu->lacks_start = was_seen_before &&
                           (!engine->totals.gaps || thread->marks.out_ns >= engine->loss_end_ns);
        engine->totals.unstarted_waits += was_seen_before;
        engine->totals.dropped_waits += !was_seen_before && engine->totals.gaps;
        return;
    }
    bool moved_unseen = thread->cpu != cpu->slice.cpu;
    if (unlikely(is_corrupt(engine, thread, start.start_ns) || start.start_ns < cpu->gap_end_ns ||
                 (moved_unseen && engine->facts->some_cpus_missing))) {
        engine->totals.dropped_waits++;
        return;
    }
    mark_running(thread, cpu);
    if (engine->history)
        history_wait_ends(engine, thread, (struct span){start.start_ns, cpu->slice.start_ns},
                          moved_unseen);
    complete_wait(engine, cpu, start);
}

static inline void switch_in(struct engine *engine, struct cpu *cpu, struct thread *thread,
                             const struct event *event)
{
    bool was_seen_before = thread->state == THREAD_ASLEEP || thread->state == THREAD_RUNNING;
    if (unlikely(thread->state == THREAD_RUNNING))
        leave_other_cpu(engine, thread, event->time_ns);
    if (likely(event->flags & EVENT_OTHER_NAMED))
        set_name(engine, thread, &event->switched.next_comm);
    set_prio(thread, event->switched.next_prio);
    open_slice(cpu, thread, event->time_ns);
    if (engine->history)
        history_switch(engine, event->cpu, thread, event->time_ns);
    if (thread != cpu->idle) {
        end_wait(engine, cpu, thread, was_seen_before);
        clear_marks(thread);
    }
    mark_running(thread, cpu);
    NOTIFY(engine, slice_begin, &cpu->slice);
}

void on_switch(struct engine *engine, const struct event *event)
{
    engine->totals.switches++;
    struct cpu *cpu = cpu_at(engine, event->cpu);
    struct thread *prev = cpu->slice.thread;
    if (unlikely(!prev || (prev->id.tid != event->tid && event->tid != ID_UNKNOWN)))
        prev = mend_continuity(engine, cpu, event);
    struct thread *next = thread_on(engine, cpu, event->switched.next_tid);
    if (likely(prev))
        switch_out(engine, cpu, prev, next, event);
    else
        cpu->slice.wait.prev = TASK_UNKNOWN;
    switch_in(engine, cpu, next, event);
    cpu->ever_switched = true;
}
