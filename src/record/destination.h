#pragma once

/* Names and creates recordings, never over an existing file. */

#include <sys/types.h>

#include "base/error.h"

/* A folder, held open, and the name that recordings in it are based on. */
struct destination;

struct created_file {
    int fd;
    char *path;       /* the caller frees it */
    const char *name; /* its last part; NULL if it is a pipe or a device */
    ino_t inode;
};

/* `path` names a file or a folder. NULL is the working folder. */
struct destination *destination_open(const char *path, struct error *error);
void destination_close(struct destination *destination);

/* The file that was named, which may be a pipe or a device. In a folder, a free name. */
bool destination_create(struct destination *destination, struct created_file *file,
                        struct error *error);
/* NAME-001.swy and so on: each call takes the next that is free. */
bool destination_create_numbered(struct destination *destination, struct created_file *file,
                                 struct error *error);
bool destination_check_writable(const struct destination *destination, struct error *error);
/* Does nothing if the name has since been given to another file. */
bool destination_remove(const struct destination *destination, const struct created_file *file);
