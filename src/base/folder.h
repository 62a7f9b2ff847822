#pragma once

/*
 * Creating files safely, though root does it in folders that others can write to. The folder is
 * held open, and no other user's link is followed.
 */

#include <sys/stat.h>

#include "base/error.h"

struct folder {
    int fd;
    char *prefix; /* as typed, with its last slash; empty for the working folder */
};

/* Opens the folder that `path` is in, and points `*name` at the rest. Close it even on failure. */
bool folder_open(struct folder *folder, const char *path, const char **name, struct error *error);
void folder_close(struct folder *folder);
/* Moves down to `name`, but leaves the prefix. Another user's link fails with ELOOP. */
bool folder_enter(struct folder *folder, const char *name);

/* A new private file, open for writing; -1, with errno set, if the name is taken. */
int folder_create(const struct folder *folder, const char *name);
/* Our own pipe or device, such as /dev/null or the /dev/fd/63 of a shell's >(...); or else -1. */
int folder_open_stream(const struct folder *folder, const char *name);

/* It belongs to root, to us, or to whoever ran sudo. */
bool file_is_ours(const struct stat *status);
/* Mode 0600, and owned by whoever ran sudo. */
void file_make_private(int fd);
