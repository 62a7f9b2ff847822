#pragma once

#include "source/format.h"

/* A whole trace in memory, with the source left open so that its facts can be checked. */
struct read_trace {
    struct input *input;
    struct read_options options;
    struct source *source; /* NULL if it could not be opened */
    bool failed;
    struct error error;
    ARRAY(struct event) events; /* pointers in them are stale */
};

/* Takes over the input. */
struct read_trace *read_trace(struct input *input, unsigned wants);
void read_trace_free(struct read_trace *trace);
size_t count_events(const struct read_trace *trace, enum event_type type);
