/* Wakeups begin waits, and migrations move them to another queue. */

#include "engine/schedule.h"

/* A migration this soon after the wakeup is the waker choosing a CPU. */
#define PLACEMENT_NS (100 * NS_PER_US)

const struct wakeup no_wakeup = {
    .time_ns = TIME_UNKNOWN,
    .current = {.tid = ID_UNKNOWN, .pid = ID_UNKNOWN, .prio = PRIO_UNKNOWN},
    .cpu = CPU_UNKNOWN,
    .target_cpu = CPU_UNKNOWN};

static struct thread *name_stranger(struct engine *engine, struct cpu *cpu,
                                    const struct event *event)
{
    struct thread *thread = thread_on(engine, cpu, event->wake.current_tid);
    if (!thread->id.named && (event->flags & EVENT_OTHER_NAMED))
        set_name(engine, thread, &event->wake.current_comm);
    set_pid(engine, thread, event->wake.current_pid);
    return thread;
}

static __attribute__((noinline)) struct task_id
unexpected_current(struct engine *engine, struct cpu *cpu, const struct event *event)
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

static ALWAYS_INLINE void note_wakeup(struct engine *engine, struct thread *thread,
                                      const struct event *event)
{
    struct cpu *cpu = cpu_at(engine, event->cpu);
    struct thread *current = cpu->slice.thread;
    struct wakeup *wakeup = &thread->wakeup;
    int32_t tid = event->wake.current_tid;
    wakeup->time_ns = event->time_ns;
    if (likely(current && (current->id.tid == tid || tid == ID_UNKNOWN))) {
        if (unlikely(current->id.pid == ID_UNKNOWN) && event->wake.current_pid > 0)
            set_pid(engine, current, event->wake.current_pid);
        if (engine->skips_wakers)
            return;
        wakeup->current = current->id;
    } else {
        wakeup->current = unexpected_current(engine, cpu, event);
    }
    wakeup->stack = event->wake.stack;
    wakeup->cpu = (int16_t)event->cpu;
    wakeup->target_cpu = event->wake.target_cpu;
    wakeup->context = event->wake.context;
    wakeup->failed = event->flags & EVENT_WAKE_FAILED;
}

static inline void describe_woken(struct engine *engine, struct thread *thread,
                                  const struct event *event)
{
    if (likely(event->flags & EVENT_NAMED))
        set_name(engine, thread, &event->wake.comm);
    set_prio(thread, event->wake.prio);
    thread->scheduled = true;
}

static inline void queue_on(struct engine *engine, struct thread *thread, int16_t cpu)
{
    if (cpu == CPU_UNKNOWN)
        return;
    cpu_at(engine, (unsigned)cpu);
    thread->cpu = cpu;
}

static ALWAYS_INLINE void wake_sleeper(struct engine *engine, struct thread *thread,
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

void on_waking(struct engine *engine, const struct event *event)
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

void on_wakeup(struct engine *engine, const struct event *event)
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

void on_wakeup_new(struct engine *engine, const struct event *event)
{
    struct thread *thread = engine_thread(engine, event->tid);
    if (thread && thread->state == THREAD_RUNNING && thread->last_end_ns == TIME_UNKNOWN &&
        event->time_ns - engine->cpus[thread->cpu]->slice.start_ns <= MOST_SKEW_NS) {
        struct cpu *cpu = engine->cpus[thread->cpu];
        note_wakeup(engine, thread, event);
        if (cpu->slice.wait.kind == WAIT_NONE && cpu->slice.start_ns != TIME_UNKNOWN)
            complete_late_wait(engine, cpu, (struct wait_start){event->time_ns, WAIT_NEW});
        return;
    }
    if (!thread || thread->scheduled)
        thread = begin_life(engine, event->tid);
    describe_woken(engine, thread, event);
    thread->marks.wakeup_ns = event->time_ns;
    thread->marks.is_new = true;
    wake_sleeper(engine, thread, event);
}

void on_migrate(struct engine *engine, const struct event *event)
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
    if (thread->state != THREAD_WAITING) {
        queue_on(engine, thread, event->migrate.to_cpu);
        return;
    }
    int64_t start_ns = start_of(engine, thread).start_ns;
    bool was_queued = event->time_ns - start_ns > PLACEMENT_NS || thread->marks.left_runnable;
    if (was_queued &&
        (is_corrupt(engine, thread, start_ns) || !is_recorded(engine, event->migrate.from_cpu)))
        thread->wait_corrupt = true;
    if (!thread->marks.left_runnable && thread->marks.wakeup_ns == WAIT_NO_MARK && !was_queued)
        thread->wakeup.target_cpu = event->migrate.to_cpu;
    queue_on(engine, thread, event->migrate.from_cpu);
    int from_cpu = thread->cpu;
    queue_on(engine, thread, event->migrate.to_cpu);
    if (engine->history)
        history_migrated(engine->history, thread, from_cpu, event->time_ns);
}
