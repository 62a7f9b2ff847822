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

struct notes {
    ARRAY(char *) list;
};

static void say(struct notes *notes, char *sentence)
{
    *ARRAY_PUSH(notes->list) = sentence;
}

static void note_coverage(const struct engine *engine, struct notes *notes)
{
    const struct engine_totals *totals = engine_totals(engine);
    const struct trace_facts *facts = engine_facts(engine);
    bool has_wakeups = totals->wakeups > totals->new_wakeups;
    if (facts->some_cpus_missing) {
        char *cpus =
            cpu_list_text(facts->recorded_cpus.words, COUNT_OF(facts->recorded_cpus.words));
        say(notes,
            xformat("only some CPUs were recorded (%s), so wakeups from the others are missing: "
                    "%" PRIu64 " waits have no known start and are left out",
                    cpus, totals->unstarted_waits));
        free(cpus);
    }
    if (facts->some_tasks_missing)
        say(notes, xstrdup("only chosen tasks were recorded, not whole CPUs, so most "
                           "wakeups and switch-ins are missing"));
    /* A few are usual where recording starts, one CPU after another. */
    if (totals_show_sleepers_waking(totals) && !facts->some_cpus_missing &&
        !facts->some_tasks_missing && !totals->gaps &&
        totals->unstarted_waits > totals->cpu_count + totals->waits / 100)
        say(notes, xformat("%" PRIu64 " times a sleeper ran with no wakeup in the trace, so those "
                           "waits are left out",
                           totals->unstarted_waits));
    if (!totals_show_sleepers_waking(totals) && totals->switches)
        say(notes, xstrdup("the trace has no wakeups (sched_waking or sched_wakeup), so "
                           "only waits after a preemption are measured"));
    else if (engine_counts_from_wakeup(engine) && !has_wakeups && totals->switches)
        say(notes, xstrdup("the trace has no sched_wakeup, so waits start at "
                           "sched_waking in spite of --from wakeup"));
}

static void note_losses(const struct engine *engine, struct notes *notes)
{
    const struct engine_totals *totals = engine_totals(engine);
    uint64_t lost = totals->lost_events + engine_facts(engine)->unplaced_lost_events;
    if (lost)
        say(notes, xformat("%" PRIu64 " events were lost, so counts and totals are too low", lost));
    else if (totals->gaps)
        say(notes, xstrdup("events were lost (the trace does not say how many), so "
                           "counts and totals are too low"));
    if (totals->dropped_waits)
        say(notes, xformat("dropped %" PRIu64 " of %" PRIu64
                           " waits, which missing or contradictory events could have corrupted",
                           totals->dropped_waits, totals->waits + totals->dropped_waits));
}

static void note_selection(const struct engine *engine, struct notes *notes)
{
    const struct engine_totals *totals = engine_totals(engine);
    if (engine_selection(engine)->pids.count && totals->waits_without_pid)
        say(notes, xformat("%" PRIu64 " waits belong to threads whose process the "
                           "trace does not give, so --pid leaves them out",
                           totals->waits_without_pid));
    if (totals->waits && !totals->picked_waits && !totals->open_waits)
        say(notes, xstrdup("the filter matched no wait"));
}

char **trust_notes(const struct engine *engine)
{
    struct notes notes = {{0}};
    const struct trace_facts *facts = engine_facts(engine);
    for (size_t i = 0; i < facts->notes.count; i++)
        say(&notes, xstrdup(facts->notes.items[i]));
    if (!engine_totals(engine)->switches)
        say(&notes, xstrdup("no scheduler events: the trace has no usable sched_switch"));
    note_coverage(engine, &notes);
    note_losses(engine, &notes);
    note_selection(engine, &notes);
    say(&notes, NULL);
    return notes.list.items;
}

void trust_notes_free(char **notes)
{
    for (char **sentence = notes; *sentence; sentence++)
        free(*sentence);
    free(notes);
}
