#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/units.h"

#define MOST_LINKS 8
#define COPY_SIZE ((size_t)1 << 20)

struct output_file {
    char *shown_path;
    int fd;
    struct folder folder;
    char *name, *draft_name; /* in that folder; the draft is NULL for a stream */
    char *library_folder, *library_path;
    pid_t creator; /* a forked child must not clean up */
};

static struct output_file *volatile unfinished;

/* Safe in a signal handler. */
static void remove_unfinished(void)
{
    const struct output_file *file = unfinished;
    if (!file || file->creator != getpid())
        return;
    if (file->draft_name)
        unlinkat(file->folder.fd, file->draft_name, 0);
    if (file->library_path)
        unlink(file->library_path);
    if (file->library_folder)
        rmdir(file->library_folder);
}

static void on_fatal_signal(int number)
{
    remove_unfinished();
    raise(number);
}

static void watch_for_the_end(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    atexit(remove_unfinished);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            continue;
        action = (struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND};
        sigaction(signals[i], &action, NULL);
    }
}

static bool is_the_input(const struct stat *target, const char *input_path)
{
    struct stat input;
    return input_path &&
           (strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &input)
                                         : stat(input_path, &input)) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == target->st_dev &&
           input.st_ino == target->st_ino;
}

/* Between making a file and noting its name, a signal would leave it behind. */
static bool create_draft(struct output_file *file, struct error *error)
{
    sigset_t before = signals_hold();
    do {
        char *name = xformat(".schedwhy-%llx.part", (long long)monotonic_now_ns());
        file->fd = folder_create(&file->folder, name);
        if (file->fd >= 0)
            file->draft_name = name;
        else
            free(name);
    } while (file->fd < 0 && errno == EEXIST);
    signals_release(&before);
    return file->fd >= 0 || fail_errno(error, "cannot create %s", file->shown_path);
}

static bool move_to(struct output_file *file, const char *path, struct error *error)
{
    const char *name;
    folder_close(&file->folder);
    bool opened = folder_open(&file->folder, path, &name, error);
    free(file->name);
    file->name = xstrdup(*name ? name : ".");
    return opened;
}

/* Renaming over the link would destroy it, and it may be /dev/stdout. */
static bool follow_link(struct output_file *file, const struct stat *link, struct error *error)
{
    if (!file_is_ours(link))
        return fail(error, "will not follow %s: it is another user's link", file->shown_path);
    char target[PATH_MAX] = {0};
    if (readlinkat(file->folder.fd, file->name, target, sizeof target - 1) < 0)
        return fail_errno(error, "cannot follow %s", file->shown_path);
    char *path = xformat("%s%s", *target == '/' ? "" : file->folder.prefix, target);
    bool moved = move_to(file, path, error);
    free(path);
    return moved;
}

static bool open_target(struct output_file *file, const char *input_path, struct error *error)
{
    for (int links = 0; links <= MOST_LINKS; links++) {
        struct stat status;
        if (fstatat(file->folder.fd, file->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return errno == ENOENT ? create_draft(file, error)
                                   : fail_errno(error, "cannot create %s", file->shown_path);
        if (is_the_input(&status, input_path))
            return fail(error, "%s is the trace being read: give -o another name",
                        file->shown_path);
        if (S_ISREG(status.st_mode))
            return create_draft(file, error);
        if (S_ISDIR(status.st_mode))
            return fail(error, "%s is a folder: give -o a file's name", file->shown_path);
        file->fd = folder_open_stream(&file->folder, file->name);
        if (file->fd >= 0)
            return true;
        if (!S_ISLNK(status.st_mode))
            return fail(error, "will not write to %s: it is not a file, nor your pipe or device",
                        file->shown_path);
        if (!follow_link(file, &status, error))
            return false;
    }
    return fail(error, "cannot follow %s: too many links", file->shown_path);
}

static bool open_standard_output(struct output_file *file, const char *input_path,
                                 struct error *error)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && is_the_input(&status, input_path))
        return fail(error, "standard output is the trace being read");
    /* What `-- PROGRAM` prints must not end up in the file. */
    file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return (file->fd >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
           fail_errno(error, "cannot write the output");
}

struct output_file *output_file_open(const char *path, const char *input_path, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    struct output_file *file = xmalloc(sizeof *file);
    *file = (struct output_file){.shown_path = xstrdup(is_standard ? "the output" : path),
                                 .fd = -1,
                                 .folder.fd = -1,
                                 .creator = getpid()};
    unfinished = file;
    watch_for_the_end();
    if (is_standard ? open_standard_output(file, input_path, error)
                    : move_to(file, path, error) && open_target(file, input_path, error))
        return file;
    output_file_close(file);
    return NULL;
}

int output_file_fd(const struct output_file *file)
{
    return file->fd;
}

static char *private_folder(struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char *path = xformat("%s/schedwhy-XXXXXX", parent && *parent ? parent : "/var/tmp");
    if (mkdtemp(path))
        return path;
    fail_errno(error, "cannot make a temporary folder like %s (TMPDIR names another place)", path);
    free(path);
    return NULL;
}

/* Not beside the target: a library walks the path again, through whatever is there by then. */
const char *output_file_library_path(struct output_file *file, struct error *error)
{
    sigset_t before = signals_hold();
    if (!file->library_folder && (file->library_folder = private_folder(error)))
        file->library_path = xformat("%s/output", file->library_folder);
    signals_release(&before);
    return file->library_path;
}

static bool copy_all(int from_fd, int to_fd)
{
    char *buffer = xmalloc(COPY_SIZE);
    uint64_t offset = 0;
    size_t size;
    while ((size = read_all_at(from_fd, offset, buffer, COPY_SIZE)) > 0 &&
           write_all(to_fd, buffer, size))
        offset += size;
    bool copied = size == 0 && errno == 0;
    free(buffer);
    return copied;
}

static bool take_library_file(const struct output_file *file)
{
    int fd = open(file->library_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    file_make_private(fd);
    bool taken = (file->draft_name &&
                  renameat(AT_FDCWD, file->library_path, file->folder.fd, file->draft_name) == 0) ||
                 copy_all(fd, file->fd);
    close(fd);
    return taken;
}

bool output_file_commit(struct output_file *file, int write_errno, struct error *error)
{
    errno = write_errno;
    if (write_errno || (file->library_path && !take_library_file(file)))
        return fail_errno(error, "cannot write %s", file->shown_path);
    bool closed = close(file->fd) == 0;
    file->fd = -1;
    if (!closed || (file->draft_name &&
                    renameat(file->folder.fd, file->draft_name, file->folder.fd, file->name) != 0))
        return fail_errno(error, "cannot write %s", file->shown_path);
    return true;
}

void output_file_close(struct output_file *file)
{
    if (!file)
        return;
    remove_unfinished();
    unfinished = NULL;
    if (file->fd >= 0)
        close(file->fd);
    folder_close(&file->folder);
    free(file->shown_path);
    free(file->name);
    free(file->draft_name);
    free(file->library_folder);
    free(file->library_path);
    free(file);
}
