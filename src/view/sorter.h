#pragma once

/* Sorts any number of equal-sized records in bounded memory, through a temporary file. */

#include <stddef.h>

#include "base/error.h"

#define SORTER_MEMORY (6U << 20)

struct sorter;

/* `compare` answers as for qsort. Equal records keep their order. */
struct sorter *sorter_new(size_t record_size, size_t memory,
                          int (*compare)(const void *a, const void *b, const void *context),
                          const void *context);
void sorter_free(struct sorter *sorter);

void sorter_add(struct sorter *sorter, const void *record);
/* After the last add. The record lasts until the next call; NULL at the end, or on a failure. */
const void *sorter_next(struct sorter *sorter);
/* NULL unless the file has failed. */
const struct error *sorter_error(const struct sorter *sorter);
