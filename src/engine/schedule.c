/* The state machine: scheduler events become waits and slices. docs/definitions.md has the rules.
 */

#include "engine/history.h"
#include "engine/state.h"

/* How far two CPUs' clocks may disagree. */
#define MOST_SKEW_NS (10 * NS_PER_US)
/* A migration this soon after the wakeup is the waker choosing a CPU. */
#define PLACEMENT_NS (100 * NS_PER_US)

static bool is_recorded(const struct engine *engine, int cpu)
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
    return thread->wait_corrupt || start_ns < engine->loss_end_ns ||
           (thread->cpu != CPU_UNKNOWN && start_ns < engine->cpus[thread->cpu]->gap_end_ns);
}

static inline void clear_marks(struct thread *thread)
{
    thread->marks = (struct wait_marks){WAIT_NO_MARK, WAIT_NO_MARK, WAIT_NO_MARK, false, false};
    thread->wakeup.time_ns = TIME_UNKNOWN;
    thread->wait_corrupt = thread->wait_unproven = false;
}

static inline void begin_wait(struct engine *engine, struct thread *thread, enum thread_state state)
{
    thread->state = (uint8_t)state;
    if (engine->history)
        history_wait_begins(engine->history, thread, engine->totals.last_ns);
}

void drop_wait(struct engine *engine, struct thread *thread)
{
    if (thread->state != THREAD_WAITING)
        return;
    engine->totals.dropped_waits++;
    thread->state = THREAD_UNKNOWN;
    clear_marks(thread);
}

static inline void describe_wait(struct wait *wait, struct thread *thread, struct wait_start start)
{
    wait->task = &thread->id;
    wait->thread = thread;
    wait->kind = start.kind;
    wait->start_ns = start.start_ns;
    bool woken = start.kind != WAIT_PREEMPT && thread->wakeup.time_ns != TIME_UNKNOWN;
    wait->wakeup = woken ? thread->wakeup : NO_WAKEUP;
}

static bool is_held_by_another(const struct cpu *cpu, const struct thread *thread)
{
    return cpu->ever_switched ||
           (cpu->stranger_tid != ID_UNKNOWN && cpu->stranger_tid != thread->id.tid);
}

bool engine_open_wait(const struct engine *engine, struct thread *thread, struct wait *wait)
{
    struct wait_start start = start_of(engine, thread);
    if (thread->state != THREAD_WAITING || start.kind == WAIT_NONE ||
        is_corrupt(engine, thread, start.start_ns))
        return false;
    /* It may be running on a CPU that is not recorded, or whose recording shows nothing. */
    if (thread->cpu == CPU_UNKNOWN || !is_recorded(engine, thread->cpu) ||
        engine->facts->some_tasks_missing ||
        (thread->wait_unproven && !is_held_by_another(engine->cpus[thread->cpu], thread)))
        return false;
    describe_wait(wait, thread, start);
    wait->end_ns = TIME_UNKNOWN;
    wait->delay_ns = wait_delay_ns(start.start_ns, engine->totals.last_ns);
    wait->cpu = thread->cpu;
    wait->prev = TASK_UNKNOWN;
    return true;
}

static inline void report_wait(struct engine *engine, const struct wait *wait)
{
    engine->totals.waits_without_pid += wait->task->pid == ID_UNKNOWN;
    if (wait->thread->selected && wait->end_ns >= engine->window.start_ns &&
        wait->end_ns <= engine->window.end_ns &&
        selection_has_cpu(engine->options.selection, wait->cpu)) {
        engine->totals.picked_waits++;
        NOTIFY(engine, wait, wait);
    }
}

static inline void complete_wait(struct engine *engine, struct cpu *cpu, struct wait_start start)
{
    struct slice *slice = &cpu->slice;
    struct wait *wait = &slice->wait;
    start.start_ns = MIN(start.start_ns, slice->start_ns);
    describe_wait(wait, slice->thread, start);
    wait->end_ns = slice->start_ns;
    wait->delay_ns = wait->end_ns - wait->start_ns;
    wait->cpu = slice->cpu;
    engine->totals.waits++;
    if (unlikely(engine->options.needs_pids) && wait->task->pid == ID_UNKNOWN)
        cpu->wait_held_back = true;
    else
        report_wait(engine, wait);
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
static void complete_skewed_wait(struct engine *engine, struct thread *thread, int64_t time_ns,
                                 enum wait_kind kind)
{
    struct cpu *cpu = engine->cpus[thread->cpu];
    if (!cpu->lacks_start || time_ns - cpu->slice.start_ns > MOST_SKEW_NS)
        return;
    cpu->lacks_start = false;
    engine->totals.unstarted_waits--;
    complete_wait(engine, cpu, (struct wait_start){time_ns, kind});
    clear_marks(thread);
}

/* The thread that leaves is not the one that we had here. Returns it, or NULL if none leaves. */
static struct thread *mend_continuity(struct engine *engine, struct cpu *cpu,
                                      const struct event *event)
{
    if (event->tid == ID_UNKNOWN)
        return cpu->slice.thread;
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
    if (event->flags & EVENT_NAMED)
        set_name(engine, thread, &event->switched.prev_comm);
    if (unlikely(event->switched.prev_pid > 0 && event->switched.prev_pid != thread->id.pid))
        set_pid(engine, thread, event->switched.prev_pid);
    if (event->switched.prev_prio != PRIO_UNKNOWN)
        thread->id.prio = event->switched.prev_prio;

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
    } else if (unlikely(state == 'X' || state == 'Z' || state == 'x') && thread != next) {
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
    if (event->flags & EVENT_OTHER_NAMED)
        set_name(engine, thread, &event->switched.next_comm);
    thread->id.prio = event->switched.next_prio;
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

static inline void on_switch(struct engine *engine, const struct event *event)
{
    engine->totals.switches++;
    struct cpu *cpu = cpu_at(engine, event->cpu);
    struct thread *prev = cpu->slice.thread;
    if (unlikely(!prev || prev->id.tid != event->tid))
        prev = mend_continuity(engine, cpu, event);
    struct thread *next = thread_on(engine, cpu, event->switched.next_tid);
    if (likely(prev))
        switch_out(engine, cpu, prev, next, event);
    else
        cpu->slice.wait.prev = TASK_UNKNOWN;
    switch_in(engine, cpu, next, event);
    cpu->ever_switched = true;
}

static struct thread *name_stranger(struct engine *engine, struct cpu *cpu,
                                    const struct event *event)
{
    struct thread *thread = thread_on(engine, cpu, event->wake.current_tid);
    if (!thread->id.named && (event->flags & EVENT_OTHER_NAMED))
        set_name(engine, thread, &event->wake.current_comm);
    set_pid(engine, thread, event->wake.current_pid);
    return thread;
}

static struct task_id unexpected_current(struct engine *engine, struct cpu *cpu,
                                         const struct event *event)
{
    int32_t tid = event->wake.current_tid;
    if (tid == ID_UNKNOWN)
        return TASK_UNKNOWN;
    if (cpu->stranger_tid != tid) {
        cpu->stranger_tid = tid;
        cpu->stranger_since_ns = event->time_ns;
        /* A spinner may hold its CPU for the whole trace, and so appear in no switch. */
        if (engine->history && !cpu->ever_switched && !engine->facts->some_tasks_missing)
            history_first_holder(engine, event->cpu, name_stranger(engine, cpu, event));
    }
    const struct thread *known = tid == IDLE_TID ? cpu->idle : engine_thread(engine, tid);
    struct task_id current = known ? known->id : TASK_UNKNOWN;
    current.tid = tid;
    if (event->wake.current_pid > 0)
        current.pid = event->wake.current_pid;
    if (!current.named && (event->flags & EVENT_OTHER_NAMED)) {
        current.comm = event->wake.current_comm;
        current.named = true;
    }
    return current;
}

static inline void note_wakeup(struct engine *engine, struct thread *thread,
                               const struct event *event)
{
    struct cpu *cpu = cpu_at(engine, event->cpu);
    struct thread *current = cpu->slice.thread;
    struct wakeup *wakeup = &thread->wakeup;
    int32_t tid = event->wake.current_tid;
    if (likely(current && (current->id.tid == tid || tid == ID_UNKNOWN))) {
        if (unlikely(event->wake.current_pid > 0 && current->id.pid == ID_UNKNOWN))
            set_pid(engine, current, event->wake.current_pid);
        wakeup->current = current->id;
    } else {
        wakeup->current = unexpected_current(engine, cpu, event);
    }
    wakeup->time_ns = event->time_ns;
    wakeup->stack = event->wake.stack;
    wakeup->cpu = (int16_t)event->cpu;
    wakeup->target_cpu = event->wake.target_cpu;
    wakeup->context = event->wake.context;
    wakeup->failed = event->flags & EVENT_WAKE_FAILED;
}

static inline void describe_woken(struct engine *engine, struct thread *thread,
                                  const struct event *event)
{
    if (event->flags & EVENT_NAMED)
        set_name(engine, thread, &event->wake.comm);
    if (event->wake.prio != PRIO_UNKNOWN)
        thread->id.prio = event->wake.prio;
    thread->scheduled = true;
}

static inline void queue_on(struct engine *engine, struct thread *thread, int16_t cpu)
{
    if (cpu == CPU_UNKNOWN)
        return;
    cpu_at(engine, (unsigned)cpu);
    thread->cpu = cpu;
}

static inline void wake_sleeper(struct engine *engine, struct thread *thread,
                                const struct event *event)
{
    thread->wait_unproven = thread->state == THREAD_UNKNOWN && event->type != EVENT_WAKEUP_NEW;
    note_wakeup(engine, thread, event);
    queue_on(engine, thread, event->wake.target_cpu);
    begin_wait(engine, thread, THREAD_WAITING);
}

/* Whether a wake event for a thread that we have as waiting shows that it ran meanwhile. */
static bool proves_missed_run(const struct engine *engine, const struct thread *thread,
                              const struct event *event)
{
    const struct wait_marks *marks = &thread->marks;
    /* A preempted thread can be woken in vain, so after a gap its wait stays corrupt. */
    if (is_corrupt(engine, thread, start_of(engine, thread).start_ns))
        return !marks->left_runnable;
    if (event->type != EVENT_WAKING)
        return false;
    if (marks->left_runnable)
        return engine->facts->some_cpus_missing;
    return marks->waking_ns != WAIT_NO_MARK || marks->is_new;
}

static void restart_after_missed_run(struct engine *engine, struct thread *thread)
{
    /* A sleeper can migrate, and a thread never seen may have been running all along. */
    engine->totals.dropped_waits +=
        !(thread->wait_unproven && thread->marks.out_ns != WAIT_NO_MARK);
    thread->state = THREAD_UNKNOWN;
    clear_marks(thread);
}

static inline void on_waking(struct engine *engine, const struct event *event)
{
    struct thread *thread = thread_for(engine, event->tid);
    describe_woken(engine, thread, event);
    if (unlikely(thread->state == THREAD_WAITING)) {
        if (!proves_missed_run(engine, thread, event)) {
            thread->marks.waking_ns = event->time_ns;
            return;
        }
        restart_after_missed_run(engine, thread);
    }
    thread->marks.waking_ns = event->time_ns;
    if (likely(thread->state != THREAD_RUNNING)) {
        wake_sleeper(engine, thread, event);
        return;
    }
    note_wakeup(engine, thread, event);
    if (event->cpu != thread->cpu)
        complete_skewed_wait(engine, thread, event->time_ns, WAIT_WAKEUP);
}

static inline void on_wakeup(struct engine *engine, const struct event *event)
{
    struct thread *thread = thread_for(engine, event->tid);
    describe_woken(engine, thread, event);
    if (thread->state == THREAD_RUNNING) {
        if (unlikely(engine->cpus[thread->cpu]->lacks_start) && event->cpu != thread->cpu) {
            note_wakeup(engine, thread, event);
            complete_skewed_wait(engine, thread, event->time_ns, WAIT_WAKEUP);
        }
        return;
    }
    if (thread->state == THREAD_WAITING && unlikely(proves_missed_run(engine, thread, event))) {
        /* Its sched_waking, where there was one, is the start that went missing. */
        if (engine->totals.wakings)
            return;
        restart_after_missed_run(engine, thread);
    }
    if (thread->marks.left_runnable || thread->marks.wakeup_ns != WAIT_NO_MARK ||
        (event->flags & EVENT_WAKE_FAILED))
        return;
    thread->marks.wakeup_ns = MAX(event->time_ns, thread->marks.out_ns);
    if (thread->marks.waking_ns == WAIT_NO_MARK) {
        wake_sleeper(engine, thread, event);
        /* The sched_waking before it fell into a gap. */
        thread->wait_corrupt = engine->totals.wakings && !engine->options.from_wakeup &&
                               thread->marks.out_ns < engine->loss_end_ns && engine->totals.gaps;
        return;
    }
    thread->state = THREAD_WAITING;
    thread->wait_unproven &= thread->marks.out_ns == WAIT_NO_MARK;
    queue_on(engine, thread, event->wake.target_cpu);
    if (event->wake.target_cpu != CPU_UNKNOWN)
        thread->wakeup.target_cpu = event->wake.target_cpu;
}

static void on_wakeup_new(struct engine *engine, const struct event *event)
{
    struct thread *thread = engine_thread(engine, event->tid);
    if (thread && thread->state == THREAD_RUNNING && thread->last_end_ns == TIME_UNKNOWN &&
        event->time_ns - engine->cpus[thread->cpu]->slice.start_ns <= MOST_SKEW_NS) {
        struct cpu *cpu = engine->cpus[thread->cpu];
        note_wakeup(engine, thread, event);
        if (cpu->slice.wait.kind == WAIT_NONE && cpu->slice.start_ns != TIME_UNKNOWN)
            complete_wait(engine, cpu, (struct wait_start){event->time_ns, WAIT_NEW});
        return;
    }
    if (!thread || thread->scheduled)
        thread = begin_life(engine, event->tid);
    describe_woken(engine, thread, event);
    thread->marks.wakeup_ns = event->time_ns;
    thread->marks.is_new = true;
    wake_sleeper(engine, thread, event);
}

static void on_migrate(struct engine *engine, const struct event *event)
{
    struct thread *thread = thread_for(engine, event->tid);
    if (event->flags & EVENT_NAMED)
        set_name(engine, thread, &event->migrate.comm);
    if (thread->state == THREAD_RUNNING)
        return;
    if (thread->state == THREAD_EARLY_WAKING) {
        thread->state = THREAD_WAITING;
        thread->wait_unproven = true;
    }
    if (thread->state == THREAD_WAITING) {
        int64_t start_ns = start_of(engine, thread).start_ns;
        bool was_queued = event->time_ns - start_ns > PLACEMENT_NS || thread->marks.left_runnable;
        if (was_queued &&
            (is_corrupt(engine, thread, start_ns) || !is_recorded(engine, event->migrate.from_cpu)))
            thread->wait_corrupt = true;
        if (event->migrate.from_cpu != CPU_UNKNOWN)
            queue_on(engine, thread, event->migrate.from_cpu);
        if (engine->history)
            history_migrates(thread, event->time_ns);
        if (!thread->marks.left_runnable && thread->marks.wakeup_ns == WAIT_NO_MARK && !was_queued)
            thread->wakeup.target_cpu = event->migrate.to_cpu;
    }
    queue_on(engine, thread, event->migrate.to_cpu);
}

static void recall_last_slice(struct thread *thread, const struct event *event, int64_t end_ns)
{
    thread->last_end_ns = end_ns;
    thread->last_cpu = thread->cpu = (int16_t)event->cpu;
    thread->last_prio = event->present.prio;
    thread->last_state = event->present.left_state;
    thread->last_preempted = event->flags & EVENT_PREEMPTED;
    if (event->present.left_state != 'R') {
        thread->state = THREAD_ASLEEP;
        thread->marks.out_ns = end_ns;
    }
}

static void recall_wait(struct engine *engine, struct thread *thread, const struct event *event,
                        int64_t start_ns)
{
    thread->marks.left_runnable = event->present.wait_kind == WAIT_PREEMPT;
    thread->marks.is_new = event->present.wait_kind == WAIT_NEW;
    *(thread->marks.left_runnable ? &thread->marks.out_ns : &thread->marks.wakeup_ns) = start_ns;
    thread->cpu = (int16_t)event->cpu;
    begin_wait(engine, thread, THREAD_WAITING);
}

/* Events outrank a snapshot, which cannot be taken in an instant, unless a gap came after them. */
static bool knows_better(const struct engine *engine, const struct thread *thread, int64_t since_ns)
{
    if (thread->state == THREAD_ASLEEP)
        return thread->marks.out_ns > since_ns;
    return thread->state == THREAD_RUNNING ||
           (thread->state != THREAD_UNKNOWN &&
            start_of(engine, thread).start_ns >= engine->loss_end_ns);
}

static void on_present(struct engine *engine, const struct event *event)
{
    struct cpu *cpu = cpu_at(engine, event->cpu);
    struct thread *thread = thread_on(engine, cpu, event->tid);
    int64_t since_ns = MIN(MAX(event->present.since_ns, 0), event->time_ns);
    if (event->present.in_command && !thread->in_command) {
        thread->in_command = true;
        reselect(engine, thread);
    }
    if (knows_better(engine, thread, since_ns) || (event->present.running && cpu->slice.thread))
        return;
    if (event->present.prio != PRIO_UNKNOWN)
        thread->id.prio = event->present.prio;
    drop_wait(engine, thread);
    clear_marks(thread);
    thread->state = THREAD_UNKNOWN;
    thread->scheduled = true;
    if (event->present.left_state != STATE_UNKNOWN) {
        recall_last_slice(thread, event, since_ns);
    } else if (event->present.running) {
        open_slice(cpu, thread, since_ns);
        mark_running(thread, cpu);
        cpu->ever_switched = true;
        if (engine->history)
            history_switch(engine, event->cpu, thread, since_ns);
        NOTIFY(engine, slice_begin, &cpu->slice);
    } else if (thread != cpu->idle) {
        recall_wait(engine, thread, event, since_ns);
    }
}

static void on_lost(struct engine *engine, const struct event *event)
{
    struct cpu *cpu = cpu_at(engine, event->cpu);
    engine->totals.gaps++;
    engine->totals.lost_events += event->lost.count;
    engine->loss_end_ns = MAX(engine->loss_end_ns, MAX(event->lost.until_ns, event->time_ns));
    abandon_slice(engine, cpu, TIME_UNKNOWN);
    cpu->ever_switched = true;
    cpu->departed_tid = ID_UNKNOWN;
}

static void on_rare_event(struct engine *engine, const struct event *event)
{
    switch (event->type) {
    case EVENT_WAKEUP_NEW:
        engine->totals.new_wakeups++;
        engine->totals.wakeups++;
        if (event->tid > IDLE_TID)
            on_wakeup_new(engine, event);
        break;
    case EVENT_MIGRATE:
        engine->totals.migrations++;
        if (event->tid > IDLE_TID)
            on_migrate(engine, event);
        break;
    case EVENT_PRESENT:
        if (event->tid >= IDLE_TID)
            on_present(engine, event);
        break;
    case EVENT_LOST:
        on_lost(engine, event);
        break;
    case EVENT_IRQ_ENTER:
    case EVENT_IRQ_EXIT:
    case EVENT_THROTTLE:
    case EVENT_STEAL:
        engine->totals.has_irqs |= event->type == EVENT_IRQ_ENTER;
        cpu_at(engine, event->cpu);
        if (engine->history)
            history_apply(engine, event);
        break;
    case EVENT_CGROUP:
        describe_cgroup(engine, &event->cgroup);
        break;
    case EVENT_CGROUP_GONE:
        forget_cgroup(engine, event->cgroup.id);
        break;
    case EVENT_CLOCK:
        break;
    default:
        apply_life_event(engine, event);
    }
}

void engine_feed(struct engine *engine, const struct event *events, size_t count)
{
    engine->totals.events += count;
    for (const struct event *event = events; event < events + count; event++) {
        if (likely(event->type < EVENT_FIRST_DESCRIPTION)) {
            if (unlikely(event->time_ns >= engine->next_tick_ns))
                pass_ticks(engine, event->time_ns);
            engine->totals.last_ns = MAX(engine->totals.last_ns, event->time_ns);
        }
        if (event->type == EVENT_SWITCH) {
            on_switch(engine, event);
        } else if (event->type == EVENT_WAKING) {
            engine->totals.wakings++;
            if (likely(event->tid > IDLE_TID))
                on_waking(engine, event);
        } else if (event->type == EVENT_WAKEUP) {
            engine->totals.wakeups++;
            if (likely(event->tid > IDLE_TID))
                on_wakeup(engine, event);
        } else {
            on_rare_event(engine, event);
        }
        if (unlikely(engine->wants_events))
            NOTIFY(engine, event, event);
    }
}
