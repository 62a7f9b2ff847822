#pragma once

/* The optional sections that describe the machine and the command. */

#include "source/perf/header.h"

/* Only damaged event formats are an error: without the others, less is known. */
bool perf_feature_read(struct perf_header *header, uint64_t feature, struct cursor *cursor,
                       struct error *error);
void perf_feature_take_build_id(struct perf_header *header, const uint8_t *record, size_t size);
