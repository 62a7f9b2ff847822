#include <unistd.h>

#include "base/stop.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/top/screen.h"
#include "cli/top/terminal.h"

#define SHORTEST_INTERVAL_NS NS_PER_MS
/* A trace is played at one interval in this long, or in its own length if that is less. */
#define LONGEST_FRAME_NS NS_PER_S
#define SHORTEST_FRAME_NS (250 * NS_PER_MS)
#define KEYS_READ_EVERY_NS (20 * NS_PER_MS)
/* A signal that comes just before a wait for a key is noticed after this long. */
#define LONGEST_KEY_WAIT_MS 250
#define BATCH_WIDTH 100
#define BATCH_ROWS 20
#define BATCH_CPU_LINES 8

struct top_settings {
    int unit, order;
    int64_t interval_ns, count;
    bool batch;
};

struct top_run {
    struct request *request;
    struct top_screen screen;
    struct rows *rows;
    bool batch;
    int64_t frame_ns, intervals_left, shown_until_ns;
};

static bool is_over(const struct top_run *run)
{
    /* A pipe or a live source ends by itself once a stop is requested, with all that it holds. */
    return run->screen.wants_quit || !run->intervals_left || (stop_requested() && !run->batch);
}

static void print_interval(struct top_run *run)
{
    struct top_screen *screen = &run->screen;
    struct top_table table = top_view_table(screen->view, screen->unit, screen->order, "");
    if (run->rows) {
        top_rows_add(run->rows, screen->view, &table);
        return;
    }
    struct out *out = run->request->out;
    struct top_style style = {BATCH_WIDTH, false};
    render_top_title(out, &table, &screen->clock, screen->live ? "live" : "trace");
    out_char(out, '\n');
    render_top_cpus(out, &table, style, BATCH_CPU_LINES);
    render_top_heading(out, &table, style);
    for (size_t i = 0; i < MIN(table.row_count, BATCH_ROWS); i++) {
        out_char(out, '\n');
        render_top_row(out, screen->view, &table, i, style);
    }
    out_text(out, "\n\n");
}

static void take_keys(struct top_run *run, int timeout_ms)
{
    int key = terminal_key(timeout_ms);
    if (key == KEY_NOTHING)
        return;
    top_screen_press(&run->screen, key);
    top_screen_draw(&run->screen);
}

/* A trace waits here, in the middle of the engine's step, until it is time for the next interval.
 */
static void hold_frame(struct top_run *run)
{
    struct top_screen *screen = &run->screen;
    int64_t due_ns = monotonic_now_ns() + run->frame_ns;
    top_screen_draw(screen);
    screen->wants_step = false;
    while (!is_over(run)) {
        int64_t left_ms = (due_ns - monotonic_now_ns()) / NS_PER_MS;
        bool held = screen->ended || screen->paused || screen->page || screen->editing_filter;
        if (!screen->ended && (screen->wants_step || screen->wants_end || (!held && left_ms <= 0)))
            break;
        take_keys(run, held ? LONGEST_KEY_WAIT_MS : (int)MIN(left_ms, LONGEST_KEY_WAIT_MS));
    }
}

static void on_tick(void *self, int64_t time_ns)
{
    struct top_run *run = self;
    struct top_screen *screen = &run->screen;
    /* While a live screen is paused its rows stay as they are, and the interval grows. */
    if (is_over(run) || (screen->live && screen->paused))
        return;
    top_view_end_interval(screen->view, time_ns);
    run->shown_until_ns = time_ns;
    if (run->batch)
        print_interval(run);
    else if (screen->live)
        top_screen_draw(screen);
    else if (!screen->wants_end)
        hold_frame(run);
    run->intervals_left--;
}

static bool run_session(struct top_run *run, struct session *session, struct error *error)
{
    ssize_t count = 1;
    for (int64_t keys_due_ns = 0; count > 0 && !is_over(run);) {
        count = session_step(session, error);
        if (!run->batch && monotonic_now_ns() >= keys_due_ns) {
            take_keys(run, 0);
            keys_due_ns = monotonic_now_ns() + KEYS_READ_EVERY_NS;
        }
    }
    if (count < 0 || !session_finish(session, error))
        return false;
    struct top_screen *screen = &run->screen;
    int64_t end_ns = engine_covered(screen->engine).end_ns;
    screen->ended = true;
    screen->wants_end = false;
    if (end_ns > run->shown_until_ns)
        on_tick(run, end_ns);
    else if (!run->batch && !screen->live)
        hold_frame(run);
    return true;
}

static void note_missing_units(const struct request *request, enum top_unit unit,
                               const struct engine_totals *totals)
{
    if (unit == TOP_PROCESSES && !totals->has_pids)
        note(request, "this trace has no process ids, so each thread has a row of its own");
    if (unit == TOP_CGROUPS && !totals->has_cgroups)
        note(request, "this trace has no cgroups, so all threads share one row: `schedwhy record` "
                      "keeps them");
}

static bool run_top(struct request *request, void *data, struct error *error)
{
    const struct top_settings *settings = data;
    if (settings->interval_ns < SHORTEST_INTERVAL_NS)
        return fail_usage(error, "the interval must be at least 1ms");
    bool batch = settings->batch || request->format != FORMAT_TEXT || !isatty(STDOUT_FILENO);
    struct session *session = session_open(
        request,
        &(struct session_options){
            .file_wants = WANT_IRQS, .causes = true, .quiet = !batch, .shows_open_waits = true},
        error);
    if (!session)
        return false;
    struct engine *engine = session_engine(session);
    struct top_run run = {
        .request = request,
        .screen = {.view = top_view_new(engine),
                   .engine = engine,
                   .clock = session_clock(session),
                   .unit = (enum top_unit)settings->unit,
                   .order = (enum top_order)settings->order,
                   .live = session_is_live(session)},
        .rows = request->format == FORMAT_TEXT
                    ? NULL
                    : top_rows_open(request->out, (enum output_format)request->format),
        .batch = batch,
        .frame_ns = MIN(MAX(settings->interval_ns, SHORTEST_FRAME_NS), LONGEST_FRAME_NS),
        .intervals_left = settings->count ? settings->count : INT64_MAX,
        .shown_until_ns = TIME_UNKNOWN,
    };
    engine_observe(engine, &(struct observer){
                               .self = &run, .tick = on_tick, .period_ns = settings->interval_ns});
    if (!batch)
        stop_on_signals();
    bool ok = batch || terminal_open(error);
    if (ok && !batch)
        top_screen_draw(&run.screen);
    ok = ok && run_session(&run, session, error);
    terminal_close();
    if (ok)
        note_missing_units(request, run.screen.unit, engine_totals(engine));
    rows_close(run.rows);
    top_screen_free(&run.screen);
    top_view_free(run.screen.view);
    session_close(session);
    return ok;
}

#define SETTING(member) offsetof(struct top_settings, member)

const struct command top_command = {
    .name = "top",
    .summary = "who is waiting now, on a screen that updates",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Lists threads, processes or cgroups by the time that they have waited for a CPU, with "
        "their p99, their longest wait, their recent history and the main cause, under a strip for "
        "each CPU. Enter explains the selected row's worst wait, and ? lists the keys.\n\n"
        "A trace is played one interval at a time. Without a terminal, each interval is printed "
        "instead.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy top", "Watch this machine. A high TOTAL with a low MAX is a busy "
                                  "thread; a high MAX is a stall."},
            {"schedwhy top -d 100ms --by cgroup incident.swy",
             "Step through a recording: Space pauses and n goes on by one interval."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"by", 0, OPTION_CHOICE, SETTING(unit), "thread|process|cgroup",
             "what a row stands for", NULL},
            {"sort", 's', OPTION_CHOICE, SETTING(order), "total|now|p99|max",
             "the column to sort by", NULL},
            {"interval", 'd', OPTION_DURATION, SETTING(interval_ns), "TIME",
             "between updates (default: 1s)", NULL},
            {"count", 'n', OPTION_COUNT, SETTING(count), "N", "stop after N intervals", NULL},
            {"batch", 'b', OPTION_FLAG, SETTING(batch), NULL,
             "print each interval, and take no keys", NULL},
            {0},
        },
    .groups = TAKES_USUAL,
    .defaults = &(const struct top_settings){.interval_ns = NS_PER_S},
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
