#include "render/timehist.h"
#include "cli/commands.h"
#include "cli/session.h"

struct settings {
    struct timehist_options view;
    struct timehist_layout layout;
    bool summary_only, with_summary, call_graph, no_call_graph, force;
    int64_t max_stack;
};

/* "-1,0,120-129" */
static bool parse_priorities(void *field, const char *list, struct error *error)
{
    struct prio_filter *filter = field;
    filter->given = true;
    for (const char *at = list;; at++) {
        char *end;
        long low = strtol(at, &end, 10);
        long high = low;
        if (end != at && *end == '-')
            high = strtol(at = end + 1, &end, 10);
        if (end == at || (*end && *end != ',') || low < PRIO_DEADLINE || high < low ||
            high > PRIO_LAST)
            return fail_usage(error,
                              "--prio takes a list such as 0,120-129, from %d to %d: not '%s'",
                              PRIO_DEADLINE, PRIO_LAST, list);
        for (long prio = low; prio <= high; prio++)
            filter->wanted[prio - PRIO_DEADLINE] = true;
        if (!*(at = end))
            return true;
    }
}

#define AT(member) offsetof(struct settings, member)
#define FLAG(name, letter, member, help)                                                           \
    {                                                                                              \
        name, letter, OPTION_FLAG, AT(member), NULL, help, NULL                                    \
    }

static const struct option_spec options[] = {
    FLAG("summary", 's', summary_only,
         "show only the summary: run time by thread, idle time by CPU"),
    FLAG("with-summary", 'S', with_summary, "show the rows, then the summary"),
    FLAG("wakeups", 'w', view.wakeups, "add a row for each wakeup"),
    FLAG("migrations", 'M', view.migrations, "add a row for each migration"),
    FLAG("next", 'n', layout.next, "show the task that ran next"),
    FLAG("cpu-visual", 'V', layout.cpu_visual, "mark each row's CPU in a strip"),
    FLAG("idle-hist", 'I', view.idle_only,
         "only switches to and from idle; the summary charges idle time to what began it"),
    {.name = "idle", .kind = OPTION_SYNONYM, .value_name = "idle-hist"},
    FLAG("pre-migrations", 'P', layout.pre_migration,
         "show how much of the delay came before the last migration"),
    FLAG("state", 0, layout.state,
         "show the state at switch-out; the summary splits time off the CPU by state"),
    FLAG("show-prio", 0, layout.priority, "show the kernel's priority"),
    {"prio", 0, OPTION_PARSED, AT(view.priorities), "LIST",
     "only these priorities, such as 0,120-129", parse_priorities},
    FLAG("call-graph", 'g', call_graph, "show callchains: the default for a file that has them"),
    FLAG("no-call-graph", 0, no_call_graph, "leave callchains out"),
    {"max-stack", 0, OPTION_COUNT, AT(max_stack), "N", "depth of callchains (default 5)", NULL},
    FLAG("force", 'f', force, "accepted for perf's sake: a file's owner is never checked"),
    {.name = "pid", .letter = 'p', .kind = OPTION_COMMON},
    {.name = "tid", .letter = 't', .kind = OPTION_COMMON},
    {.name = "cpu", .letter = 'C', .kind = OPTION_COMMON},
    {.name = "vmlinux", .letter = 'k', .kind = OPTION_COMMON},
    {0},
};

static bool check_settings(const struct request *request, const struct settings *settings,
                           struct error *error)
{
    if (settings->summary_only && (settings->view.wakeups || settings->view.migrations))
        return fail_usage(error, "-s prints no rows, so -w and -M add none: use -S for both");
    if (settings->with_summary && !settings->summary_only && request->format == FORMAT_CSV)
        return fail_usage(error, "a CSV file holds one table: ask for the rows, or for -s");
    return true;
}

/* The run-time summary has no use for stacks, and taking them live is costly. */
static struct session_options plan_stacks(struct settings *settings)
{
    if (settings->no_call_graph || !settings->max_stack ||
        (settings->summary_only && !settings->view.idle_only))
        return (struct session_options){0};
    settings->view.max_stack = (size_t)MIN(settings->max_stack, STACK_DEPTH_LIMIT);
    bool asked = settings->call_graph || settings->view.idle_only;
    return (struct session_options){.wants = asked ? WANT_STACKS : 0, .file_wants = WANT_STACKS};
}

static bool write_summary(const struct request *request, const struct settings *settings,
                          struct run_summary *summary, struct error *error)
{
    if (request->format == FORMAT_TEXT)
        write_summary_text(request->out, summary, settings->layout.state);
    else
        write_summary_rows(request->out, (enum output_format)request->format, summary);
    const struct error *failure = run_summary_error(summary);
    return !failure || fail(error, "%s", failure->message);
}

static void note_missing_stacks(const struct request *request, const struct settings *settings,
                                const struct engine *engine)
{
    const struct frame *frames;
    bool expected = settings->call_graph || (settings->view.idle_only && settings->view.summary);
    if (expected && settings->view.max_stack &&
        !stacks_get(engine_facts(engine)->stacks, 1, &frames))
        note(request, "the trace has no callchains: record it with -g");
}

struct prio_watch {
    const struct prio_filter *filter;
    bool matched;
};

static void watch_priority(void *self, const struct slice *slice)
{
    struct prio_watch *watch = self;
    int prio = slice->thread->id.prio;
    watch->matched |= slice->thread->selected && prio >= PRIO_DEADLINE && prio <= PRIO_LAST &&
                      watch->filter->wanted[prio - PRIO_DEADLINE];
}

static bool run(struct request *request, void *data, struct error *error)
{
    struct settings *settings = data;
    if (!check_settings(request, settings, error))
        return false;
    settings->view.summary = settings->summary_only || settings->with_summary;
    struct session_options needs = plan_stacks(settings);
    struct session *session = session_open(request, &needs, error);
    if (!session)
        return false;

    struct engine *engine = session_engine(session);
    struct timehist_text *text = NULL;
    struct rows *rows = NULL;
    struct timehist_sink sink = {0};
    if (!settings->summary_only && request->format == FORMAT_TEXT) {
        text = timehist_text_new(request->out, engine, &settings->layout);
        sink = timehist_text_sink(text);
    } else if (!settings->summary_only) {
        rows = timehist_rows_open(request->out, (enum output_format)request->format);
        sink = timehist_rows_sink(rows);
    }
    struct timehist *timehist = timehist_new(engine, &settings->view, sink.run ? &sink : NULL);
    struct prio_watch watch = {&settings->view.priorities, !settings->view.priorities.given};
    if (!watch.matched)
        engine_observe(engine, &(struct observer){.self = &watch, .slice_end = watch_priority});

    bool done = session_run(session, error) &&
                (watch.matched ||
                 fail(error, "the filter matched nothing: no such thread ran at that priority, "
                             "which is the kernel's (120 + nice; 99 - a real-time priority)"));
    if (rows)
        rows_close(rows);
    if (done && settings->view.summary)
        done = write_summary(request, settings, timehist_summary(timehist), error);
    if (done)
        note_missing_stacks(request, settings, engine);
    session_close(session);
    timehist_free(timehist);
    timehist_text_free(text);
    return done;
}

const struct command timehist_command = {
    .name = "timehist",
    .summary = "history of every switch, run-time summary, idle time by callchain",
    .description =
        "Prints a row each time a thread leaves a CPU, in the layout of `perf sched timehist`. "
        "'wait time' is how long it had been off the CPU, 'sch delay' is the part of that which it "
        "spent runnable, and 'run time' is how long it then ran.\n\n"
        "Live, callchains are taken only with -g or --idle-hist.",
    .examples =
        (const struct example[]){
            {"schedwhy timehist -wn --state -i perf.data", "every switch and wakeup"},
            {"sudo schedwhy timehist -s --duration 5s", "who ran for how long"},
            {"schedwhy timehist --idle-hist --summary -i perf.data", "what left the CPUs idle"},
            {0},
        },
    .options = options,
    .groups = TAKES_USUAL | TAKES_SYMBOLS,
    .looks_for_perf_data = true,
    .defaults = &(const struct settings){.max_stack = 5},
    .settings_size = sizeof(struct settings),
    .run = run,
};
