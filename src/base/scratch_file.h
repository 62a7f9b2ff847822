#pragma once

/* A temporary file that is made on first use, and remembers its first failure. */

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Start it zeroed. */
struct scratch_file {
    bool opened, failed;
    int fd;
    struct error error;
};

/* These do nothing once it has failed. */
void scratch_write(struct scratch_file *file, uint64_t offset, const void *bytes, size_t size);
void scratch_read(struct scratch_file *file, uint64_t offset, void *bytes, size_t size);
void scratch_close(struct scratch_file *file);
