#include "render/explain.h"
#include "cli/commands.h"
#include "cli/session.h"

struct explain_settings {
    int64_t count, at_ns, culprit;
    bool chain, stacks;
};

static bool show(struct request *request, const struct engine *engine, struct explain_view *view,
                 const struct explain_settings *settings, struct error *error)
{
    struct explanation *const *explanations;
    size_t count = explain_view_result(view, &explanations);
    if (!count && settings->culprit != ID_UNKNOWN)
        return fail(error, "the filter matched nothing: %lld delayed none of the selected waits",
                    (long long)settings->culprit);
    if (!count && settings->at_ns != TIME_UNKNOWN)
        return fail(error,
                    "the filter matched nothing: no selected thread was waiting at that time");
    if (!count)
        return fail(error, "there is no wait to explain");
    if (request->format != FORMAT_TEXT) {
        render_explanation_rows(request->out, (enum output_format)request->format, explanations,
                                count);
        return true;
    }
    const struct trace_facts *facts = engine_facts(engine);
    struct explain_context context = {facts,
                                      MAX(facts->cpu_count, engine_totals(engine)->cpu_count)};
    for (size_t i = 0; i < count; i++) {
        out_text(request->out, i ? "\n\n" : "");
        render_explanation(request->out, explanations[i], &context);
    }
    return true;
}

static bool run_explain(struct request *request, void *data, struct error *error)
{
    const struct explain_settings *settings = data;
    if (settings->count < 1 || settings->count > MOST_EXPLANATIONS)
        return fail_usage(
            error,
            "--count must be from 1 to %d; `export --to sqlite` has the causes of every wait",
            MOST_EXPLANATIONS);
    if (settings->culprit > INT32_MAX)
        return fail_usage(error, "--culprit takes a thread or process id");
    struct session *session = session_open(
        request,
        &(struct session_options){
            .wants = settings->stacks ? WANT_STACKS : 0,
            .file_wants = WANT_IRQS | (request->format == FORMAT_TEXT ? WANT_STACKS : 0),
            .causes = true,
            .shows_open_waits = true,
        },
        error);
    if (!session)
        return false;
    struct explain_view *view =
        explain_view_new(session_engine(session),
                         &(struct explain_options){(size_t)settings->count, settings->at_ns,
                                                   (int32_t)settings->culprit, settings->chain});
    bool ok = session_run(session, error) &&
              show(request, session_engine(session), view, settings, error);
    session_close(session);
    explain_view_free(view);
    return ok;
}

#define SETTING(member) offsetof(struct explain_settings, member)

const struct command explain_command = {
    .name = "explain",
    .summary = "one wait, split into its causes",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description = "Takes the longest wait of the selected threads and shows who woke the thread, "
                   "what held its CPU "
                   "and why that went first, whether other CPUs were idle, and whether it happens "
                   "again and again. "
                   "The causes add up to the wait exactly.",
    .examples =
        (const struct example[]){
            {"schedwhy explain --comm mixer perf.data",
             "The worst wait of mixer. The longest bar is the culprit, which need not be the last "
             "task."},
            {"schedwhy explain --at 1390.0039 trace.dat",
             "The longest wait that was under way at that time."},
            {"sudo schedwhy explain --chain --tid 977 --duration 5s",
             "For a thread that runs late and yet hardly waits: was its waker queued?"},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"count", 'n', OPTION_COUNT, SETTING(count), "N",
             "explain the N worst waits (default: 1)", NULL},
            {"at", 0, OPTION_DURATION, SETTING(at_ns), "TIME",
             "only waits under way at this time, in seconds on the trace's clock", NULL},
            {"culprit", 0, OPTION_COUNT, SETTING(culprit), "ID",
             "the waits that this thread or process delayed most", NULL},
            {"chain", 0, OPTION_FLAG, SETTING(chain), NULL,
             "follow wakeups backwards, and rank by the queueing of all hops", NULL},
            {"call-graph", 'g', OPTION_FLAG, SETTING(stacks), NULL, "live: capture stacks too",
             NULL},
            {0},
        },
    .groups = TAKES_USUAL | TAKES_SYMBOLS,
    .defaults =
        &(const struct explain_settings){.count = 1, .at_ns = TIME_UNKNOWN, .culprit = ID_UNKNOWN},
    .settings_size = sizeof(struct explain_settings),
    .run = run_explain,
};
