#pragma once

/* What comes before an event's fields: `name-tid (pid) [cpu] flags time: event:`, or perf's like.
 */

#include "source/text/scan.h"

struct prefix {
    struct span task;  /* from the line's start to the end of the name */
    struct span event; /* without perf's `subsystem:`; empty if the line names none */
    const char *fields;
    int64_t time_ns;
    int32_t tid, pid; /* either may be ID_UNKNOWN */
    uint64_t cpu;     /* not yet checked against CPU_LIMIT */
    uint8_t context;  /* enum context */
    bool from_perf;
    bool unitless_time; /* it had no decimal point */
};

/* `text` runs from the line's start to the end of the buffer. */
bool prefix_parse(struct span text, struct prefix *prefix);
/* False if the line has only a placeholder. */
bool prefix_comm(const struct prefix *prefix, struct comm *comm);
/* Stands for the buffer's name that trace-cmd puts first; 0 for the top-level buffer. */
uint64_t prefix_instance(const struct prefix *prefix);
