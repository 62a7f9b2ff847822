#include <unistd.h>

#include "base/output_file.h"
#include "cli/commands.h"
#include "cli/judging.h"
#include "render/check.h"
#include "render/report/page.h"
#include "view/trust.h"

struct report_settings {
    const char *path;
    int64_t slow_ns;
};

static const char *title_of(const char *path)
{
    if (!path)
        return "live";
    const char *slash = strrchr(path, '/');
    return strcmp(path, "-") == 0 ? "standard input" : slash && slash[1] ? slash + 1 : path;
}

static bool write_page(const struct request *request, const struct engine *engine,
                       const struct report *report, struct output_file *file, struct error *error)
{
    char **notes = trust_notes(engine);
    char *source = quoted_source(request);
    struct out *out = out_to_fd(output_file_fd(file));
    render_report(out, report,
                  &(struct page_context){title_of(request->paths[0]),
                                         source,
                                         {(const char *const *)notes, engine_totals(engine)},
                                         &request->selection});
    out_flush(out);
    bool written = output_file_commit(file, out->write_errno, error);
    out_free(out);
    free(source);
    trust_notes_free(notes);
    return written;
}

static bool report_to(struct request *request, const struct report_settings *settings,
                      struct output_file *file, struct error *error)
{
    struct session *session = session_open(
        request,
        &(struct session_options){.wants = WANT_IRQS, .causes = true, .shows_open_waits = true},
        error);
    if (!session)
        return false;
    struct report_view *view = report_view_new(session_engine(session), settings->slow_ns);
    const struct report *report = session_run(session, error) ? report_view_result(view) : NULL;
    bool ok = report && write_page(request, session_engine(session), report, file, error);
    if (ok && strcmp(settings->path, "-") != 0) {
        char *verdict = check_sentence(report->check, engine_totals(session_engine(session)));
        note(request, "wrote %s: %s", settings->path, verdict);
        free(verdict);
    }
    session_close(session);
    report_view_free(view);
    return ok;
}

static bool run_report(struct request *request, void *data, struct error *error)
{
    const struct report_settings *settings = data;
    if (!settings->path)
        return fail_usage(error, "name the page to write, as in -o report.html");
    /* First, so that a wrong name does not waste a live run. */
    struct output_file *file = output_file_open(settings->path, request->paths[0], error);
    if (!file)
        return false;
    bool ok = isatty(output_file_fd(file))
                  ? fail_usage(error, "will not write a page to a terminal: give -o a file's name")
                  : report_to(request, settings, file, error);
    output_file_close(file);
    return ok;
}

#define SETTING(member) offsetof(struct report_settings, member)

const struct command report_command = {
    .name = "report",
    .summary = "one HTML page with the verdict, charts and a timeline",
    .operands = "-o FILE.html [TRACE | -- PROGRAM ARGS...]",
    .description =
        "Writes a page that needs no other file and makes no network request. It has the verdict, "
        "a heat map of waits over time, a zoomable timeline of each CPU on which a slow wait shows "
        "its causes, the victims, the culprits and histograms.\n\n"
        "The page stays under 10 MB: a long trace keeps its detail around the worst waits, and the "
        "rest is summarised. It names the machine's threads and cgroups, so only you may read it "
        "until you share it.",
    .examples =
        (const struct example[]){
            {"schedwhy report -o incident.html incident.swy",
             "A page to attach to a ticket. It opens on the worst wait of the main victim."},
            {"sudo schedwhy report -o web.html --cgroup /web --duration 30s",
             "Watch this machine, with the threads in /web as the victims."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"output", 'o', OPTION_PATH, SETTING(path), "FILE",
             "the page to write or replace; - is standard output", NULL},
            SLOW_OPTION(SETTING(slow_ns)),
            {0},
        },
    .groups = TAKES_INPUT | TAKES_LIVE | TAKES_FILTERS | TAKES_WINDOW,
    .defaults = &(const struct report_settings){.slow_ns = TIME_UNKNOWN},
    .settings_size = sizeof(struct report_settings),
    .run = run_report,
};
