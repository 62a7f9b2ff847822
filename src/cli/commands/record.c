#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/flight_options.h"
#include "cli/session.h"
#include "record/destination.h"
#include "record/recorder.h"
#include "source/swy/file.h"

struct record_settings {
    bool stacks;
    struct flight_options flight; /* its path serves a plain recording too */
};

struct run {
    struct request *request;
    struct session *session;
    int64_t start_ns, start_cpu_ns;
};

static int64_t own_cpu_ns(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static void do_nothing(int number)
{
    (void)number;
}

static bool start_run(struct run *run, const struct record_settings *settings, struct error *error)
{
    /* Failed writes are reported. Ignoring the signals would pass that on to the command. */
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
    run->session = session_open(run->request,
                                &(struct session_options){
                                    .wants = settings->stacks ? WANT_STACKS : 0,
                                    .file_wants = WANT_STACKS | WANT_IRQS | WANT_WAKEUPS,
                                    .shows_open_waits = true,
                                },
                                error);
    run->start_ns = monotonic_now_ns();
    run->start_cpu_ns = own_cpu_ns();
    return run->session != NULL;
}

/* What went by, what was lost and what it cost. The caller frees it. */
static char *summarise(const struct run *run)
{
    const struct engine *engine = session_engine(run->session);
    const struct engine_totals *totals = engine_totals(engine);
    uint64_t lost = totals->lost_events + engine_facts(engine)->unplaced_lost_events;
    char cost[160] = "";
    if (session_is_live(run->session))
        snprintf(cost, sizeof cost, "; the recorder used %s of one CPU",
                 percent_words(own_cpu_ns() - run->start_cpu_ns, monotonic_now_ns() - run->start_ns)
                     .text);
    return xformat("%s switches in %s, %s events lost%s", count_words(totals->switches).text,
                   duration_words(totals->last_ns - totals->first_ns).text,
                   lost           ? count_words(lost).text
                   : totals->gaps ? "some"
                                  : "no",
                   cost);
}

/* The session's own notes come first, so that `outcome` ends the run. */
static void end_run(struct run *run, bool ok, const char *outcome)
{
    char *summary = summarise(run);
    if (ok && session_is_live(run->session))
        run->request->exit_status = live_command_status(session_source(run->session));
    session_close(run->session);
    if (outcome)
        note(run->request, "%s: %s", outcome, summary);
    free(summary);
}

static bool copy_events(struct session *session, struct recorder *recorder, struct swy_file *file,
                        struct error *error)
{
    ssize_t count = 1;
    while (count > 0 && swy_file_check(file, error)) {
        count = session_step(session, error);
        recorder_add(recorder, session_batch(session), (size_t)MAX(count, 0));
        if (swy_file_wants_keyframe(file))
            recorder_keyframe(recorder);
    }
    recorder_flush(recorder);
    return count == 0 && swy_file_finish(file, error);
}

/* Sets `*worth_keeping` if the file holds something, even after a failure. */
static bool record_to(struct run *run, const struct created_file *output, bool *worth_keeping,
                      struct error *error)
{
    struct engine *engine = session_engine(run->session);
    bool live = session_is_live(run->session);
    struct swy_file *file = swy_file_new(output->fd, engine_facts(engine));
    struct recorder *recorder = recorder_new(engine, swy_file_sink(file), live);
    bool ok = copy_events(run->session, recorder, file, error);
    uint64_t size = swy_file_size(file);
    if (!ok && !swy_file_check(file, error))
        fail(error, "%s: %s%s", output->path, error->message,
             size && output->name ? "; what it holds so far can be read" : "");
    ok = ok && session_finish(run->session, error);
    *worth_keeping = ok || (size && (live || engine_totals(engine)->switches));
    char *outcome = xformat("wrote %s (%s bytes)", output->path, count_words(size).text);
    end_run(run, ok, ok ? outcome : NULL);
    free(outcome);
    recorder_free(recorder);
    swy_file_free(file);
    return ok;
}

/* What the command prints goes to standard error instead, where it cannot spoil the recording. */
static bool take_standard_output(struct created_file *output, struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return fail_usage(error, "a recording is not text: send it to a pipe, or name a file");
    output->path = xstrdup("standard output");
    output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return (output->fd >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
           fail_errno(error, "cannot write to standard output");
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool record_all(struct run *run, const struct record_settings *settings, struct error *error)
{
    const char *path = settings->flight.files.path;
    struct destination *destination = NULL;
    struct created_file output = {.fd = -1};
    bool worth_keeping = false;
    bool ok = is_standard_output(path) ? take_standard_output(&output, error)
                                       : (destination = destination_open(path, error)) &&
                                             destination_create(destination, &output, error);
    ok = ok && start_run(run, settings, error);
    if (ok && !path)
        note(run->request, "recording to %s", output.path);
    ok = ok && record_to(run, &output, &worth_keeping, error);
    if (output.fd >= 0 && close(output.fd) != 0 && ok)
        ok = fail_errno(error, "cannot write %s", output.path);
    if (destination && !worth_keeping)
        destination_remove(destination, &output);
    destination_close(destination);
    free(output.path);
    return ok;
}

static bool fly(struct run *run, struct flight *flight, struct error *error)
{
    flight_attach(flight, session_engine(run->session), session_is_live(run->session));
    if (session_is_live(run->session))
        note(run->request, "the flight recorder is on; `kill -USR1 %d` saves a file", getpid());
    ssize_t count;
    while ((count = session_step(run->session, error)) > 0)
        flight_add(flight, session_batch(run->session), (size_t)count);
    struct capture_totals files = flight_finish(flight);
    bool ok = count == 0 && session_finish(run->session, error);
    if (ok && files.failed)
        ok = fail(error, "%s of the files could not be written", count_words(files.failed).text);
    char *outcome =
        xformat("saved %s file%s%s%s", count_words(files.saved).text, files.saved == 1 ? "" : "s",
                files.removed ? " and removed the oldest " : "",
                files.removed ? count_words(files.removed).text : "");
    end_run(run, ok, ok || files.saved ? outcome : NULL);
    free(outcome);
    return ok;
}

static bool record_stalls(struct run *run, const struct record_settings *settings,
                          struct error *error)
{
    if (is_standard_output(settings->flight.files.path))
        return fail_usage(error, "the flight recorder writes files: give -o a name or a folder");
    struct flight *flight = open_flight(run->request, &settings->flight, error);
    bool ok = flight && start_run(run, settings, error) && fly(run, flight, error);
    flight_free(flight);
    return ok;
}

static bool run_record(struct request *request, void *data, struct error *error)
{
    const struct record_settings *settings = data;
    const struct flight_options *flight = &settings->flight;
    const struct selection *selection = &request->selection;
    struct run run = {.request = request};
    if (flight->trigger_ns == TIME_UNKNOWN &&
        (selection->pids.count || selection->tids.count || selection->comms.count ||
         selection->cgroups.count || selection->by_cpu))
        return fail_usage(error, "a recording holds every thread, since any may be the culprit: "
                                 "filter when you read it, or choose who sets off --trigger");
    if (!check_flight_options(flight, error))
        return false;
    return wants_flight(flight) ? record_stalls(&run, settings, error)
                                : record_all(&run, settings, error);
}

const struct command record_command = {
    .name = "record",
    .summary = "a compact recording, or a flight recorder for stalls",
    .operands = "[TRACE | -- PROGRAM ARGS...]",
    .description =
        "Records the whole machine's scheduling to a .swy file, which every command reads on any "
        "machine. It never overwrites a file, and exits with PROGRAM's status. Given a trace, it "
        "converts it.\n\n"
        "With --trigger or --keep it is a flight recorder: it holds the recent past in memory, and "
        "saves a numbered file when a thread waits too long or on SIGUSR1. The filters choose "
        "which threads count.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy record --duration 10s", "Ten seconds, to schedwhy.swy."},
            {"sudo schedwhy record -g -o build.swy -- make",
             "For as long as make runs, with call stacks."},
            {"sudo schedwhy record --trigger 20ms --keep 5s --comm 'api*' -o /var/tmp/",
             "Each time an api thread waits over 20 ms, save the five seconds before."},
            {"schedwhy record -i perf.data -o small.swy", "Convert a trace."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"output", 'o', OPTION_PATH, offsetof(struct record_settings, flight.files.path),
             "FILE", "a new file, a folder, or - for standard output (default: schedwhy.swy)",
             NULL},
            {"call-graph", 'g', OPTION_FLAG, offsetof(struct record_settings, stacks), NULL,
             "add the call stacks of sleepers and wakers, with their symbols", NULL},
            FLIGHT_OPTION_SPECS(offsetof(struct record_settings, flight)),
            {0},
        },
    .groups = TAKES_INPUT | TAKES_LIVE | TAKES_FILTERS | TAKES_SYMBOLS,
    .defaults = &(const struct record_settings){.flight = FLIGHT_UNSET},
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};
