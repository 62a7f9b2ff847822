#include "cli/session.h"

#include <errno.h>
#include <unistd.h>

#include "base/stop.h"
#include "cli/progress.h"
#include "render/words.h"
#include "view/trust.h"

/* Shorter ones are only the threads that happened to be queued when the trace ended. */
#define NOTABLE_OPEN_WAIT_NS (10 * NS_PER_MS)

/* Each takes memory, and a few bytes of a trace can name one. */
#define THREAD_LIMIT (1 << 20)

struct session {
    struct request *request;
    struct session_options options;
    struct read_options read;
    struct input *input; /* NULL when live */
    struct source *source;
    struct engine *engine;
    bool streaming; /* somebody is waiting for each result */
    bool read_to_the_end, answered;
    int64_t longest_open_ns;
    struct task_id longest_open;
    struct event batch[EVENT_BATCH];
};

static bool name_the_trace(const struct session *session, struct error *error)
{
    if (session->input)
        fail(error, "%s: %s", input_path(session->input), error->message);
    return false;
}

static void show_unpacking(void *out, double fraction)
{
    progress_show(out, "unpacking", fraction);
}

static bool open_file(struct session *session, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
        return fail_usage(error, "standard input is a terminal: pipe a trace in, or name a file");
    session->input = input_open(path, error);
    if (!session->input)
        return false;
    input_watch_copying(session->input, show_unpacking, session->request->out);
    /* Ctrl-C is the usual way to end a pipeline, and the answer should still come. */
    session->streaming = input_is_pipe(session->input);
    if (session->streaming)
        stop_on_signals();
    session->read = session->request->read;
    session->read.wants = session->options.wants | session->options.file_wants;
    session->read.selection = &session->request->selection;
    session->source = source_open(session->input, &session->read, error);
    return session->source || name_the_trace(session, error);
}

static bool open_live(struct session *session, struct error *error)
{
    const struct request *request = session->request;
    struct live_options options = {
        .selection = &session->request->selection,
        .wants = session->options.wants | (request->irqs ? WANT_IRQS : 0) |
                 (request->from_wakeup ? WANT_WAKEUPS : 0),
        .span = request->span,
        .verbose = request->verbose,
    };
    stop_on_signals();
    session->streaming = true;
    session->source = live_open(&options, error);
    if (session->source && !session->options.quiet)
        note_live_start(request);
    return session->source != NULL;
}

void note_live_start(const struct request *request)
{
    if (request->span.duration_ns != TIME_UNKNOWN)
        note(request, "tracing for %s...", duration_words(request->span.duration_ns).text);
    else if (!request->span.command)
        note(request, "tracing... Ctrl-C ends it");
}

static const char *path_to_read(const struct session *session)
{
    const struct request *request = session->request;
    const char *path = session->options.path ? session->options.path : request->paths[0];
    if (path || !request->command->looks_for_perf_data || request->span.command ||
        request->span.duration_ns != TIME_UNKNOWN || access("perf.data", F_OK) != 0)
        return path;
    note(request, "reading ./perf.data; give --duration to trace live instead");
    return "perf.data";
}

static void on_open_wait(void *self, const struct wait *wait)
{
    struct session *session = self;
    if (wait->delay_ns > session->longest_open_ns) {
        session->longest_open_ns = wait->delay_ns;
        session->longest_open = *wait->task;
    }
}

struct session *session_open(struct request *request, const struct session_options *options,
                             struct error *error)
{
    struct session *session = xcalloc(1, sizeof *session);
    session->request = request;
    session->options = *options;
    const char *path = options->live ? NULL : path_to_read(session);
    if (!(path ? open_file(session, path, error) : open_live(session, error))) {
        session_close(session);
        return NULL;
    }
    session->engine = engine_new(&session->source->facts, &(struct engine_options){
                                                              .selection = &request->selection,
                                                              .from_wakeup = request->from_wakeup,
                                                              .needs_pids = options->needs_pids,
                                                              .causes = options->causes,
                                                          });
    return session;
}

struct engine *session_engine(const struct session *session)
{
    return session->engine;
}

struct source *session_source(const struct session *session)
{
    return session->source;
}

bool session_is_live(const struct session *session)
{
    return !session->input;
}

struct display_clock session_clock(const struct session *session)
{
    return (struct display_clock){.time_of_day = session_is_live(session),
                                  .wall_offset_ns = session->source->facts.wall_offset_ns};
}

const struct event *session_batch(const struct session *session)
{
    return session->batch;
}

/* A command is left to finish, since stopping would kill it. */
static bool live_window_has_passed(const struct session *session)
{
    return session_is_live(session) && !session->request->span.command &&
           engine_totals(session->engine)->last_ns > engine_window(session->engine).end_ns;
}

ssize_t session_step(struct session *session, struct error *error)
{
    struct out *out = session->request->out;
    if (session->streaming)
        out_flush(out);
    if (out->write_errno) {
        errno = out->write_errno;
        fail_errno(error, "cannot write the output");
        return -1;
    }
    if (engine_thread_count(session->engine) > THREAD_LIMIT) {
        fail(error, "more threads are alive at once than the limit of %d", THREAD_LIMIT);
        name_the_trace(session, error);
        return -1;
    }
    ssize_t count = session->source->read(session->source, session->batch, error);
    if (count < 0)
        name_the_trace(session, error);
    else
        engine_feed(session->engine, session->batch, (size_t)count);
    session->read_to_the_end = count == 0;
    if (live_window_has_passed(session))
        stop_request();
    if (session->input && !session->options.quiet)
        progress_show(out, "reading", input_progress(session->input));
    return count;
}

bool session_finish(struct session *session, struct error *error)
{
    progress_clear();
    engine_observe(
        session->engine,
        &(struct observer){.self = session, .open_wait = on_open_wait, .ignores_wakers = true});
    engine_finish(session->engine);
    bool empty_is_fine =
        session->options.accepts_no_answer && !engine_totals(session->engine)->switches;
    session->answered =
        empty_is_fine || trust_can_answer(session->engine, session_is_live(session), error);
    return session->answered || name_the_trace(session, error);
}

bool session_run(struct session *session, struct error *error)
{
    ssize_t count;
    while ((count = session_step(session, error)) > 0)
        continue;
    /* Views free what they keep for a thread when its life ends. */
    if (count < 0)
        engine_abandon(session->engine);
    return count == 0 && session_finish(session, error);
}

static void say(const struct session *session, const char *sentence)
{
    if (session->input && session->request->command->takes_two_paths)
        note(session->request, "%s: %s", input_path(session->input), sentence);
    else
        note(session->request, "%s", sentence);
}

static void note_open_waits(struct session *session)
{
    /* Where reading stopped early, the rest of the file may well end the wait. */
    if (session->longest_open_ns < NOTABLE_OPEN_WAIT_NS || session->options.shows_open_waits ||
        (session->input && !session->read_to_the_end))
        return;
    char *sentence = xformat(
        "%s was still waiting when the trace ended, after %s; `waits --open` lists such waits",
        task_words(&session->longest_open).text, duration_words(session->longest_open_ns).text);
    say(session, sentence);
    free(sentence);
}

/* Or else a load test that crashed at once would look healthy. */
static void note_failed_command(const struct session *session)
{
    const struct request *request = session->request;
    int status = session_is_live(session) ? live_command_status(session->source) : 0;
    if (status)
        note(request, "%s exited with status %d", request->span.command[0], status);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    progress_clear();
    if (session->answered && !session->options.shows_trust) {
        char **notes = trust_notes(session->engine);
        for (char **sentence = notes; *sentence; sentence++)
            say(session, *sentence);
        trust_notes_free(notes);
        note_open_waits(session);
    }
    if (session->answered)
        note_failed_command(session);
    engine_free(session->engine);
    if (session->source)
        session->source->close(session->source);
    input_close(session->input);
    free(session);
}
