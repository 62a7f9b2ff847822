#pragma once

#include <sys/types.h>

#include "trace/event.h"
#include "trace/facts.h"

#define EVENT_BATCH 256

/* Work that a source may skip unless the command asks for it. */
enum source_want {
    WANT_STACKS = 1,
    WANT_IRQS = 2,
    WANT_WAKEUPS = 4, /* sched_wakeup as well as sched_waking */
};

/* Events in time order, from a file or the kernel. A reader embeds this as its first member. */
struct source {
    /*
     * Fills up to EVENT_BATCH events and returns how many: 0 at the end, -1 on an error. Damage
     * that leaves something to report is no error: it sets `facts.truncated`, with a note.
     * A live source returns several times a second, if only with an EVENT_CLOCK.
     */
    ssize_t (*read)(struct source *source, struct event *batch, struct error *error);
    /* Frees the source and its facts. */
    void (*close)(struct source *source);
    struct trace_facts facts;
};
