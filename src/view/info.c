#include "view/info.h"

struct info_view {
    struct engine *engine;
    bool filtered;
    uint64_t threads;
    uint64_t picked[EVENT_MIGRATE + 1];
};

static void on_event(void *self, const struct event *event)
{
    struct info_view *view = self;
    const struct selection *selection = engine_selection(view->engine);
    struct window window = engine_window(view->engine);
    if (event->type > EVENT_MIGRATE || event->time_ns < window.start_ns ||
        event->time_ns > window.end_ns || !selection_has_cpu(selection, event->cpu))
        return;
    const struct thread *thread = event->type == EVENT_SWITCH
                                      ? engine_running(view->engine, event->cpu)->thread
                                      : engine_thread(view->engine, event->tid);
    view->picked[event->type] +=
        !selection_filters_threads(selection) || (thread && thread->selected);
}

static void on_thread_end(void *self, struct thread *thread)
{
    ((struct info_view *)self)->threads += thread->scheduled && thread->selected;
}

struct info_view *info_view_new(struct engine *engine)
{
    const struct selection *selection = engine_selection(engine);
    struct info_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->filtered = selection_filters_anything(selection);
    engine_observe(engine, &(struct observer){.self = view,
                                              .event = view->filtered ? on_event : NULL,
                                              .thread_end = on_thread_end});
    return view;
}

void info_view_free(struct info_view *view)
{
    free(view);
}

struct trace_info info_view_result(const struct info_view *view)
{
    const struct engine_totals *totals = engine_totals(view->engine);
    const struct trace_facts *facts = engine_facts(view->engine);
    const uint64_t *picked = view->picked;
    struct window covered = engine_covered(view->engine);
    bool timed = totals->first_ns != TIME_UNKNOWN;
    uint64_t lost = totals->lost_events + facts->unplaced_lost_events;
    int64_t wall_start_ns;
    if (!timed || !facts->has_wall_clock ||
        __builtin_add_overflow(covered.start_ns, facts->wall_offset_ns, &wall_start_ns))
        wall_start_ns = TIME_UNKNOWN;
    return (struct trace_info){
        .facts = facts,
        .start_ns = timed ? covered.start_ns : TIME_UNKNOWN,
        .end_ns = timed ? covered.end_ns : TIME_UNKNOWN,
        .wall_start_ns = wall_start_ns,
        .cpus = MAX(facts->cpu_count, totals->cpu_count),
        .threads = view->threads,
        .switches = view->filtered ? picked[EVENT_SWITCH] : totals->switches,
        .wakings = view->filtered ? picked[EVENT_WAKING] : totals->wakings,
        .wakeups =
            view->filtered ? picked[EVENT_WAKEUP] + picked[EVENT_WAKEUP_NEW] : totals->wakeups,
        .migrations = view->filtered ? picked[EVENT_MIGRATE] : totals->migrations,
        .waits = totals->picked_waits,
        .open_waits = totals->open_waits,
        .dropped_waits = totals->dropped_waits,
        .gaps = totals->gaps,
        .broken_switches = totals->broken_switches,
        .lost_events = lost || !totals->gaps ? (int64_t)MIN(lost, INT64_MAX) : -1,
        .has_pids = totals->has_pids,
        .has_cgroups = totals->has_cgroups,
        .has_irqs = totals->has_irqs,
    };
}
