#pragma once

/* Events as Perfetto's FtraceEvent messages, each written as a field of a bundle. */

#include "engine/engine.h"

#define LONGEST_FTRACE_MESSAGE 160

/* What the message needs that the event may not say. */
struct ftrace_context {
    const struct engine *engine;
    int32_t current_tid; /* 0 if not known, since Perfetto insists on one */
    unsigned open_irq; /* the kind of the CPU's last hardirq entry; put_ftrace_message() sets it */
};

/* Writes nothing for an event that Perfetto has no message for. */
uint8_t *put_ftrace_message(uint8_t *at, const struct event *event, struct ftrace_context *context);
/* As if the text, of up to 80 bytes, had been written to trace_marker. */
uint8_t *put_ftrace_marker(uint8_t *at, int64_t time_ns, const char *text);
