#pragma once

#include "base/memory.h"
#include "probe/bpf/stream_format.h"
#include "trace/event.h"

/* One note gives at most this many events: a line of cgroups, and all about a thread. */
#define MOST_EVENTS_AT_ONCE (CGROUP_DEPTH_LIMIT + 8)

/* The events being handed out. Whoever fills it leaves room for MOST_EVENTS_AT_ONCE. */
struct batch {
    struct event *next;
    int64_t time_ns;  /* of the latest event, on our clock */
    int64_t shift_ns; /* from BPF's clock to ours, which differ in a time namespace */
};

/* The caller fills in the event's member. */
static inline struct event *batch_add(struct batch *batch, enum event_type type, unsigned cpu,
                                      int32_t tid)
{
    struct event *event = batch->next++;
    event->time_ns = batch->time_ns;
    event->type = (uint8_t)type;
    event->flags = 0;
    event->cpu = (uint16_t)cpu;
    event->tid = tid;
    return event;
}

/* Takes a time on BPF's clock. What comes too late for its place is put at the present one. */
static inline void batch_advance(struct batch *batch, int64_t time_ns)
{
    batch->time_ns = MAX(batch->time_ns, time_ns + batch->shift_ns);
}
