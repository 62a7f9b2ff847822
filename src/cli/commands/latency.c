#include "render/latency.h"
#include "cli/commands.h"
#include "cli/session.h"

struct latency_settings {
    bool per_thread, force;
    struct latency_order order;
};

static enum latency_key key_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        enum latency_key key;
    } keys[] = {{"avg", LATENCY_BY_AVERAGE},     {"max", LATENCY_BY_MAX},
                {"switch", LATENCY_BY_SWITCHES}, {"count", LATENCY_BY_SWITCHES},
                {"runtime", LATENCY_BY_RUNTIME}, {"total", LATENCY_BY_TOTAL},
                {"pid", LATENCY_BY_TID}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strlen(keys[i].name) == length && strncmp(name, keys[i].name, length) == 0)
            return keys[i].key;
    return LATENCY_KEY_END;
}

static bool parse_order(void *field, const char *value, struct error *error)
{
    struct latency_order *order = field;
    *order = (struct latency_order){{LATENCY_KEY_END}};
    const char *at = value;
    for (size_t count = 0; count + 1 < LATENCY_KEY_COUNT; count++) {
        size_t length = strcspn(at, ", ");
        if ((order->keys[count] = key_named(at, length)) == LATENCY_KEY_END)
            break;
        at += length + strspn(at + length, ", ");
        if (!*at)
            return true;
    }
    return fail_usage(
        error, "--sort takes a list of avg, max, switch, runtime, total and pid, not '%s'", value);
}

static bool run_latency(struct request *request, void *data, struct error *error)
{
    const struct latency_settings *settings = data;
    struct session *session = session_open(request, &(struct session_options){0}, error);
    if (!session)
        return false;
    struct latency_view *view = latency_view_new(session_engine(session), !settings->per_thread);
    bool ok = session_run(session, error);
    if (ok) {
        const struct latency_row *rows;
        size_t count = latency_view_rows(view, &settings->order, &rows);
        render_latency(request->out, (enum output_format)request->format, rows, count);
    }
    session_close(session);
    latency_view_free(view);
    return ok;
}

#define SETTING(member) offsetof(struct latency_settings, member)

const struct command latency_command = {
    .name = "latency",
    .summary = "table of waits by task, with each one's worst",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Prints the table of `perf sched latency`: for each task its run time, how often "
        "it waited for a CPU (Switches), the average and the longest wait, and when that "
        "began and ended. Threads of one name share a row, name:(N), unless -p is given.\n\n"
        "With no source named, it reads ./perf.data if there is one.",
    .examples =
        (const struct example[]){
            {"schedwhy latency -s max perf.data",
             "Worst wait first. Give its end to `schedwhy explain --at` to see why."},
            {"sudo schedwhy latency -p -- make -j8", "A row for each thread of a build."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"pids", 'p', OPTION_FLAG, SETTING(per_thread), NULL,
             "a row for each thread, not for each name", NULL},
            {"sort", 's', OPTION_PARSED, SETTING(order), "KEY,...",
             "largest first by avg, max, switch, runtime, total or pid (default: "
             "avg,max,switch,runtime)",
             parse_order},
            {"force", 'f', OPTION_FLAG, SETTING(force), NULL,
             "accepted for perf's sake: a file's owner is never checked", NULL},
            {.name = "cpu", .letter = 'C', .kind = OPTION_COMMON},
            {.name = "CPU", .kind = OPTION_SYNONYM, .value_name = "cpu"},
            {0},
        },
    .groups = TAKES_USUAL,
    .looks_for_perf_data = true,
    .defaults =
        &(const struct latency_settings){.order = {{LATENCY_BY_AVERAGE, LATENCY_BY_MAX,
                                                    LATENCY_BY_SWITCHES, LATENCY_BY_RUNTIME}}},
    .settings_size = sizeof(struct latency_settings),
    .run = run_latency,
};
