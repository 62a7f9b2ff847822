#include "render/check.h"
#include "cli/commands.h"
#include "cli/judging.h"
#include "view/trust.h"

#define DEFAULT_DURATION_NS (5 * NS_PER_S)

struct check_settings {
    int64_t slow_ns;
    bool every_thread;
    struct limits limits;
};

static void show(struct request *request, const struct check_settings *settings,
                 const struct engine *engine, const struct check_result *result)
{
    char **notes = trust_notes(engine);
    char *source = quoted_source(request);
    render_check(request->out, result,
                 &(struct check_layout){
                     .format = (enum output_format)request->format,
                     .every_thread =
                         settings->every_thread || (request->all_tasks && !request->span.command),
                     .source = source,
                     .caveats = {(const char *const *)notes, engine_totals(engine)},
                 });
    free(source);
    trust_notes_free(notes);
}

static bool run_check(struct request *request, void *data, struct error *error)
{
    const struct check_settings *settings = data;
    if (settings->limits.by_metric[METRIC_GROWTH].set)
        return fail_usage(error, "growth compares two traces: use `schedwhy diff`");
    if (!request->paths[0] && !request->span.command && request->span.duration_ns == TIME_UNKNOWN)
        request->span.duration_ns = DEFAULT_DURATION_NS;
    struct session *session =
        session_open(request,
                     &(struct session_options){.wants = WANT_IRQS,
                                               .causes = true,
                                               .shows_trust = request->format == FORMAT_TEXT,
                                               .shows_open_waits = true},
                     error);
    if (!session)
        return false;
    struct check_view *view =
        check_view_new(session_engine(session), settings->slow_ns, &settings->limits);
    bool ok = session_run(session, error);
    if (ok) {
        const struct check_result *result = check_view_result(view);
        show(request, settings, session_engine(session), result);
        enforce_limits(request, result->limits);
    }
    session_close(session);
    check_view_free(view);
    return ok;
}

#define SETTING(member) offsetof(struct check_settings, member)

const struct command check_command = {
    .name = "check",
    .summary = "the verdict: who waited, why, and what to try",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Watches this machine for five seconds, or reads a whole trace, and says on one screen "
        "which threads suffered, why, what to try and how far the data can be trusted.\n\n"
        "A thread is affected if one wait is slow, or if it waits for over 10% of the time. Its "
        "verdict is "
        "one of neighbour, own_threads, quota, realtime, pinned, saturated, interrupts, steal, "
        "idle_wakeup and unknown. "
        "Starved threads come first, then those that mostly sleep.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy", "Check this machine. Read VERDICT, then TRY."},
            {"schedwhy check --comm 'redis*' incident.swy",
             "Judge only these threads. Their culprits may be anyone."},
            {"sudo schedwhy check --fail-over p99=2ms -- ./load-test",
             "For CI: exit 3 if any thread of the test has a p99 wait over 2 ms."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            SLOW_OPTION(SETTING(slow_ns)),
            {"all-threads", 0, OPTION_FLAG, SETTING(every_thread), NULL,
             "list every affected thread, not one screenful", NULL},
            FAIL_OVER_OPTION(SETTING(limits)),
            {0},
        },
    .groups = TAKES_USUAL,
    .defaults = &(const struct check_settings){.slow_ns = TIME_UNKNOWN},
    .settings_size = sizeof(struct check_settings),
    .run = run_check,
};
