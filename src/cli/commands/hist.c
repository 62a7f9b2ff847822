#include "render/hist.h"
#include "cli/commands.h"
#include "cli/counting.h"
#include "cli/session.h"

/* An interval that ends this near to the end of --duration is the last. */
#define SAME_END_NS (20 * NS_PER_MS)
#define SHORTEST_INTERVAL_NS NS_PER_MS

struct hist_settings {
    bool timestamps, milliseconds, by_process, by_thread, by_namespace, bcc_exact;
    int style;
};

struct hist_run {
    struct request *request;
    struct hist_layout layout;
    struct hist_view *view;
    struct hist_writer *writer;
    struct engine *engine;
    int64_t interval_ns; /* 0 for one histogram at the end */
    int64_t intervals_left;
    int64_t interval_start_ns;
    bool saw_waits;
};

static void end_interval(void *self, int64_t end_ns)
{
    struct hist_run *run = self;
    if (run->interval_start_ns == TIME_UNKNOWN)
        run->interval_start_ns = engine_covered(run->engine).start_ns;
    if (run->intervals_left > 0) {
        struct hist_interval interval =
            hist_view_interval(run->view, run->interval_start_ns, end_ns);
        hist_writer_add(run->writer, &interval);
        run->intervals_left--;
    }
    hist_view_reset(run->view);
    run->interval_start_ns = end_ns;
}

static void announce(const struct hist_run *run)
{
    if (run->layout.format == FORMAT_TEXT && run->layout.style == HIST_STYLE_RUNQLAT)
        out_text(run->request->out, "Tracing run queue latency... Hit Ctrl-C to end.\n");
    else
        note_live_start(run->request);
    out_flush(run->request->out);
}

static void on_part(void *self, uint32_t group, const char *name, const struct histogram *part)
{
    struct hist_run *run = self;
    run->saw_waits |= part->count > 0;
    hist_view_add_part(run->view, group, name, part);
}

static bool count_intervals(struct hist_run *run, struct count_probe *probe, struct error *error)
{
    const struct count_sink sink = {.self = run, .histogram = on_part};
    int64_t duration_ns = run->request->span.duration_ns;
    int64_t due_ns = run->interval_start_ns = monotonic_now_ns();
    int64_t last_due_ns =
        duration_ns == TIME_UNKNOWN ? TIME_MAX : due_ns + duration_ns - SAME_END_NS;
    enum count_progress progress = COUNT_RUNNING;
    while (progress == COUNT_RUNNING && run->intervals_left && out_flush(run->request->out)) {
        /* After a pause, such as Ctrl-Z, the intervals that were missed become one. */
        do
            due_ns = run->interval_ns ? add_ns(due_ns, run->interval_ns) : TIME_MAX;
        while (due_ns <= run->interval_start_ns);
        if (due_ns >= last_due_ns)
            due_ns = TIME_MAX;
        while (progress == COUNT_RUNNING && monotonic_now_ns() < due_ns)
            progress = count_poll(probe, due_ns, &sink, error);
        int64_t end_ns = monotonic_now_ns();
        if (progress == COUNT_FAILED || !count_collect(probe, &sink, error))
            return false;
        end_interval(run, end_ns);
    }
    return true;
}

static bool run_in_kernel(struct hist_run *run, struct error *error)
{
    struct count_probe *probe = counting_open(
        run->request,
        (struct count_options){.slower_than_ns = TIME_UNKNOWN, .grouping = run->layout.grouping},
        error);
    if (!probe)
        return false;
    run->layout.clock = counting_clock();
    run->writer = hist_writer_new(run->request->out, &run->layout);
    announce(run);
    bool ok = count_intervals(run, probe, error);
    hist_writer_free(run->writer);
    counting_close(run->request, probe);
    if (ok && !run->saw_waits && selection_filters_threads(&run->request->selection))
        note(run->request, "the filter matched no wait");
    return ok;
}

static void on_wait(void *self, const struct wait *wait)
{
    struct hist_run *run = self;
    hist_view_add_wait(run->view, run->engine, wait);
    run->saw_waits = true;
}

static bool can_group(const struct hist_run *run, struct error *error)
{
    const struct engine_totals *totals = engine_totals(run->engine);
    if (run->layout.grouping == GROUP_PROCESS && !totals->has_pids)
        return fail(error, "this trace has no process ids, so -P cannot be answered: use -L");
    if (run->layout.grouping == GROUP_PID_NAMESPACE && !totals->has_pid_namespaces)
        return fail(error, "this trace has no pid namespaces, so --pidnss cannot be answered: "
                           "`schedwhy record` keeps them");
    return true;
}

static bool run_through_engine(struct hist_run *run, struct error *error)
{
    struct session *session = session_open(
        run->request,
        &(struct session_options){.needs_pids = run->layout.grouping == GROUP_PROCESS}, error);
    if (!session)
        return false;
    run->engine = session_engine(session);
    run->layout.clock = session_clock(session);
    run->writer = hist_writer_new(run->request->out, &run->layout);
    engine_observe(run->engine, &(struct observer){.self = run,
                                                   .wait = on_wait,
                                                   .tick = end_interval,
                                                   .period_ns = run->interval_ns});
    ssize_t count = 1;
    while (count > 0 && run->intervals_left)
        count = session_step(session, error);
    bool ok = count >= 0 && session_finish(session, error) && can_group(run, error);
    int64_t end_ns = engine_covered(run->engine).end_ns;
    if (ok && (end_ns > run->interval_start_ns || hist_view_has_waits(run->view)))
        end_interval(run, end_ns);
    hist_writer_free(run->writer);
    session_close(session);
    return ok;
}

static bool read_operands(struct hist_run *run, struct error *error)
{
    const char *interval = run->request->numbers[0], *count = run->request->numbers[1];
    if (interval && (!parse_duration(interval, NS_PER_S, &run->interval_ns) ||
                     run->interval_ns < SHORTEST_INTERVAL_NS))
        return fail_usage(error, "the interval must be at least 1ms, not '%s'", interval);
    if (count && (!parse_count(count, INT64_MAX, &run->intervals_left) || !run->intervals_left))
        return fail_usage(error, "the count must be a whole number above zero, not '%s'", count);
    return true;
}

static bool run_hist(struct request *request, void *data, struct error *error)
{
    const struct hist_settings *settings = data;
    enum wait_grouping grouping = settings->by_thread      ? GROUP_THREAD
                                  : settings->by_process   ? GROUP_PROCESS
                                  : settings->by_namespace ? GROUP_PID_NAMESPACE
                                                           : GROUP_NONE;
    struct hist_run run = {
        .request = request,
        .layout = {.format = (enum output_format)request->format,
                   .style = (enum hist_style)settings->style,
                   .grouping = grouping,
                   .milliseconds = settings->milliseconds,
                   .timestamps = settings->timestamps,
                   .bcc_exact = settings->bcc_exact},
        .interval_ns = settings->style == HIST_STYLE_BTRACE ? NS_PER_S : 0,
        .intervals_left = INT64_MAX,
        .interval_start_ns = TIME_UNKNOWN,
    };
    if (settings->milliseconds && settings->style == HIST_STYLE_BTRACE)
        return fail_usage(error, "--style btrace is always in microseconds, so it takes no -m");
    if (!read_operands(&run, error))
        return false;
    request->from_wakeup |= settings->bcc_exact;
    run.view = hist_view_new(grouping);
    bool ok =
        can_count_in_kernel(request) ? run_in_kernel(&run, error) : run_through_engine(&run, error);
    hist_view_free(run.view);
    return ok;
}

#define SETTING(member) offsetof(struct hist_settings, member)

static const struct option_spec options[] = {
    {"timestamp", 'T', OPTION_FLAG, SETTING(timestamps), NULL,
     "print the time above each histogram", NULL},
    {"milliseconds", 'm', OPTION_FLAG, SETTING(milliseconds), NULL, "buckets of milliseconds",
     NULL},
    {"pids", 'P', OPTION_FLAG, SETTING(by_process), NULL, "a histogram for each process", NULL},
    {"tids", 'L', OPTION_FLAG, SETTING(by_thread), NULL, "a histogram for each thread", NULL},
    {"pidnss", 0, OPTION_FLAG, SETTING(by_namespace), NULL, "a histogram for each pid namespace",
     NULL},
    {.name = "pid", .letter = 'p', .kind = OPTION_COMMON},
    {.name = "cgroup", .letter = 'c', .kind = OPTION_COMMON},
    {"style", 0, OPTION_CHOICE, SETTING(style), "runqlat|btrace",
     "btrace is OpenBSD's runqlat.bt: a histogram and the maximum each second", NULL},
    {0},
};

const struct command hist_command = {
    .name = "hist",
    .summary = "histogram of waits, with the maximum and percentiles",
    .operands = "[INTERVAL [COUNT]] [TRACE | -- PROGRAM ARGS...]",
    .description = "Counts every wait for a CPU in a histogram, and prints it at the end, or every "
                   "INTERVAL seconds up to COUNT times. Percentiles are within 3% and the maximum "
                   "is exact.\n\n"
                   "Live, the counting is done in the kernel, so it cannot fall behind.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy hist -mT 1 10",
             "Ten histograms in milliseconds, one a second. A second hump far to the right of the "
             "first is a queue that forms now and then."},
            {"sudo schedwhy hist -c /system.slice/redis.service",
             "One service's waits, until Ctrl-C."},
            {"schedwhy hist -L perf.data", "A histogram for each thread in a trace."},
            {0},
        },
    .options = options,
    .groups = TAKES_USUAL,
    .most_numbers = 2,
    .settings_size = sizeof(struct hist_settings),
    .run = run_hist,
};

const struct command runqlat_command = {
    .name = "runqlat",
    .summary = "histogram of run queue latency, as bcc prints it",
    .operands = "[INTERVAL [COUNT]]",
    .description = "This is `schedwhy hist --from wakeup` with bcc's exact output.",
    .examples =
        (const struct example[]){
            {"sudo runqlat -mT 1", "A histogram in milliseconds every second."}, {0}},
    .options = options,
    .groups = TAKES_USUAL,
    .most_numbers = 2,
    .defaults = &(const struct hist_settings){.bcc_exact = true},
    .settings_size = sizeof(struct hist_settings),
    .run = run_hist,
};
