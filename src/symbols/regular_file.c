#include "symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define READ_STEP 65536

/* Merely opening a device can act on it, so look first; and look again, in case it was swapped. */
static int open_checked(const char *path, off_t least_size, struct stat *status)
{
    if (!path || stat(path, status) != 0 || !S_ISREG(status->st_mode) ||
        status->st_size < least_size)
        return -1;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode))) {
        close(fd);
        return -1;
    }
    return fd;
}

int open_regular_file(const char *path, uint64_t *inode)
{
    /* Files such as /proc/kmsg and trace_pipe, which a read would drain, have no size. */
    struct stat status;
    int fd = open_checked(path, 1, &status);
    if (fd >= 0 && inode)
        *inode = status.st_ino;
    return fd;
}

char *read_regular_file(const char *path, size_t most, size_t *size)
{
    struct stat status;
    int fd = open_checked(path, 0, &status);
    if (fd < 0)
        return NULL;
    ARRAY(char) text = {0};
    ssize_t got;
    do {
        ARRAY_RESERVE(text, text.count + READ_STEP + 1);
        got = read(fd, text.items + text.count, READ_STEP);
        text.count += (size_t)MAX(got, 0);
    } while ((got > 0 || (got < 0 && errno == EINTR)) && text.count <= most);
    close(fd);
    if (got != 0) {
        free(text.items);
        return NULL;
    }
    text.items[text.count] = '\0';
    *size = text.count;
    return text.items;
}
