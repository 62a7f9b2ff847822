/* A Perfetto trace: the events of the window, and what a reader must know when it begins. */

#include "render/export/exporter.h"
#include "render/export/ftrace_writer.h"
#include "render/export/trace_packets.h"
#include "render/export/wait_track.h"

enum phase {
    BEFORE_WINDOW,
    IN_WINDOW,
    AFTER_WINDOW,
};

/* What the trace has said of a thread so far. */
struct told {
    int32_t tid, pid;
    int32_t parent_pid;
    bool birth;
    int64_t announced_ns; /* one more than the time of the last waking made up for it */
};

struct perfetto_exporter {
    struct exporter exporter;
    struct engine *engine;
    struct out *out;
    struct ftrace_writer *ftrace;
    struct wait_track *waits;
    size_t slot;
    enum phase phase;
    struct window window;
    struct event gap; /* the one that ends last, before the window */
};

static void tell_pid(struct perfetto_exporter *perfetto, const struct thread *thread,
                     int64_t time_ns)
{
    struct told *told = thread_slot(thread, perfetto->slot);
    if (likely(thread->id.pid <= 0 || (told->pid == thread->id.pid && told->tid == thread->id.tid)))
        return;
    told->tid = thread->id.tid;
    told->pid = thread->id.pid;
    write_thread_entry(perfetto->out, MAX(time_ns, engine_covered(perfetto->engine).start_ns),
                       &thread->id);
}

/* A process goes by its last name, so it is described when its leader's part in the trace ends. */
static void tell_last_words(struct perfetto_exporter *perfetto, const struct thread *thread)
{
    struct window covered = engine_covered(perfetto->engine);
    /* A moment early, since the tid may be another thread's by the end. */
    int64_t time_ns = MAX(covered.start_ns, covered.end_ns - 1);
    const struct told *told = thread_slot(thread, perfetto->slot);
    const char *name = thread->process_name ? thread->process_name : task_name(&thread->id);
    if (name && (thread->process_name || thread->id.pid == thread->id.tid))
        write_process_entry(perfetto->out, time_ns, thread->id.tid, told->parent_pid, name);
    else if (thread->scheduled)
        tell_pid(perfetto, thread, time_ns);
}

/* Perfetto has no way to say "already running", so the thread seems to follow the idle task. */
static void tell_running(struct perfetto_exporter *perfetto, unsigned cpu,
                         const struct task_id *task, int64_t time_ns)
{
    struct event event = {
        .time_ns = time_ns,
        .type = EVENT_SWITCH,
        .flags = task->named ? EVENT_OTHER_NAMED : 0,
        .cpu = (uint16_t)cpu,
        .tid = IDLE_TID,
        .switched = {.next_tid = task->tid,
                     .prev_prio = PRIO_NICE_0,
                     .next_prio = task->prio,
                     .prev_state = 'R',
                     .next_comm = task->comm},
    };
    ftrace_writer_add(perfetto->ftrace, &event);
}

/* Nor "already queued": it is woken when its wait began, even if that was a preemption. */
static void tell_waiting(struct perfetto_exporter *perfetto, const struct wait *wait)
{
    const struct wakeup *wakeup = &wait->wakeup;
    struct event event = {
        .time_ns = wait->start_ns,
        .type = wait->kind == WAIT_NEW ? EVENT_WAKEUP_NEW : EVENT_WAKING,
        .flags = wait->task->named ? EVENT_NAMED : 0,
        .cpu = (uint16_t)(wakeup->cpu == CPU_UNKNOWN ? wait->cpu : wakeup->cpu),
        .tid = wait->task->tid,
        .wake = {.current_tid = MAX(wakeup->current.tid, IDLE_TID),
                 .prio = wait->task->prio,
                 .target_cpu = (int16_t)wait->cpu,
                 .context = wakeup->context,
                 .comm = wait->task->comm},
    };
    ftrace_writer_add(perfetto->ftrace, &event);
}

/* A source's snapshot counts only where the engine had nothing better. */
static void tell_presence(struct perfetto_exporter *perfetto, const struct event *event)
{
    const struct slice *slice = engine_running(perfetto->engine, event->cpu);
    struct thread *thread = engine_thread(perfetto->engine, event->tid);
    struct wait wait;
    if (event->present.left_state != STATE_UNKNOWN)
        return;
    if (!event->present.running) {
        if (thread && engine_open_wait(perfetto->engine, thread, &wait) &&
            wait.wakeup.time_ns == TIME_UNKNOWN &&
            wait.start_ns == MIN(event->present.since_ns, event->time_ns))
            tell_waiting(perfetto, &wait);
    } else if (slice && slice->thread->id.tid == event->tid &&
               ftrace_writer_current(perfetto->ftrace, event->cpu) == ID_UNKNOWN) {
        tell_running(perfetto, event->cpu, &slice->thread->id, event->time_ns);
    }
}

/* The engine has applied `first` already, so a switch has to be looked behind. */
static void tell_state_before(struct perfetto_exporter *perfetto, const struct event *first)
{
    struct engine *engine = perfetto->engine;
    size_t cursor = 0;
    struct wait wait;
    for (struct thread *thread; (thread = engine_next_thread(engine, &cursor));)
        if (engine_open_wait(engine, thread, &wait) && wait.start_ns < first->time_ns)
            tell_waiting(perfetto, &wait);
    for (unsigned cpu = 0; cpu < engine_totals(engine)->cpu_count; cpu++) {
        const struct slice *slice = engine_running(engine, cpu);
        if (!slice)
            continue;
        bool just_switched = first->type == EVENT_SWITCH && first->cpu == cpu;
        const struct task_id *task = just_switched ? &slice->wait.prev : &slice->thread->id;
        if (task->tid != ID_UNKNOWN)
            tell_running(perfetto, cpu, task, perfetto->window.start_ns);
        if (just_switched && slice->wait.kind != WAIT_NONE)
            tell_waiting(perfetto, &slice->wait);
    }
    if (perfetto->gap.lost.until_ns > perfetto->window.start_ns) {
        perfetto->gap.time_ns = perfetto->window.start_ns;
        perfetto->gap.lost.count = 0;
        ftrace_writer_add(perfetto->ftrace, &perfetto->gap);
    }
}

static void begin_window(struct perfetto_exporter *perfetto, const struct event *first)
{
    struct engine *engine = perfetto->engine;
    perfetto->phase = IN_WINDOW;
    perfetto->window = engine_window(engine);
    write_trace_facts(perfetto->out, engine);
    ftrace_writer_mark(perfetto->ftrace, engine_covered(engine).start_ns, "start\n");
    if (engine_totals(engine)->first_ns < perfetto->window.start_ns)
        tell_state_before(perfetto, first);
}

static void end_window(struct perfetto_exporter *perfetto)
{
    perfetto->phase = AFTER_WINDOW;
    size_t cursor = 0;
    for (const struct thread *thread; (thread = engine_next_thread(perfetto->engine, &cursor));)
        tell_last_words(perfetto, thread);
}

/* Up to three records tell of one fork, and Perfetto takes each task_newtask for a new thread. */
static void tell_fork(struct perfetto_exporter *perfetto, const struct event *event)
{
    const struct thread *child = engine_thread(perfetto->engine, event->tid);
    if (!child)
        return;
    struct told *told = thread_slot(child, perfetto->slot);
    const struct thread *parent = engine_thread(perfetto->engine, child->parent_tid);
    told->parent_pid = parent && parent->id.pid > 0 ? parent->id.pid : child->parent_tid;
    if (!told->birth)
        ftrace_writer_add(perfetto->ftrace, event);
    told->birth |= event->fork.is_thread || event->fork.pid != ID_UNKNOWN;
}

/* Perfetto draws a sleeper as runnable only from a sched_waking, which this source has none of. */
static void tell_lone_wakeup(struct perfetto_exporter *perfetto, const struct event *event)
{
    struct thread *thread = engine_thread(perfetto->engine, event->tid);
    struct wait wait;
    if (thread && engine_open_wait(perfetto->engine, thread, &wait) && wait.kind == WAIT_WAKEUP &&
        wait.wakeup.time_ns == event->time_ns) {
        struct told *told = thread_slot(thread, perfetto->slot);
        struct event waking = *event;
        waking.type = EVENT_WAKING;
        if (told->announced_ns <= event->time_ns)
            ftrace_writer_add(perfetto->ftrace, &waking);
        told->announced_ns = event->time_ns + 1;
    }
    ftrace_writer_add(perfetto->ftrace, event);
}

static void on_event(void *self, const struct event *event)
{
    struct perfetto_exporter *perfetto = self;
    bool is_timed = event->type < EVENT_FIRST_DESCRIPTION;
    if (unlikely(perfetto->phase == BEFORE_WINDOW) && is_timed) {
        if (event->time_ns >= engine_window(perfetto->engine).start_ns)
            begin_window(perfetto, event);
        else if (event->type == EVENT_LOST && event->lost.until_ns > perfetto->gap.lost.until_ns)
            perfetto->gap = *event;
    }
    if (unlikely(perfetto->phase != IN_WINDOW))
        return;
    if (unlikely(is_timed && event->time_ns > perfetto->window.end_ns))
        end_window(perfetto);
    else if (unlikely(event->type == EVENT_PRESENT))
        tell_presence(perfetto, event);
    else if (unlikely(event->type == EVENT_FORK))
        tell_fork(perfetto, event);
    else if (unlikely(event->type == EVENT_WAKEUP) && !engine_totals(perfetto->engine)->wakings)
        tell_lone_wakeup(perfetto, event);
    else
        ftrace_writer_add(perfetto->ftrace, event);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct perfetto_exporter *perfetto = self;
    if (unlikely(perfetto->phase != IN_WINDOW))
        return;
    if (unlikely(slice->end_ns == TIME_UNKNOWN))
        ftrace_writer_lose_track(perfetto->ftrace, (unsigned)slice->cpu);
    tell_pid(perfetto, slice->thread, slice->start_ns);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct perfetto_exporter *perfetto = self;
    if (perfetto->phase == IN_WINDOW)
        tell_last_words(perfetto, thread);
}

static bool perfetto_finish(struct exporter *exporter, struct export_caveats *caveats,
                            struct error *error)
{
    (void)error;
    struct perfetto_exporter *perfetto = (struct perfetto_exporter *)exporter;
    int64_t end_ns = engine_covered(perfetto->engine).end_ns;
    /* A source may have learnt more as it read. */
    write_trace_facts(perfetto->out, perfetto->engine);
    ftrace_writer_mark(perfetto->ftrace, end_ns, "end\n");
    ftrace_writer_finish(perfetto->ftrace, end_ns);
    caveats->sampled_waits = wait_track_finish(perfetto->waits);
    return true;
}

static void perfetto_close(struct exporter *exporter)
{
    struct perfetto_exporter *perfetto = (struct perfetto_exporter *)exporter;
    ftrace_writer_free(perfetto->ftrace);
    wait_track_free(perfetto->waits);
    free(perfetto);
}

struct exporter *perfetto_exporter_new(const struct export_job *job, struct error *error)
{
    (void)error;
    struct perfetto_exporter *perfetto = xmalloc(sizeof *perfetto);
    *perfetto = (struct perfetto_exporter){
        .exporter = {perfetto_finish, perfetto_close, false},
        .engine = job->engine,
        .out = job->out,
        .ftrace = ftrace_writer_new(job->engine, job->out),
        .waits = wait_track_new(job->engine, job->out, job->slow_ns),
        .slot = engine_reserve_slot(job->engine, sizeof(struct told)),
    };
    engine_observe(job->engine, &(struct observer){.self = perfetto,
                                                   .event = on_event,
                                                   .slice_end = on_slice_end,
                                                   .thread_end = on_thread_end});
    return &perfetto->exporter;
}
