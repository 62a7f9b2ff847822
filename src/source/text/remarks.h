#pragma once

/* The lines between events: headers, loss markers, and what wraps or surrounds a trace. */

#include "source/text/scan.h"

enum remark_type {
    REMARK_NONE,
    REMARK_LOST,           /* `count` events (0: some) on `cpu`, before the next event */
    REMARK_BUFFER_STARTED, /* some CPU's oldest events were overwritten */
    REMARK_ENTRIES,        /* tracefs's header: `count` overwritten, of a machine with `cpu` CPUs */
    REMARK_CPU_COUNT,      /* trace-cmd's header: `cpu` CPUs */
    REMARK_PERF_LOST,      /* perf's warning, which does not say where */
    REMARK_ATRACE,         /* `TRACE:`, which a zlib stream may follow */
    REMARK_HTML,
    REMARK_DATA_BEGINS, /* in HTML */
    REMARK_DATA_ENDS,
};

struct remark {
    enum remark_type type;
    uint64_t cpu, count;
};

struct remark remark_parse(struct span line);
/* Whether a last line with no newline is a shell's, and not the start of an event. */
bool is_shell_prompt(struct span line);
/* If the line gives away a kind of text that is no trace, says so and what to do; else NULL. */
const char *other_text_advice(struct span line);
