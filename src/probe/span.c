#include "probe/span.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stop.h"

#define GRACE_NS NS_PER_S
/* How often to look at the command where a sandbox forbids pidfd_open(). */
#define BLIND_SLEEP_NS (20 * NS_PER_MS)

struct span {
    int64_t end_ns;
    pid_t command_pid;
    int command_fd; /* readable once it has exited */
    bool command_running;
    int command_status;
};

static _Noreturn void become_command(char **command, pid_t parent, int failure_fd)
{
    /* It must not outlive us, even if we are killed. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    if (getppid() == parent)
        execvp(command[0], command);
    int cause = errno;
    write_all(failure_fd, &cause, sizeof cause);
    _exit(127);
}

static bool start_command(struct span *span, char **command, struct error *error)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot run '%s'", command[0]);
    /* If it is inherited as ignored, the command's status is thrown away. */
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    span->command_pid = fork();
    if (span->command_pid == 0)
        become_command(command, parent, failure_pipe[1]);
    int cause = span->command_pid < 0 ? errno : 0;
    close(failure_pipe[1]);
    if (!cause) {
        span->command_running = true;
        span->command_fd = (int)syscall(SYS_pidfd_open, span->command_pid, 0);
        while (read(failure_pipe[0], &cause, sizeof cause) < 0 && errno == EINTR)
            continue;
    }
    close(failure_pipe[0]);
    errno = cause;
    return !cause || fail_errno(error, "cannot run '%s'", command[0]);
}

struct span *span_start(const struct live_span *plan, struct error *error)
{
    struct span *span = xmalloc(sizeof *span);
    *span = (struct span){.end_ns = INT64_MAX, .command_pid = ID_UNKNOWN, .command_fd = -1};
    stop_on_signals();
    if (plan->duration_ns != TIME_UNKNOWN)
        span->end_ns = monotonic_now_ns() + MIN(plan->duration_ns, TIME_MAX);
    if (span_has_command(plan) && !start_command(span, plan->command, error)) {
        span_free(span);
        return NULL;
    }
    return span;
}

void span_free(struct span *span)
{
    if (!span)
        return;
    span_finish(span);
    if (span->command_fd >= 0)
        close(span->command_fd);
    free(span);
}

int32_t span_command_pid(const struct span *span)
{
    return span->command_pid;
}

static bool command_runs(struct span *span)
{
    int status = 0;
    if (span->command_running && waitpid(span->command_pid, &status, WNOHANG) != 0) {
        span->command_running = false;
        span->command_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return span->command_running;
}

bool span_is_over(struct span *span)
{
    return (span->command_pid > 0 && !command_runs(span)) || stop_requested() ||
           monotonic_now_ns() >= span->end_ns;
}

static void poll_until(const struct span *span, int fd, int64_t until_ns, const sigset_t *mask)
{
    int64_t left_ns = MAX(until_ns, 0) - monotonic_now_ns();
    if (span->command_running && span->command_fd < 0)
        left_ns = MIN(left_ns, BLIND_SLEEP_NS);
    if (left_ns <= 0)
        return;
    struct pollfd watched[] = {{fd, POLLIN, 0}, {span->command_fd, POLLIN, 0}};
    struct timespec timeout = {left_ns / NS_PER_S, left_ns % NS_PER_S};
    ppoll(watched, COUNT_OF(watched), &timeout, mask);
}

void span_sleep(struct span *span, int fd, int64_t until_ns)
{
    /* A signal between the test and the sleep would otherwise go unnoticed. */
    sigset_t usual = signals_hold();
    if (!stop_requested())
        poll_until(span, fd, MIN(until_ns, span->end_ns), &usual);
    signals_release(&usual);
}

int span_finish(struct span *span)
{
    if (!command_runs(span))
        return span->command_status;
    kill(span->command_pid, SIGTERM);
    int64_t patience_ends_ns = monotonic_now_ns() + GRACE_NS;
    while (command_runs(span) && monotonic_now_ns() < patience_ends_ns)
        poll_until(span, -1, patience_ends_ns, NULL);
    if (command_runs(span) && kill(span->command_pid, SIGKILL) == 0)
        waitpid(span->command_pid, NULL, 0);
    span->command_running = false;
    span->command_status = 0;
    return 0;
}
