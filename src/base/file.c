#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/stop.h"

#define READER_PATIENCE_MS 2000

int temporary_file(struct error *error)
{
    /* Not /tmp, which is often held in memory. */
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/var/tmp";
    char *path = xformat("%s/schedwhy-XXXXXX", directory);
    sigset_t before = signals_hold();
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot make a temporary file in %s (TMPDIR names another place)",
                   directory);
    else
        unlink(path);
    signals_release(&before);
    free(path);
    return fd;
}

/* A reader that has stalled must not keep alive a program that was told to end. */
static ssize_t write_unless_stalled(int fd, const void *bytes, size_t size)
{
    if (!stop_is_urgent())
        return write(fd, bytes, size);
    int ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, READER_PATIENCE_MS);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 ? write(fd, bytes, MIN(size, PIPE_BUF)) : -1;
}

bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write_unless_stalled(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

size_t read_all_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        errno = 0;
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            break;
    }
    return done;
}
