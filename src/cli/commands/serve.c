#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/stop.h"
#include "cli/commands.h"
#include "cli/flight_options.h"
#include "cli/session.h"
#include "probe/privileges.h"
#include "render/metrics.h"
#include "serve/handover.h"
#include "serve/http.h"
#include "serve/listener.h"

#define PUBLISH_NS (500 * NS_PER_MS)
#define MOST_CGROUPS_LIMIT 20000
#define OWN_MAPPING_BYTES (256 << 10)
#define NOBODY "65534"

struct serve_settings {
    const char *address, *user;
    int64_t most_cgroups, expire_ns;
    bool irqs;
    struct flight_options flight;
};

struct server {
    struct request *request;
    const struct serve_settings *settings;
    struct account account;
    bool changes_user;
    int first_nice;
    struct http *http;
    struct session *session;
    struct metrics_view *view;
    struct flight *flight;
    struct handover handover; /* all that the two threads share */
};

/* On Linux, a nice value belongs to a thread. The reader has raised its own. */
static void enter_http_thread(void *self)
{
    const struct server *server = self;
    setpriority(PRIO_PROCESS, 0, server->first_nice);
    privileges_drop_in_thread();
}

static bool take_metrics(void *self)
{
    return handover_take(&((struct server *)self)->handover);
}

static char *metrics_text(void *self)
{
    struct out *out = out_to_memory();
    render_metrics(out, handover_taken(&((struct server *)self)->handover));
    return out_take_text(out);
}

static void publish(struct server *server)
{
    struct metrics *metrics = handover_to_fill(&server->handover);
    metrics_view_copy(server->view, metrics);
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    metrics->own_cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
    metrics->wall_ns = wall_now_ns();
    if ((metrics->has_flight = server->flight != NULL)) {
        struct capture_totals files = flight_totals(server->flight);
        metrics->saved_files = files.saved;
        metrics->failed_files = files.failed;
    }
    handover_give(&server->handover);
}

/* Root without capabilities still owns the system's files, so it stays only to save recordings. */
static bool choose_account(struct server *server, struct error *error)
{
    const char *user = server->settings->user;
    if (!user && privileges_can_change_user())
        user = wants_flight(&server->settings->flight) ? getenv("SUDO_UID") : NOBODY;
    server->changes_user = user != NULL;
    return !user || account_find(user, &server->account, error);
}

static bool drop_privileges(const struct server *server, bool probing, struct error *error)
{
    return privileges_drop(server->changes_user ? &server->account : NULL, probing, error);
}

static bool open_source(struct server *server, struct error *error)
{
    const struct serve_settings *settings = server->settings;
    bool live = !server->request->paths[0];
    server->session = session_open(server->request,
                                   &(struct session_options){
                                       .wants = settings->irqs ? WANT_IRQS : 0,
                                       .file_wants = WANT_IRQS,
                                       .causes = true,
                                       .quiet = live,
                                       .shows_open_waits = true,
                                   },
                                   error);
    if (server->session)
        server->view = metrics_view_new(
            session_engine(server->session),
            &(struct metrics_options){(size_t)settings->most_cgroups,
                                      live ? settings->expire_ns : TIME_MAX, live, metric_label});
    return server->session != NULL;
}

static bool start_serving(struct server *server, struct error *error)
{
#ifdef M_MMAP_THRESHOLD
    /* Left to adapt, glibc would carve pages of varying size from a heap that creeps upwards. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
#endif
    if (!http_start(server->http, error))
        return false;
    note(server->request, "serving %s as user %u; Ctrl-C ends it", http_url(server->http),
         (unsigned)geteuid());
    return true;
}

/* After the change of user, so that it checks the folder with the rights that it will have. */
static bool start_flight(struct server *server, struct error *error)
{
    server->flight = open_flight(server->request, &server->settings->flight, error);
    if (!server->flight)
        return fail(error, "%s (as user %u, with no capabilities: see -o and --user)",
                    error->message, (unsigned)geteuid());
    flight_attach(server->flight, session_engine(server->session), true);
    note(server->request, "the flight recorder is on; `kill -USR1 %d` saves a file", getpid());
    return true;
}

static bool follow_machine(struct server *server, struct error *error)
{
    const struct engine_totals *totals = engine_totals(session_engine(server->session));
    int64_t publish_due_ns = 0;
    ssize_t count;
    while ((count = session_step(server->session, error)) > 0) {
        if (server->flight)
            flight_add(server->flight, session_batch(server->session), (size_t)count);
        if (totals->last_ns >= publish_due_ns) {
            publish(server);
            publish_due_ns = totals->last_ns + PUBLISH_NS;
        }
    }
    uint64_t failed = server->flight ? flight_finish(server->flight).failed : 0;
    return count == 0 && session_finish(server->session, error) &&
           (!failed || fail(error, "%s recordings could not be written", count_words(failed).text));
}

static bool serve_machine(struct server *server, struct error *error)
{
    /* A recording that cannot be written, or a log that has gone, must not end the service. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!open_source(server, error) || !drop_privileges(server, true, error) ||
        (wants_flight(&server->settings->flight) && !start_flight(server, error)))
        return false;
    publish(server);
    return start_serving(server, error) && follow_machine(server, error);
}

static void wait_for_stop(void)
{
    sigset_t former = signals_hold();
    while (!stop_requested())
        sigsuspend(&former);
    signals_release(&former);
}

static bool serve_trace(struct server *server, struct error *error)
{
    if (!open_source(server, error) || !session_run(server->session, error))
        return false;
    publish(server);
    /* This also ends any thread that the source has, which would keep its privileges. */
    session_close(server->session);
    server->session = NULL;
    stop_on_signals();
    if (!drop_privileges(server, false, error) || !start_serving(server, error))
        return false;
    wait_for_stop();
    return true;
}

static bool check_settings(const struct request *request, const struct serve_settings *settings,
                           struct error *error)
{
    if (settings->most_cgroups > MOST_CGROUPS_LIMIT)
        return fail_usage(error, "--max-cgroups can be %d at most", MOST_CGROUPS_LIMIT);
    if (settings->expire_ns < NS_PER_S)
        return fail_usage(error, "--expire must be at least 1s, and longer than between scrapes");
    if (wants_flight(&settings->flight) && request->paths[0])
        return fail_usage(error, "to cut the stalls out of a trace, use `record --trigger`");
    if (!wants_flight(&settings->flight) && settings->flight.files.path)
        return fail_usage(error, "-o is for the flight recorder, which needs --trigger or --keep");
    return check_flight_options(&settings->flight, error);
}

static bool run_serve(struct request *request, void *data, struct error *error)
{
    struct server server = {.request = request,
                            .settings = data,
                            .first_nice = getpriority(PRIO_PROCESS, 0),
                            .handover = HANDOVER_EMPTY};
    struct http_page page = {"/metrics",        METRICS_CONTENT_TYPE, &server,
                             enter_http_thread, take_metrics,         metrics_text};
    bool ok = check_settings(request, server.settings, error) && choose_account(&server, error) &&
              (server.http = http_new(server.settings->address, &page, error)) &&
              (request->paths[0] ? serve_trace(&server, error) : serve_machine(&server, error));
    http_free(server.http);
    session_close(server.session);
    flight_free(server.flight);
    metrics_view_free(server.view);
    handover_free(&server.handover);
    return ok;
}

#define SETTING(member) offsetof(struct serve_settings, member)

const struct command serve_command = {
    .name = "serve",
    .summary = "metrics by cgroup, for Prometheus",
    .operands = "[TRACE]",
    .description =
        "Serves /metrics until it is stopped: for each cgroup a histogram of waits, waiting time "
        "by cause, the delay that it inflicts on others, and its longest wait that has not ended. "
        "Once attached it drops its privileges. Given a trace, it serves that trace's totals.\n\n"
        "With --trigger or --keep it also runs the flight recorder, as `record` does. Filters "
        "choose whose waits are counted and set it off.",
    .examples =
        (const struct example[]){
            {"sudo schedwhy serve", "On http://" DEFAULT_HOST ":" DEFAULT_PORT "/metrics."},
            {"sudo schedwhy serve --listen 10.0.0.5 --trigger 100ms -o /var/tmp/",
             "For a Prometheus on another machine, with a recording of each wait over 100 ms."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"listen", 0, OPTION_TEXT, SETTING(address), "ADDRESS",
             "PORT, HOST or HOST:PORT (default: " DEFAULT_HOST ":" DEFAULT_PORT ")", NULL},
            {"max-cgroups", 0, OPTION_COUNT, SETTING(most_cgroups), "N",
             "count any further cgroups as `other` (default: 1024)", NULL},
            {"expire", 0, OPTION_DURATION, SETTING(expire_ns), "TIME",
             "drop a dead cgroup's series after this long (default: 2m)", NULL},
            {"user", 0, OPTION_TEXT, SETTING(user), "USER",
             "who root becomes (default: nobody; with recordings, who ran sudo)", NULL},
            {"irqs", 0, OPTION_FLAG, SETTING(irqs), NULL, "count interrupts as causes too", NULL},
            {"output", 'o', OPTION_PATH, SETTING(flight.files.path), "FILE",
             "a name or a folder for recordings (default: the working folder)", NULL},
            FLIGHT_OPTION_SPECS(SETTING(flight)),
            {0},
        },
    .groups = TAKES_INPUT | TAKES_FILTERS,
    .defaults = &(const struct serve_settings){.address = DEFAULT_HOST ":" DEFAULT_PORT,
                                               .most_cgroups = 1024,
                                               .expire_ns = 120 * NS_PER_S,
                                               .flight = FLIGHT_UNSET},
    .settings_size = sizeof(struct serve_settings),
    .run = run_serve,
};
