#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

#ifdef O_PATH
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#else
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#endif

/* -1 unless we are root by way of sudo. */
static int64_t sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    int64_t id;
    return geteuid() == 0 && text && parse_count(text, UINT32_MAX - 1, &id) ? id : -1;
}

bool file_is_ours(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid() ||
           (int64_t)status->st_uid == sudo_id("SUDO_UID");
}

void file_make_private(int fd)
{
    /* Some file systems have no owners. The file is then as private as they allow. */
    if (fchmod(fd, PRIVATE_MODE) == 0 && sudo_id("SUDO_UID") >= 0)
        (void)!fchown(fd, (uid_t)sudo_id("SUDO_UID"), (gid_t)sudo_id("SUDO_GID"));
}

bool folder_enter(struct folder *folder, const char *name)
{
    struct stat status;
    if (fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && !file_is_ours(&status)) {
        errno = ELOOP;
        return false;
    }
    int fd = openat(folder->fd, name, FOLDER_FLAGS | (is_link ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return false;
    close(folder->fd);
    folder->fd = fd;
    return true;
}

bool folder_open(struct folder *folder, const char *path, const char **name, struct error *error)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    folder->prefix = xstrndup(path, (size_t)(*name - path));
    folder->fd = open(*path == '/' ? "/" : ".", FOLDER_FLAGS);
    bool entered = folder->fd >= 0 || fail_errno(error, "cannot open the folder");
    char *parts = xstrdup(folder->prefix), *rest;
    for (char *part = strtok_r(parts, "/", &rest); entered && part;
         part = strtok_r(NULL, "/", &rest)) {
        if (folder_enter(folder, part))
            continue;
        entered = errno == ELOOP
                      ? fail(error, "will not follow %s in %s: it is another user's link", part,
                             folder->prefix)
                      : fail_errno(error, "cannot open %s", folder->prefix);
    }
    free(parts);
    return entered;
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->prefix);
    *folder = (struct folder){.fd = -1};
}

int folder_create(const struct folder *folder, const char *name)
{
    int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    if (fd >= 0)
        file_make_private(fd);
    return fd;
}

static bool is_our_stream(const struct stat *status)
{
    return (S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode)) && file_is_ours(status);
}

int folder_open_stream(const struct folder *folder, const char *name)
{
    struct stat link, target, opened;
    if (fstatat(folder->fd, name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        fstatat(folder->fd, name, &target, 0) != 0 || !file_is_ours(&link) ||
        !is_our_stream(&target))
        return -1;
    int fd = openat(folder->fd, name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, &opened) != 0 || opened.st_dev != target.st_dev ||
                    opened.st_ino != target.st_ino)) {
        close(fd);
        return -1;
    }
    return fd;
}
