#include "support/read_trace.h"

struct read_trace *read_trace(struct input *input, unsigned wants)
{
    struct read_trace *trace = xcalloc(1, sizeof *trace);
    trace->input = input;
    trace->options.wants = wants;
    trace->source = source_open(input, &trace->options, &trace->error);
    ssize_t count = trace->source ? 1 : -1;
    while (count > 0) {
        ARRAY_RESERVE(trace->events, trace->events.count + EVENT_BATCH);
        count = trace->source->read(trace->source, trace->events.items + trace->events.count,
                                    &trace->error);
        trace->events.count += (size_t)MAX(count, 0);
    }
    trace->failed = count < 0;
    return trace;
}

void read_trace_free(struct read_trace *trace)
{
    if (trace->source)
        trace->source->close(trace->source);
    input_close(trace->input);
    free(trace->events.items);
    free(trace);
}

size_t count_events(const struct read_trace *trace, enum event_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->events.count; i++)
        count += trace->events.items[i].type == type;
    return count;
}
