#include "view/timehist.h"

#include "view/callchain.h"
#include "view/run_summary.h"

struct timehist {
    struct engine *engine;
    const struct engine_totals *totals;
    const struct selection *selection;
    struct timehist_options options;
    struct timehist_sink sink;
    struct run_summary *summary;
    struct callchains chains;
    size_t migrated_ns_slot;
    bool knows_window;
    struct window window;
    /* For each CPU, whether the thread that ran last is one that was asked about. */
    bool last_was_picked[CPU_LIMIT];
};

static inline bool is_picked(const struct timehist *timehist, const struct thread *thread)
{
    const struct prio_filter *filter = &timehist->options.priorities;
    int prio = thread->id.prio;
    return thread->selected && (!filter->given || (prio >= PRIO_DEADLINE && prio <= PRIO_LAST &&
                                                   filter->wanted[prio - PRIO_DEADLINE]));
}

/* The first event fixes it. It starts no earlier than that, though a snapshot's slices do. */
static inline struct window window_of(struct timehist *timehist)
{
    if (unlikely(!timehist->knows_window)) {
        timehist->window = engine_window(timehist->engine);
        timehist->window.start_ns = engine_covered(timehist->engine).start_ns;
        timehist->knows_window = true;
    }
    return timehist->window;
}

/* False if it lies outside the window. */
static bool clip(const struct timehist *timehist, struct timehist_run *run, struct window window)
{
    const struct slice *slice = run->slice;
    int64_t end_ns = slice->end_ns;
    if (unlikely(end_ns == TIME_UNKNOWN)) {
        end_ns = timehist->totals->last_ns;
        if (slice->duration_ns == TIME_UNKNOWN)
            run->ending = RUN_END_MISSED;
        else if (end_ns <= window.end_ns)
            run->ending = RUN_UNFINISHED;
    }
    int64_t start_ns = slice->start_ns == TIME_UNKNOWN ? end_ns : slice->start_ns;
    run->time_ns = MIN(end_ns, window.end_ns);
    if (likely(slice->duration_ns != TIME_UNKNOWN))
        run->run_ns = run->time_ns - MAX(start_ns, window.start_ns);
    return end_ns >= window.start_ns && start_ns <= window.end_ns;
}

static void add_wait(const struct timehist *timehist, struct timehist_run *run)
{
    const struct slice *slice = run->slice;
    if (slice->prev_end_ns != TIME_UNKNOWN)
        run->off_cpu_ns = wait_delay_ns(slice->prev_end_ns, slice->start_ns);
    const struct wait *wait = &slice->wait;
    if (wait->kind == WAIT_NONE)
        return;
    run->delay_ns = wait->delay_ns;
    int64_t migrated_ns = *(int64_t *)thread_slot(slice->thread, timehist->migrated_ns_slot);
    bool migrated = migrated_ns > wait->start_ns && migrated_ns <= wait->end_ns;
    run->pre_migration_ns = migrated ? migrated_ns - wait->start_ns : 0;
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct timehist *timehist = self;
    bool is_idle = slice->thread->id.tid == IDLE_TID;
    bool enters_idle = slice->next && slice->next->id.tid == IDLE_TID;
    bool picked = is_picked(timehist, slice->thread);
    if (timehist->options.idle_only) {
        picked |= is_idle && timehist->last_was_picked[slice->cpu];
        timehist->last_was_picked[slice->cpu] = picked && enters_idle;
    }

    struct timehist_run run = {
        .slice = slice,
        .off_cpu_ns = TIME_UNKNOWN,
        .delay_ns = TIME_UNKNOWN,
        .pre_migration_ns = TIME_UNKNOWN,
        .run_ns = TIME_UNKNOWN,
    };
    struct window window = window_of(timehist);
    bool in_view =
        clip(timehist, &run, window) && selection_has_cpu(timehist->selection, slice->cpu);
    /* A wait belongs to the window in which it ends. */
    if (!is_idle && slice->start_ns >= window.start_ns)
        add_wait(timehist, &run);
    if (slice->end_stack != NO_STACK && !is_idle && picked)
        run.callchain = callchain_of(&timehist->chains, slice->end_stack);
    if (timehist->summary)
        run_summary_add(timehist->summary, &run, in_view, picked);

    bool shown = slice->next ? !timehist->options.idle_only || is_idle || enters_idle
                 : is_idle   ? run.ending == RUN_SWITCHED_OUT
                             : !timehist->options.idle_only;
    if (timehist->sink.run && in_view && picked && shown)
        timehist->sink.run(timehist->sink.self, &run);
}

static bool is_in_view(struct timehist *timehist, const struct event *event)
{
    struct window window = window_of(timehist);
    return event->time_ns >= window.start_ns && event->time_ns <= window.end_ns &&
           selection_has_cpu(timehist->selection, event->cpu);
}

static const struct thread *current_thread(const struct timehist *timehist,
                                           const struct event *event, struct task_id *id)
{
    const struct slice *running = engine_running(timehist->engine, event->cpu);
    const struct thread *thread = running ? running->thread : NULL;
    *id = TASK_UNKNOWN;
    if (event->type != EVENT_MIGRATE && event->wake.current_tid != ID_UNKNOWN &&
        !(thread && thread->id.tid == event->wake.current_tid)) {
        thread = engine_thread(timehist->engine, event->wake.current_tid);
        id->tid = event->wake.current_tid;
        id->pid = event->wake.current_pid;
        id->named = event->flags & EVENT_OTHER_NAMED;
        id->comm = event->wake.current_comm;
    }
    if (thread && (thread->id.named || !id->named))
        *id = thread->id;
    return thread;
}

static void show_event(struct timehist *timehist, const struct event *event,
                       const struct thread *subject)
{
    if (!subject || !is_in_view(timehist, event))
        return;
    struct timehist_event shown = {
        .time_ns = event->time_ns,
        .is_migration = event->type == EVENT_MIGRATE,
        .cpu = event->cpu,
        .subject = subject->id,
    };
    if (shown.is_migration) {
        shown.from_cpu = event->migrate.from_cpu;
        shown.to_cpu = event->migrate.to_cpu;
    } else {
        shown.from_cpu = CPU_UNKNOWN;
        shown.to_cpu = event->wake.target_cpu;
        shown.context = event->wake.context;
        shown.callchain = callchain_of(&timehist->chains, event->wake.stack);
    }
    const struct thread *current = current_thread(timehist, event, &shown.current);
    if (is_picked(timehist, subject) ||
        (current && shown.context <= CONTEXT_TASK && is_picked(timehist, current)))
        timehist->sink.event(timehist->sink.self, &shown);
}

static void on_rare_event(void *self, const struct event *event)
{
    struct timehist *timehist = self;
    struct thread *thread =
        event->type == EVENT_MIGRATE ? engine_thread(timehist->engine, event->tid) : NULL;
    if (!thread)
        return;
    *(int64_t *)thread_slot(thread, timehist->migrated_ns_slot) = event->time_ns;
    if (timehist->summary && is_in_view(timehist, event))
        run_summary_add_migration(timehist->summary, thread);
    if (timehist->options.migrations)
        show_event(timehist, event, thread);
}

static void on_event(void *self, const struct event *event)
{
    struct timehist *timehist = self;
    /* Where both are recorded, each sched_wakeup repeats a sched_waking. */
    if (event->type == EVENT_WAKING || event->type == EVENT_WAKEUP_NEW ||
        (event->type == EVENT_WAKEUP && !timehist->totals->wakings))
        show_event(timehist, event, engine_thread(timehist->engine, event->tid));
}

struct timehist *timehist_new(struct engine *engine, const struct timehist_options *options,
                              const struct timehist_sink *sink)
{
    struct timehist *timehist = xcalloc(1, sizeof *timehist);
    timehist->engine = engine;
    timehist->totals = engine_totals(engine);
    timehist->selection = engine_selection(engine);
    timehist->options = *options;
    if (sink)
        timehist->sink = *sink;
    else
        timehist->options.wakeups = timehist->options.migrations = false;
    timehist->chains.facts = engine_facts(engine);
    timehist->chains.max_depth = options->max_stack;
    timehist->migrated_ns_slot = engine_reserve_slot(engine, sizeof(int64_t));
    engine_observe(engine, &(struct observer){.self = timehist,
                                              .slice_end = on_slice_end,
                                              .event = timehist->options.wakeups ? on_event : NULL,
                                              .rare_event = on_rare_event,
                                              .ignores_wakers = true});
    if (options->summary)
        timehist->summary = run_summary_new(engine, options->idle_only);
    return timehist;
}

void timehist_free(struct timehist *timehist)
{
    if (!timehist)
        return;
    run_summary_free(timehist->summary);
    callchains_free(&timehist->chains);
    free(timehist);
}

struct run_summary *timehist_summary(const struct timehist *timehist)
{
    return timehist->summary;
}
