#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/memory.h"

#define DEFAULT_STEM "schedwhy"
#define EXTENSION ".swy"

struct destination {
    struct folder folder;
    char *name; /* NULL if only a folder was named */
    unsigned last_number;
};

struct destination *destination_open(const char *path, struct error *error)
{
    struct destination *destination = xcalloc(1, sizeof *destination);
    const char *name;
    if (!folder_open(&destination->folder, path ? path : "", &name, error)) {
        destination_close(destination);
        return NULL;
    }
    if (*name && folder_enter(&destination->folder, name)) {
        free(destination->folder.prefix);
        destination->folder.prefix = xformat("%s/", path);
    } else if (*name) {
        destination->name = xstrdup(name);
    }
    return destination;
}

void destination_close(struct destination *destination)
{
    if (!destination)
        return;
    folder_close(&destination->folder);
    free(destination->name);
    free(destination);
}

static void name_file(const struct destination *destination, const char *name,
                      struct created_file *file)
{
    free(file->path);
    file->path = xformat("%s%s", destination->folder.prefix, name);
    file->name = file->path + strlen(destination->folder.prefix);
}

static bool create_new(const struct destination *destination, struct created_file *file)
{
    file->fd = folder_create(&destination->folder, file->name);
    struct stat status;
    if (file->fd >= 0 && fstat(file->fd, &status) == 0)
        file->inode = status.st_ino;
    return file->fd >= 0;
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
    file->fd = folder_open_stream(&destination->folder, file->name);
    file->name = NULL;
    if (file->fd >= 0)
        return true;
    errno = EEXIST;
    return cannot_create(file, error);
}

bool destination_check_writable(const struct destination *destination, struct error *error)
{
    return faccessat(destination->folder.fd, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
           fail_errno(error, "cannot create files in %s",
                      *destination->folder.prefix ? destination->folder.prefix
                                                  : "the working folder");
}

bool destination_remove(const struct destination *destination, const struct created_file *file)
{
    struct stat status;
    return file->name &&
           fstatat(destination->folder.fd, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_ino == file->inode && unlinkat(destination->folder.fd, file->name, 0) == 0;
}
