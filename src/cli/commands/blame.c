#include "render/blame.h"
#include "cli/commands.h"
#include "cli/judging.h"

struct blame_settings {
    int unit;
    int64_t slow_ns, most_rows;
};

static bool can_group(const struct engine *engine, enum blame_unit unit, struct error *error)
{
    if (unit == BLAME_PROCESSES && !engine_totals(engine)->has_pids)
        return fail(error, "this trace has no process ids, so --by process cannot be answered");
    if (unit == BLAME_CGROUPS && !engine_totals(engine)->has_cgroups)
        return fail(error, "this trace has no cgroups, so --by cgroup cannot be answered: "
                           "`schedwhy record` keeps them");
    return true;
}

static bool run_blame(struct request *request, void *data, struct error *error)
{
    const struct blame_settings *settings = data;
    enum blame_unit unit = (enum blame_unit)settings->unit;
    struct session *session =
        session_open(request,
                     &(struct session_options){
                         .file_wants = WANT_IRQS, .causes = true, .shows_open_waits = true},
                     error);
    if (!session)
        return false;
    struct blame_view *view = blame_view_new(session_engine(session), unit, settings->slow_ns);
    bool ok = session_run(session, error) && can_group(session_engine(session), unit, error);
    if (ok) {
        char *source = quoted_source(request);
        size_t most_rows = settings->most_rows ? (size_t)settings->most_rows : SIZE_MAX;
        render_blame(request->out, blame_view_result(view),
                     &(struct blame_layout){(enum output_format)request->format, most_rows, source,
                                            &request->selection, span_has_command(&request->span)});
        free(source);
    }
    session_close(session);
    blame_view_free(view);
    return ok;
}

#define SETTING(member) offsetof(struct blame_settings, member)

const struct command blame_command = {
    .name = "blame",
    .summary = "culprits, ranked by the delay that they caused",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description = "Charges every nanosecond that the selected threads waited to whatever held "
                   "their CPU, and ranks the "
                   "culprits. Throttling, interrupts, an idle CPU and what is unknown have rows "
                   "too, so the shares add up to 100%.\n\n"
                   "Filters choose the victims, never the culprits.",
    .examples =
        (const struct example[]){
            {"schedwhy blame --tid 977 perf.data",
             "Who delayed one thread. A culprit with a large share and little CPU use of its own "
             "runs at the wrong moments."},
            {"sudo schedwhy blame --by cgroup --cgroup /web --duration 10s",
             "Which containers and units delay the threads in /web."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"by", 0, OPTION_CHOICE, SETTING(unit), "thread|process|cgroup",
             "what counts as one culprit", NULL},
            {"count", 'n', OPTION_COUNT, SETTING(most_rows), "N",
             "rows in the text table (default: 12; 0 for all)", NULL},
            SLOW_OPTION(SETTING(slow_ns)),
            {0},
        },
    .groups = TAKES_USUAL,
    .defaults = &(const struct blame_settings){.slow_ns = TIME_UNKNOWN, .most_rows = 12},
    .settings_size = sizeof(struct blame_settings),
    .run = run_blame,
};
