#pragma once

/*
 * A process tree tells of threads some time after they first ran. This moves each description back
 * to the start of the life that it is about, and no further, since tids are reused.
 */

#include "source/perfetto/score.h"

struct processes;

/* Borrows the score. */
struct processes *processes_new(struct score *score);
void processes_free(struct processes *processes);

/* `boot_ns` is the packet's timestamp, or TIME_UNKNOWN. */
void processes_add_tree(struct processes *processes, struct extent bytes, int64_t boot_ns);
/* Takes the events of TOPIC_IDENTITY, in any order. */
void processes_add_event(struct processes *processes, const struct event *event);

/* Adds the descriptions to the score. A gap may hide a birth up to `last_gap_end_ns`. */
bool processes_place(struct processes *processes, int64_t boot_to_trace_ns, int64_t last_gap_end_ns,
                     struct error *error);
