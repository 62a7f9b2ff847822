#pragma once

/* The flight recorder's files: one being written at most, and the earlier ones within their caps.
 */

#include "record/ring.h"
#include "trace/facts.h"

struct capture_options {
    const char *path; /* NAME.swy gives NAME-001.swy and so on; a folder or NULL picks the name */
    /* Past either, the oldest file of this run makes way. */
    int64_t most_files, most_bytes;
    void *self;
    /* A sentence for the user, which may hold a thread's name: a file was saved, removed or lost.
     */
    void (*tell)(void *self, const char *news);
};

struct capture_totals {
    uint64_t saved, removed, failed;
};

/* How a file's note on its occasion begins. */
#define SAVED_BECAUSE "saved because "

struct captures;

struct captures *captures_new(const struct capture_options *options, struct error *error);
void captures_free(struct captures *captures);

/* Opens the next file, whose first chunk will be `start`. It borrows the facts. */
bool capture_begin(struct captures *captures, const struct trace_facts *facts,
                   const struct kept_chunk *start);
/* False if the file can take no more. */
bool capture_add(struct captures *captures, const struct swy_chunk *chunk);
/* Follows each begin, even a failed one, and tells the user. The file notes the `reason`. */
void capture_end(struct captures *captures, const char *reason);

struct capture_totals captures_totals(const struct captures *captures);
