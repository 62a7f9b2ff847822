#pragma once

/* Opens paths that a stranger's trace may have named. */

#include <stddef.h>
#include <stdint.h>

/* -1 unless it is a regular file with something in it. `path` and `inode` may be NULL. */
int open_regular_file(const char *path, uint64_t *inode);
/*
 * All of a regular file, /proc's included, with a NUL after it. The caller frees it. NULL if it
 * cannot be read or is longer than `most`.
 */
char *read_regular_file(const char *path, size_t most, size_t *size);
