#pragma once

/* An event's own fields, in the kernel's `key=value` layout or that of libtraceevent's plugin. */

#include "source/text/prefix.h"
#include "trace/event.h"

enum line_kind {
    LINE_OTHER,
    LINE_SWITCH,
    LINE_WAKING,
    LINE_WAKEUP,
    LINE_WAKEUP_NEW,
    LINE_MIGRATE,
    LINE_FORK,
    LINE_NEW_TASK,
    LINE_EXEC,
    LINE_EXIT,
    LINE_RENAME,
    LINE_BOOST,
    LINE_FIRST_IRQ,
    LINE_IRQ_ENTRY = LINE_FIRST_IRQ,
    LINE_IRQ_EXIT,
    LINE_SOFTIRQ_ENTRY,
    LINE_SOFTIRQ_EXIT,
    LINE_VECTOR_ENTRY,
    LINE_VECTOR_EXIT,
    LINE_KIND_COUNT,
};

struct line {
    struct prefix prefix;
    const char *buffer_end;
    unsigned newlines_in_names;
    bool plugin_layout; /* set by a switch */
};

enum line_kind line_kind_of(const struct prefix *prefix);
/*
 * Fills in all of `event` but its time and CPU, and returns where the fields end: on a later line
 * if a name holds a newline. NULL if they do not parse.
 */
const char *fields_parse(enum line_kind kind, struct line *line, struct event *event);
/* Whether text that did not parse seems to hold one of these events. */
bool mentions_scheduler_event(struct span text);
