/* `waits`, and `slower`, which is the same list above a threshold. */

#include "render/waits.h"
#include "cli/commands.h"
#include "cli/counting.h"
#include "cli/session.h"

#define DEFAULT_THRESHOLD_NS (10 * NS_PER_MS)

struct list_settings {
    bool previous, open, bcc_exact;
    const char *comm_prefix;
};

struct list_run {
    struct wait_writer *writer;
    int64_t longer_than_ns;
    bool listed_any;
};

static void on_wait(void *self, const struct wait *wait)
{
    struct list_run *run = self;
    if (wait->delay_ns <= run->longer_than_ns)
        return;
    wait_writer_add(run->writer, wait);
    run->listed_any = true;
}

static bool list_through_engine(struct request *request, bool with_open, enum wait_layout layout,
                                int64_t longer_than_ns, struct error *error)
{
    struct session *session =
        session_open(request, &(struct session_options){.shows_open_waits = with_open}, error);
    if (!session)
        return false;
    struct list_run run = {
        .writer = wait_writer_new(request->out, (enum output_format)request->format, layout,
                                  session_clock(session)),
        .longer_than_ns = longer_than_ns,
    };
    engine_observe(
        session_engine(session),
        &(struct observer){.self = &run, .wait = on_wait, .open_wait = with_open ? on_wait : NULL});
    bool ok = session_run(session, error);
    if (ok)
        wait_writer_begin(run.writer);
    wait_writer_free(run.writer);
    session_close(session);
    return ok;
}

static bool list_in_kernel(struct request *request, enum wait_layout layout, int64_t longer_than_ns,
                           struct error *error)
{
    longer_than_ns = MAX(longer_than_ns, 0);
    struct count_probe *probe = counting_open(request,
                                              (struct count_options){
                                                  .slower_than_ns = longer_than_ns,
                                                  .wants_waker = request->format != FORMAT_TEXT,
                                              },
                                              error);
    if (!probe)
        return false;
    struct list_run run = {
        .writer = wait_writer_new(request->out, (enum output_format)request->format, layout,
                                  counting_clock()),
        .longer_than_ns = longer_than_ns,
    };
    if (request->format == FORMAT_TEXT)
        out_printf(request->out, "Tracing run queue latency higher than %lld us\n",
                   (long long)(longer_than_ns / NS_PER_US));
    else
        note_live_start(request);
    wait_writer_begin(run.writer);
    enum count_progress progress = COUNT_RUNNING;
    while (progress == COUNT_RUNNING && out_flush(request->out))
        progress =
            count_poll(probe, TIME_MAX, &(struct count_sink){.self = &run, .wait = on_wait}, error);
    wait_writer_free(run.writer);
    counting_close(request, probe);
    if (progress != COUNT_FAILED && !run.listed_any &&
        selection_filters_threads(&request->selection))
        note(request, "the filter matched no wait over %s", duration_words(longer_than_ns).text);
    return progress != COUNT_FAILED;
}

static char *prefix_pattern(const char *prefix)
{
    struct out *pattern = out_to_memory();
    for (; *prefix; prefix++) {
        if (strchr("*?[\\", *prefix))
            out_char(pattern, '\\');
        out_char(pattern, *prefix);
    }
    out_char(pattern, '*');
    return out_take_text(pattern);
}

static bool run_slower(struct request *request, void *data, struct error *error)
{
    const struct list_settings *settings = data;
    int64_t longer_than_ns = DEFAULT_THRESHOLD_NS;
    if (request->numbers[0] && !parse_duration(request->numbers[0], NS_PER_US, &longer_than_ns))
        return fail_usage(error, "the threshold '%s' is too large", request->numbers[0]);
    if (longer_than_ns == 0)
        longer_than_ns = -1;
    else if (settings->bcc_exact) /* bcc compares whole microseconds */
        longer_than_ns += NS_PER_US - 1;
    request->from_wakeup |= settings->bcc_exact;
    char *pattern = settings->comm_prefix ? prefix_pattern(settings->comm_prefix) : NULL;
    if (pattern)
        *ARRAY_PUSH(request->selection.comms) = pattern;
    enum wait_layout layout =
        settings->previous ? WAIT_LAYOUT_RUNQSLOWER_PREVIOUS : WAIT_LAYOUT_RUNQSLOWER;
    bool ok = can_count_in_kernel(request) && !settings->open
                  ? list_in_kernel(request, layout, longer_than_ns, error)
                  : list_through_engine(request, settings->open, layout, longer_than_ns, error);
    free(pattern);
    return ok;
}

static bool run_waits(struct request *request, void *data, struct error *error)
{
    const struct list_settings *settings = data;
    return list_through_engine(request, settings->open, WAIT_LAYOUT_FULL, -1, error);
}

#define SETTING(member) offsetof(struct list_settings, member)
#define OPEN_HELP "add the waits still open at the end, with their length so far"
#define PREVIOUS_HELP "add the task that ran just before"

const struct command waits_command = {
    .name = "waits",
    .summary = "every wait, with its waker and the task before it",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description = "Lists every wait for a CPU in the order in which they ended. KIND tells how it "
                   "began: the thread was preempted, woken, or new.",
    .examples =
        (const struct example[]){
            {"schedwhy waits --comm 'api*' trace.dat",
             "Each wait of the threads whose names start with api."},
            {"schedwhy waits --open --format json perf.data",
             "Every wait as JSON Lines. A null end_ns marks a thread that never got its turn."},
            {0},
        },
    .options =
        (const struct option_spec[]){{"open", 0, OPTION_FLAG, SETTING(open), NULL, OPEN_HELP, NULL},
                                     {0}},
    .groups = TAKES_USUAL,
    .settings_size = sizeof(struct list_settings),
    .run = run_waits,
};

const struct command slower_command = {
    .name = "slower",
    .summary = "each wait longer than a threshold",
    .operands = "[MIN_US] [TRACE | -- PROGRAM ARGS...]",
    .description =
        "Prints each wait longer than MIN_US microseconds (10000 unless given; 5ms works too). "
        "TIME is when the wait ended.\n\n"
        "The previous task is only the last to run. `schedwhy explain` finds who held the CPU.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy slower -P",
             "Each wait over 10 ms as it ends, with the task that ran just before."},
            {"schedwhy slower -t 4121 1000 perf.data", "One thread's waits over 1 ms in a trace."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"previous", 'P', OPTION_FLAG, SETTING(previous), NULL, PREVIOUS_HELP, NULL},
            {.name = "pid", .letter = 'p', .kind = OPTION_COMMON},
            {.name = "tid", .letter = 't', .kind = OPTION_COMMON},
            {.name = "comm", .letter = 'c', .kind = OPTION_COMMON},
            {"open", 0, OPTION_FLAG, SETTING(open), NULL, OPEN_HELP, NULL},
            {0}},
    .groups = TAKES_USUAL,
    .most_numbers = 1,
    .settings_size = sizeof(struct list_settings),
    .run = run_slower,
};

const struct command runqslower_command = {
    .name = "runqslower",
    .summary = "each long run queue wait, as bcc prints it",
    .operands = "[MIN_US]",
    .description = "This is `schedwhy slower --from wakeup` with bcc's flags and exact output.",
    .examples =
        (const struct example[]){
            {"sudo runqslower -P 1000", "Each wait over 1 ms, with the previous task."}, {0}},
    .options =
        (const struct option_spec[]){
            {"previous", 'P', OPTION_FLAG, SETTING(previous), NULL, PREVIOUS_HELP, NULL},
            {.name = "pid", .letter = 'p', .kind = OPTION_COMMON},
            {.name = "tid", .letter = 't', .kind = OPTION_COMMON},
            {"comm", 'c', OPTION_TEXT, SETTING(comm_prefix), "PREFIX",
             "only threads whose names start like this", NULL},
            {0},
        },
    .groups = TAKES_USUAL,
    .most_numbers = 1,
    .defaults = &(const struct list_settings){.bcc_exact = true},
    .settings_size = sizeof(struct list_settings),
    .run = run_slower,
};
