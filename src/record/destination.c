#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

#define DEFAULT_STEM "schedwhy"
#define EXTENSION ".swy"
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

#ifdef O_PATH
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#else
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#endif

struct destination {
    int folder_fd;
    char *prefix; /* the folder as typed, with its last slash */
    char *name;   /* NULL if only a folder was named */
    unsigned last_number;
};

/* -1 unless we are root by way of sudo. */
static int64_t sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    int64_t id;
    return geteuid() == 0 && text && parse_count(text, UINT32_MAX - 1, &id) ? id : -1;
}

static bool is_ours(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid() ||
           (int64_t)status->st_uid == sudo_id("SUDO_UID");
}

/* Moves down to `name`. Another user's link fails with ELOOP. */
static bool enter(struct destination *destination, const char *name)
{
    struct stat status;
    if (fstatat(destination->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && !is_ours(&status)) {
        errno = ELOOP;
        return false;
    }
    int fd = openat(destination->folder_fd, name, FOLDER_FLAGS | (is_link ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return false;
    close(destination->folder_fd);
    destination->folder_fd = fd;
    return true;
}

static bool enter_prefix(struct destination *destination, struct error *error)
{
    destination->folder_fd = open(*destination->prefix == '/' ? "/" : ".", FOLDER_FLAGS);
    bool entered = destination->folder_fd >= 0 || fail_errno(error, "cannot open the folder");
    char *parts = xstrdup(destination->prefix), *rest;
    for (char *part = strtok_r(parts, "/", &rest); entered && part;
         part = strtok_r(NULL, "/", &rest)) {
        if (enter(destination, part))
            continue;
        entered = errno == ELOOP
                      ? fail(error, "will not follow %s in %s: it is another user's link", part,
                             destination->prefix)
                      : fail_errno(error, "cannot open %s", destination->prefix);
    }
    free(parts);
    return entered;
}

struct destination *destination_open(const char *path, struct error *error)
{
    path = path ? path : "";
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct destination *destination = xcalloc(1, sizeof *destination);
    destination->prefix = xstrndup(path, (size_t)(name - path));
    if (!enter_prefix(destination, error)) {
        destination_close(destination);
        return NULL;
    }
    if (*name && enter(destination, name)) {
        free(destination->prefix);
        destination->prefix = xformat("%s/", path);
    } else if (*name) {
        destination->name = xstrdup(name);
    }
    return destination;
}

void destination_close(struct destination *destination)
{
    if (!destination)
        return;
    if (destination->folder_fd >= 0)
        close(destination->folder_fd);
    free(destination->prefix);
    free(destination->name);
    free(destination);
}

static void name_file(const struct destination *destination, const char *name,
                      struct created_file *file)
{
    free(file->path);
    file->path = xformat("%s%s", destination->prefix, name);
    file->name = file->path + strlen(destination->prefix);
}

static bool create_new(const struct destination *destination, struct created_file *file)
{
    file->fd = openat(destination->folder_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      PRIVATE_MODE);
    struct stat status;
    if (file->fd < 0)
        return false;
    if (fstat(file->fd, &status) == 0)
        file->inode = status.st_ino;
    /* Some file systems have no owners. The recording is then as private as they allow. */
    if (fchmod(file->fd, PRIVATE_MODE) == 0 && sudo_id("SUDO_UID") >= 0)
        (void)!fchown(file->fd, (uid_t)sudo_id("SUDO_UID"), (gid_t)sudo_id("SUDO_GID"));
    return true;
}

static bool is_stream(const struct stat *status)
{
    return (S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode)) && is_ours(status);
}

/* Such as /dev/null, or the /dev/fd/63 of a shell's >(...). */
static bool open_stream(const struct destination *destination, struct created_file *file)
{
    struct stat link, target, opened;
    if (fstatat(destination->folder_fd, file->name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        fstatat(destination->folder_fd, file->name, &target, 0) != 0 || !is_ours(&link) ||
        !is_stream(&target))
        return false;
    file->fd = openat(destination->folder_fd, file->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0)
        return false;
    if (fstat(file->fd, &opened) != 0 || opened.st_dev != target.st_dev ||
        opened.st_ino != target.st_ino) {
        close(file->fd);
        return false;
    }
    file->name = NULL;
    return true;
}

static bool cannot_create(struct created_file *file, struct error *error)
{
    if (errno == EEXIST)
        fail(error, "%s exists, and nothing is overwritten: remove it, or give -o another name",
             file->path);
    else
        fail_errno(error, "cannot create %s", file->path);
    free(file->path);
    *file = (struct created_file){.fd = -1};
    return false;
}

bool destination_create_numbered(struct destination *destination, struct created_file *file,
                                 struct error *error)
{
    const char *stem = destination->name ? destination->name : DEFAULT_STEM;
    size_t length = strlen(stem);
    if (length > strlen(EXTENSION) && strcmp(stem + length - strlen(EXTENSION), EXTENSION) == 0)
        length -= strlen(EXTENSION);
    *file = (struct created_file){0};
    do {
        char *name = xformat("%.*s-%03u" EXTENSION, (int)length, stem, ++destination->last_number);
        name_file(destination, name, file);
        free(name);
        if (create_new(destination, file))
            return true;
    } while (errno == EEXIST);
    return cannot_create(file, error);
}

bool destination_create(struct destination *destination, struct created_file *file,
                        struct error *error)
{
    *file = (struct created_file){0};
    name_file(destination, destination->name ? destination->name : DEFAULT_STEM EXTENSION, file);
    if (create_new(destination, file))
        return true;
    if (errno != EEXIST)
        return cannot_create(file, error);
    if (!destination->name) {
        free(file->path);
        return destination_create_numbered(destination, file, error);
    }
    if (open_stream(destination, file))
        return true;
    errno = EEXIST;
    return cannot_create(file, error);
}

bool destination_check_writable(const struct destination *destination, struct error *error)
{
    return faccessat(destination->folder_fd, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
           fail_errno(error, "cannot create files in %s",
                      *destination->prefix ? destination->prefix : "the working folder");
}

bool destination_remove(const struct destination *destination, const struct created_file *file)
{
    struct stat status;
    return file->name &&
           fstatat(destination->folder_fd, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_ino == file->inode && unlinkat(destination->folder_fd, file->name, 0) == 0;
}
