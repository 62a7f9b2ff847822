/* Where the stream is not continuous: snapshots, losses, and waits that never end. */

#include "engine/schedule.h"

void drop_wait(struct engine *engine, struct thread *thread)
{
    if (thread->state != THREAD_WAITING)
        return;
    engine->totals.dropped_waits++;
    thread->state = THREAD_UNKNOWN;
    clear_marks(thread);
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
    describe_wait(engine, wait, thread, start);
    wait->end_ns = TIME_UNKNOWN;
    wait->delay_ns = wait_delay_ns(start.start_ns, engine->totals.last_ns);
    wait->cpu = thread->cpu;
    wait->prev = TASK_UNKNOWN;
    return true;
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

void on_present(struct engine *engine, const struct event *event)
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

void on_lost(struct engine *engine, const struct event *event)
{
    struct cpu *cpu = cpu_at(engine, event->cpu);
    engine->totals.gaps++;
    engine->totals.lost_events += event->lost.count;
    engine->loss_end_ns = MAX(engine->loss_end_ns, MAX(event->lost.until_ns, event->time_ns));
    engine->doubt_end_ns = MAX(engine->doubt_end_ns, engine->loss_end_ns);
    abandon_slice(engine, cpu, TIME_UNKNOWN);
    cpu->ever_switched = true;
    cpu->departed_tid = ID_UNKNOWN;
}
