#include "render/info.h"
#include "cli/commands.h"
#include "cli/session.h"

static bool run_info(struct request *request, void *settings, struct error *error)
{
    (void)settings;
    struct session_options options = {.file_wants = WANT_IRQS, .accepts_no_answer = true};
    struct session *session = session_open(request, &options, error);
    if (!session)
        return false;
    struct info_view *view = info_view_new(session_engine(session));
    bool ok = session_run(session, error);
    if (ok) {
        struct trace_info info = info_view_result(view);
        render_info(request->out, (enum output_format)request->format, &info);
    }
    session_close(session);
    info_view_free(view);
    return ok;
}

const struct command info_command = {
    .name = "info",
    .summary = "what a trace holds, and how far to trust it",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Counts a trace's events and waits, and says what is missing from it. Filters "
        "narrow the counts of events and waits; losses are always those of the whole trace.",
    .examples =
        (const struct example[]){
            {"schedwhy info trace.dat", "Check a trace before relying on it. With no wakings and "
                                        "no wakeups, it shows only waits after preemption."},
            {0},
        },
    .groups = TAKES_USUAL,
    .run = run_info,
};
