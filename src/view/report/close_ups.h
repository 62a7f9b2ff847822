#pragma once

/* The slices around the waits that matter most, in fixed memory. A short trace is kept whole. */

#include "trace/wait.h"
#include "view/report/best.h"

#define CLOSE_UP_SLICES 64

struct kept_slice {
    int64_t start_ns, end_ns;
    struct task_id task;
};

/* Consecutive slices of one CPU. */
struct close_up {
    unsigned cpu, count;
    int64_t own_score;     /* from any notable wait on this CPU */
    int64_t context_score; /* from the very worst waits, on any CPU */
    struct kept_slice slices[CLOSE_UP_SLICES];
};

struct close_ups;

struct close_ups *close_ups_new(void);
void close_ups_free(struct close_ups *close_ups);

void close_ups_add_slice(struct close_ups *close_ups, unsigned cpu, const struct kept_slice *slice);
/* At the wait's end: asks to keep what ran during it. */
void close_ups_claim(struct close_ups *close_ups, const struct wait *wait, int64_t score);

/* Once, at the end. */
void close_ups_finish(struct close_ups *close_ups);
/* Then, by falling importance; NULL after the last. */
const struct close_up *close_ups_get(const struct close_ups *close_ups, size_t rank);
/* Whether no slice was dropped. */
bool close_ups_are_complete(const struct close_ups *close_ups);
