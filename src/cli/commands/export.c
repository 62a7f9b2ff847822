#include <unistd.h>

#include "cli/commands.h"
#include "cli/judging.h"
#include "render/export/exporter.h"

#define FORMAT_NOT_GIVEN (-1)

struct export_settings {
    int format, unit;
    const char *path;
    int64_t slow_ns;
    bool stacks, no_stacks;
};

/* In the order of --to's choices. */
static const struct export_format {
    struct exporter *(*create)(const struct export_job *job, struct error *error);
    const char *endings[3];
    bool is_text, shows_stacks;
    unsigned file_wants;
} formats[] = {
    {perfetto_exporter_new,
     {".pftrace", ".perfetto-trace"},
     false,
     false,
     WANT_IRQS | WANT_WAKEUPS},
    {sqlite_exporter_new, {".sqlite", ".db"}, false, false, WANT_IRQS},
    {folded_exporter_new, {".folded"}, true, true, WANT_IRQS},
};

static const struct export_format *choose_format(const struct export_settings *settings)
{
    if (settings->format != FORMAT_NOT_GIVEN)
        return &formats[settings->format];
    const char *ending = strrchr(settings->path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(formats); i++)
        for (const char *const *known = formats[i].endings; *known; known++)
            if (strcmp(ending, *known) == 0)
                return &formats[i];
    return NULL;
}

static bool read_trace(struct session *session, const struct export_job *job,
                       const struct exporter *exporter, struct error *error)
{
    ssize_t count = 1;
    while (count > 0 && !exporter->failed && !job->out->write_errno)
        count = session_step(session, error);
    if (count) {
        /* After a failed write, it is for the steps that follow to say why. */
        engine_abandon(job->engine);
        return count > 0;
    }
    if (!session_finish(session, error))
        return false;
    return job->unit != FLAME_CGROUPS || engine_totals(job->engine)->has_cgroups ||
           fail(error, "this trace has no cgroups, so --by cgroup cannot be answered: "
                       "`schedwhy record` keeps them");
}

static void note_caveats(const struct request *request, const struct export_caveats *caveats)
{
    if (caveats->sampled_waits)
        note(request,
             "the causes of %s waits behind long queues are sampled: they still sum to each wait. "
             "Fewer victims (--tid, --comm) or a shorter --time make them exact",
             count_words(caveats->sampled_waits).text);
    if (caveats->merged_names)
        note(request, "there were too many different lines, so some names became [others]");
}

static bool export_to(struct request *request, const struct export_settings *settings,
                      const struct export_format *format, struct output_file *file,
                      struct error *error)
{
    unsigned stacks = format->shows_stacks && !settings->no_stacks ? WANT_STACKS : 0;
    struct session *session =
        session_open(request,
                     &(struct session_options){.wants = settings->stacks ? stacks : 0,
                                               .file_wants = format->file_wants | stacks,
                                               .causes = true,
                                               .shows_open_waits = true},
                     error);
    if (!session)
        return false;
    struct export_job job = {session_engine(session), file, out_to_fd(output_file_fd(file)),
                             settings->slow_ns, (enum flame_unit)settings->unit};
    struct export_caveats caveats = {0};
    struct exporter *exporter = format->create(&job, error);
    bool ok = exporter && read_trace(session, &job, exporter, error) &&
              exporter->finish(exporter, &caveats, error) &&
              output_file_commit(file, out_flush(job.out) ? 0 : job.out->write_errno, error);
    if (exporter)
        exporter->close(exporter);
    session_close(session);
    out_free(job.out);
    if (ok)
        note_caveats(request, &caveats);
    return ok;
}

static bool run_export(struct request *request, void *data, struct error *error)
{
    const struct export_settings *settings = data;
    const struct export_format *format = choose_format(settings);
    if (!format)
        return fail_usage(error, "name a format: --to perfetto, --to sqlite or --to folded");
    if (!format->shows_stacks && (settings->unit != FLAME_NAMES || settings->stacks))
        return fail_usage(error, "--by and --stacks are only for --to folded");
    struct output_file *file = output_file_open(settings->path, request->paths[0], error);
    if (!file)
        return false;
    bool ok = !format->is_text && isatty(output_file_fd(file))
                  ? fail_usage(error, "this format is not text: name a file with -o")
                  : export_to(request, settings, format, file, error);
    output_file_close(file);
    return ok;
}

#define SETTING(member) offsetof(struct export_settings, member)

const struct command export_command = {
    .name = "export",
    .summary = "convert to Perfetto, SQLite or folded stacks",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Writes any trace, or a live run, for another tool. A Perfetto trace has the scheduler's "
        "events and a track of the slow waits with their causes. A SQLite database has tables of "
        "threads, slices, waits and causes. Folded stacks, for flame graph tools, give the "
        "nanoseconds waited by victim, cause and culprit.\n\n"
        "Filters choose the victims, never the culprits: a Perfetto trace keeps every thread and "
        "CPU, and only --time cuts it.",
    .examples =
        (const struct example[]){
            {"schedwhy export --to perfetto -o sched.pftrace perf.data",
             "Open the result at ui.perfetto.dev, and click a slice under Slow waits for its "
             "causes."},
            {"sudo schedwhy export --to sqlite -o sched.db --duration 10s",
             "Ten seconds of this machine, ready for `sqlite3 sched.db`."},
            {"schedwhy export --to folded trace.dat | flamegraph.pl --countname ns > waits.svg",
             "The widest towers are the threads that waited most, topped by their culprits."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"to", 0, OPTION_CHOICE, SETTING(format), "perfetto|sqlite|folded",
             "the format (default: by the output's ending, .pftrace, .db or .folded)", NULL},
            {"output", 'o', OPTION_PATH, SETTING(path), "FILE",
             "where to write (default: standard output)", NULL},
            SLOW_OPTION(SETTING(slow_ns)),
            {"by", 0, OPTION_CHOICE, SETTING(unit), "name|thread|cgroup",
             "what counts as one victim or culprit in folded stacks", NULL},
            {"stacks", 'g', OPTION_FLAG, SETTING(stacks), NULL,
             "collect call stacks in a live run, for folded stacks", NULL},
            {"no-stacks", 0, OPTION_FLAG, SETTING(no_stacks), NULL,
             "leave a trace's call stacks out of folded stacks", NULL},
            {0},
        },
    .groups = (TAKES_USUAL & ~TAKES_FORMAT) | TAKES_SYMBOLS,
    .defaults = &(const struct export_settings){.format = FORMAT_NOT_GIVEN,
                                                .path = "-",
                                                .slow_ns = TIME_UNKNOWN},
    .settings_size = sizeof(struct export_settings),
    .run = run_export,
};
