#pragma once

/* A queue of equal-sized records that can be filled in later. It overflows to a temporary file. */

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct spool;

/* Keeps at most twice `buffered` records in memory. */
struct spool *spool_new(size_t record_size, size_t buffered);
void spool_free(struct spool *spool);

/* Adds a zeroed record, and returns its ticket. */
uint64_t spool_reserve(struct spool *spool);
/* For a record that has not been popped. */
void spool_fill(struct spool *spool, uint64_t ticket, const void *record);
/* The oldest record, until the next call; NULL if there is none, or the file has failed. */
const void *spool_peek(struct spool *spool);
void spool_pop(struct spool *spool);
/* NULL unless the file has failed. */
const struct error *spool_error(const struct spool *spool);
