#pragma once

/* Brings the records to the survey, from a file, a pipe, a zstd stream or a folder of files. */

#include "source/perf/survey.h"

struct scan;

/*
 * Reads `size` bytes from `offset`, which must be its position if `input` is a pipe. Then, if
 * `folder` is not NULL, the files data.0, data.1 and so on in it. Borrows all three pointers.
 */
struct scan *scan_new(struct survey *survey, struct input *input, uint64_t offset, uint64_t size,
                      const char *folder);
/* Before the order is freed. */
void scan_free(struct scan *scan);

#define SCAN_TO_END UINT64_MAX

/* Reads one more block. Damage is no error: it ends the file, with a note. */
bool scan_more(struct scan *scan, struct error *error);
bool scan_ended(const struct scan *scan);
