#pragma once

/* The description of a kernel's events that starts a trace.dat, and that perf.data embeds. */

#include "source/tracepoint/cursor.h"
#include "source/tracepoint/tracepoints.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
#define TRACING_MAGIC_SIZE 10

struct tracing_data {
    char version[16];
    uint32_t page_size;
    /* Where a ring buffer page keeps its length, which is a kernel `long`, and its events. */
    struct field page_commit, page_data;
    struct tracepoints tracepoints;
};

/* The parts, in the order of the file. Each leaves `cursor->failed` set if it is damaged. */
bool tracing_data_read_start(struct tracing_data *data, struct cursor *cursor, struct error *error);
void tracing_data_read_page_layout(struct tracing_data *data, struct cursor *cursor);
void tracing_data_read_ftrace_formats(struct tracing_data *data, struct cursor *cursor);
void tracing_data_read_event_formats(struct tracing_data *data, struct cursor *cursor);

/* The last three parts where they follow one another, and then tracepoints_finish(). */
bool tracing_data_read_formats(struct tracing_data *data, struct cursor *cursor,
                               struct error *error);
