#include "view/trust.h"

#include <inttypes.h>

static double seconds(int64_t time_ns)
{
    return (double)time_ns / NS_PER_S;
}

static bool has_selected_cpu(const struct engine *engine)
{
    const struct trace_facts *facts = engine_facts(engine);
    for (unsigned cpu = 0; cpu < MAX(facts->cpu_count, engine_totals(engine)->cpu_count); cpu++)
        if (selection_has_cpu(engine_selection(engine), (int)cpu) &&
            (!facts->some_cpus_missing || cpu_mask_has(&facts->recorded_cpus, cpu)))
            return true;
    return false;
}

bool trust_can_answer(const struct engine *engine, bool live, struct error *error)
{
    const struct engine_totals *totals = engine_totals(engine);
    const struct selection *selection = engine_selection(engine);
    struct window window = engine_window(engine);
    if (!totals->switches && !live) {
        const struct trace_facts *facts = engine_facts(engine);
        return fail(error, "no usable scheduler events: %s",
                    facts->notes.count ? facts->notes.items[0]
                                       : "the trace has no sched_switch. Record sched_switch and "
                                         "sched_waking, or use `schedwhy record`");
    }
    if (selection->pids.count && !totals->has_pids)
        return fail(
            error,
            "this trace has no process ids, so --pid cannot be answered: use --tid or --comm");
    if (selection->cgroups.count && !totals->has_cgroups)
        return fail(error, "this trace has no cgroups, so --cgroup cannot be answered: `schedwhy "
                           "record` keeps them");
    if (selection_filters_threads(selection) && !totals->picked_threads)
        return fail(
            error, "the filter matched nothing: no such thread among the %" PRIu64 " seen%s",
            totals->threads,
            selection->pids.count && totals->waits_without_pid
                ? ", though the trace does not give every thread's process: try --tid or --comm"
                : "");
    if (selection->by_cpu && !has_selected_cpu(engine))
        return fail(error, "the filter matched nothing: no such CPU was recorded");
    if (window.start_ns > totals->last_ns || window.end_ns < MAX(totals->first_ns, window.start_ns))
        return fail(
            error,
            "--time matched nothing: the trace runs from %.6f to %.6f (+1.5 counts from its start)",
            seconds(totals->first_ns), seconds(totals->last_ns));
    return true;
}

struct listener {
    void (*say)(void *self, const char *sentence);
    void *self;
};

static void say_and_free(const struct listener *listener, char *sentence)
{
    listener->say(listener->self, sentence);
    free(sentence);
}

static void note_coverage(const struct engine *engine, const struct listener *listener)
{
    const struct engine_totals *totals = engine_totals(engine);
    const struct trace_facts *facts = engine_facts(engine);
    bool has_wakeups = totals->wakeups > totals->new_wakeups;
    if (facts->some_cpus_missing) {
        char *cpus =
            cpu_list_text(facts->recorded_cpus.words, COUNT_OF(facts->recorded_cpus.words));
        say_and_free(
            listener,
            xformat("only some CPUs were recorded (%s), so wakeups from the others are missing: "
                    "%" PRIu64 " waits have no known start and are left out",
                    cpus, totals->unstarted_waits));
        free(cpus);
    }
    if (facts->some_tasks_missing)
        listener->say(listener->self, "only chosen tasks were recorded, not whole CPUs, so most "
                                      "wakeups and switch-ins are missing");
    if (!totals->wakings && !has_wakeups && totals->switches)
        listener->say(listener->self, "the trace has no wakeups (sched_waking or sched_wakeup), so "
                                      "only waits after a preemption are measured");
    else if (engine_counts_from_wakeup(engine) && !has_wakeups && totals->switches)
        listener->say(listener->self, "the trace has no sched_wakeup, so waits start at "
                                      "sched_waking in spite of --from wakeup");
}

static void note_losses(const struct engine *engine, const struct listener *listener)
{
    const struct engine_totals *totals = engine_totals(engine);
    uint64_t lost = totals->lost_events + engine_facts(engine)->unplaced_lost_events;
    if (lost)
        say_and_free(
            listener,
            xformat("%" PRIu64 " events were lost, so counts and totals are too low", lost));
    else if (totals->gaps)
        listener->say(listener->self, "events were lost (the trace does not say how many), so "
                                      "counts and totals are too low");
    if (totals->dropped_waits)
        say_and_free(listener,
                     xformat("dropped %" PRIu64 " of %" PRIu64
                             " waits, which missing or contradictory events could have corrupted",
                             totals->dropped_waits, totals->waits + totals->dropped_waits));
}

static void note_selection(const struct engine *engine, const struct listener *listener)
{
    const struct engine_totals *totals = engine_totals(engine);
    if (engine_selection(engine)->pids.count && totals->waits_without_pid)
        say_and_free(listener, xformat("%" PRIu64 " waits belong to threads whose process the "
                                                  "trace does not give, so --pid leaves them out",
                                       totals->waits_without_pid));
    if (totals->waits && !totals->picked_waits && !totals->open_waits)
        listener->say(listener->self, "the filter matched no wait");
}

void trust_notes(const struct engine *engine, void (*say)(void *self, const char *sentence),
                 void *self)
{
    const struct listener listener = {say, self};
    const struct trace_facts *facts = engine_facts(engine);
    for (size_t i = 0; i < facts->notes.count; i++)
        say(self, facts->notes.items[i]);
    if (!engine_totals(engine)->switches)
        say(self, "no scheduler events: the trace has no usable sched_switch");
    note_coverage(engine, &listener);
    note_losses(engine, &listener);
    note_selection(engine, &listener);
}
