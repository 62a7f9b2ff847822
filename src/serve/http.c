#include "serve/http.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "base/units.h"
#include "serve/listener.h"
#include "serve/microhttpd.h"

/* One more turns the oldest away, so that stalled clients cannot keep others out. */
#define MOST_CLIENTS 16
/* For a whole exchange. The library's own limit is on silence, which a trickle defeats. */
#define LONGEST_STAY_NS (30 * NS_PER_S)
#define REQUEST_BYTES ((size_t)16 << 10)
#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 6

struct client {
    int fd;
    int64_t deadline_ns;
};

struct http {
    struct http_page page;
    char *url;
    int listener_fd; /* until the daemon owns it */
    int stop_pipe[2];
    struct MHD_Daemon *daemon;
    pthread_t thread;
    bool running;
    struct client clients[MOST_CLIENTS]; /* oldest first */
    size_t client_count;
    struct MHD_Response *answers[2]; /* plain and gzip, shared until the page changes */
};

static void forget_client(struct http *http, int fd)
{
    size_t kept = 0;
    for (size_t i = 0; i < http->client_count; i++)
        if (http->clients[i].fd != fd)
            http->clients[kept++] = http->clients[i];
    http->client_count = kept;
}

/* The library then finds the socket dead, and closes it. What was unsent is discarded. */
static void turn_oldest_away(struct http *http)
{
    int fd = http->clients[0].fd;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(fd, SHUT_RDWR);
    forget_client(http, fd);
}

static void on_connection(void *self, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode news)
{
    (void)context;
    struct http *http = self;
    int fd = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (news == MHD_CONNECTION_NOTIFY_CLOSED) {
        forget_client(http, fd);
        return;
    }
    if (http->client_count == MOST_CLIENTS)
        turn_oldest_away(http);
    http->clients[http->client_count++] = (struct client){fd, monotonic_now_ns() + LONGEST_STAY_NS};
}

/* NULL if it fails. */
static char *gzip(const char *text, size_t *size)
{
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)*size};
    if (*size > INT32_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                          GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = (uInt)deflateBound(&stream, *size);
    Bytef *packed = stream.next_out = xmalloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    *size = stream.total_out;
    return xrealloc(packed, *size, 1);
}

/* Takes the text. */
static struct MHD_Response *new_answer(char *text, const char *content_type, bool compress)
{
    size_t size = strlen(text);
    char *packed = compress ? gzip(text, &size) : NULL;
    if (packed)
        free(text);
    char *body = packed ? packed : text;
    struct MHD_Response *answer =
        mhd.create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!answer) {
        free(body);
        return NULL;
    }
    mhd.add_response_header(answer, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    mhd.add_response_header(answer, "X-Content-Type-Options", "nosniff");
    mhd.add_response_header(answer, MHD_HTTP_HEADER_CONNECTION, "close");
    mhd.add_response_header(answer, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    mhd.add_response_header(answer, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (packed)
        mhd.add_response_header(answer, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return answer;
}

static void drop_answers(struct http *http)
{
    for (size_t i = 0; i < COUNT_OF(http->answers); i++) {
        if (http->answers[i])
            mhd.destroy_response(http->answers[i]);
        http->answers[i] = NULL;
    }
}

static bool accepts_gzip(struct MHD_Connection *connection)
{
    const char *list =
        mhd.lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *gzip_at = list ? strstr(list, "gzip") : NULL;
    if (!gzip_at)
        return false;
    const char *weight = gzip_at + strcspn(gzip_at, ",=");
    return *weight != '=' || strtod(weight + 1, NULL) > 0;
}

static enum MHD_Result send_page(struct http *http, struct MHD_Connection *connection)
{
    const struct http_page *page = &http->page;
    if (page->refresh(page->self))
        drop_answers(http);
    bool compress = accepts_gzip(connection);
    struct MHD_Response **answer = &http->answers[compress];
    if (!*answer)
        *answer = new_answer(page->text(page->self), page->content_type, compress);
    return *answer ? mhd.queue_response(connection, MHD_HTTP_OK, *answer) : MHD_NO;
}

static enum MHD_Result send_directions(const struct http *http, struct MHD_Connection *connection,
                                       unsigned status)
{
    struct MHD_Response *answer =
        new_answer(xformat("schedwhy answers GET %s\n", http->page.path), "text/plain", false);
    if (!answer)
        return MHD_NO;
    enum MHD_Result result = mhd.queue_response(connection, status, answer);
    mhd.destroy_response(answer);
    return result;
}

/* It answers as soon as the headers are in, so a body is never read. */
static enum MHD_Result on_request(void *self, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **context)
{
    (void)version, (void)body, (void)body_size, (void)context;
    struct http *http = self;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return send_directions(http, connection, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (strcmp(path, http->page.path) == 0)
        return send_page(http, connection);
    return send_directions(http, connection, strcmp(path, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK);
}

/* False once it is told to stop. */
static bool wait_for_work(struct http *http)
{
    fd_set reads, writes, faults;
    FD_ZERO(&reads);
    FD_ZERO(&writes);
    FD_ZERO(&faults);
    int highest = http->stop_pipe[0];
    FD_SET(highest, &reads);
    mhd.get_fdset2(http->daemon, &reads, &writes, &faults, &highest, FD_SETSIZE);
    MHD_UNSIGNED_LONG_LONG pause_ms;
    bool hurried = mhd.get_timeout(http->daemon, &pause_ms) == MHD_YES && !pause_ms;
    struct timeval pause = {.tv_sec = !hurried};
    return select(highest + 1, &reads, &writes, &faults,
                  hurried || http->client_count ? &pause : NULL) < 0 ||
           !FD_ISSET(http->stop_pipe[0], &reads);
}

static void *serve_clients(void *self)
{
    struct http *http = self;
    http->page.enter_thread(http->page.self);
    while (wait_for_work(http)) {
        while (http->client_count && http->clients[0].deadline_ns <= monotonic_now_ns())
            turn_oldest_away(http);
        mhd.run(http->daemon);
    }
    return NULL;
}

static bool open_daemon(struct http *http, struct error *error)
{
    if (pipe(http->stop_pipe) != 0)
        return fail_errno(error, "cannot start the HTTP server");
    /* Those turned away take a round to close, and must not hold up the next. */
    if (http->stop_pipe[0] < FD_SETSIZE)
        http->daemon =
            mhd.start_daemon(MHD_NO_FLAG, 0, NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET,
                             http->listener_fd, MHD_OPTION_CONNECTION_LIMIT, 2U * MOST_CLIENTS,
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES,
                             MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
    if (http->daemon)
        http->listener_fd = -1;
    return http->daemon || fail(error, "cannot start the HTTP server");
}

struct http *http_new(const char *address, const struct http_page *page, struct error *error)
{
    struct http *http = xmalloc(sizeof *http);
    *http = (struct http){
        .page = *page, .listener_fd = listener_open(address, error), .stop_pipe = {-1, -1}};
    if (http->listener_fd >= 0) {
        char *bound = listener_address(http->listener_fd);
        http->url = xformat("http://%s%s", bound, page->path);
        free(bound);
        if (microhttpd_load(error) && open_daemon(http, error))
            return http;
    }
    http_free(http);
    return NULL;
}

bool http_start(struct http *http, struct error *error)
{
    /* Signals are meant to interrupt the caller's thread. */
    sigset_t former = signals_hold();
    int cause = pthread_create(&http->thread, NULL, serve_clients, http);
    signals_release(&former);
    http->running = cause == 0;
    return http->running || fail(error, "cannot start the HTTP server: %s", strerror(cause));
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    close_if_open(http->stop_pipe[1]);
    if (http->running)
        pthread_join(http->thread, NULL);
    if (http->daemon)
        mhd.stop_daemon(http->daemon);
    drop_answers(http);
    close_if_open(http->stop_pipe[0]);
    close_if_open(http->listener_fd);
    free(http->url);
    free(http);
}

const char *http_url(const struct http *http)
{
    return http->url;
}
