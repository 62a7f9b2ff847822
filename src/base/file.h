#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* An unlinked file in $TMPDIR or /var/tmp, open for reading and writing; -1 on failure. */
int temporary_file(struct error *error);

/* False, with errno set, unless every byte was written. */
bool write_all(int fd, const void *bytes, size_t size);
/* Short only at the end of the file (errno is then 0) or on an error. */
size_t read_all_at(int fd, uint64_t offset, void *buffer, size_t size);
