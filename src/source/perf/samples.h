#pragma once

/* Turns a tracepoint's sample into an event. */

#include "source/perf/records.h"
#include "source/tracepoint/decode.h"

/* Who was running. The first two are in the recorder's pid namespace. */
struct sample_task {
    int32_t pid, tid, host_tid;
};

static inline void event_set_current_pid(struct event *event, int32_t pid)
{
    if (event->type == EVENT_SWITCH)
        event->switched.prev_pid = pid;
    else if (event->type <= EVENT_WAKEUP_NEW)
        event->wake.current_pid = pid;
}

/* False if it is damaged: the event is then a gap, so that no wait is built on its absence. */
static inline __attribute__((always_inline)) bool sample_decode(const struct attr *attr,
                                                                const uint8_t *sample,
                                                                struct event *event,
                                                                struct sample_task *task)
{
    int64_t time_ns = (int64_t)load_u64(sample + attr->time_at);
    uint32_t cpu = load_u32(sample + attr->cpu_at);
    const uint8_t *raw = attr->sample_type & (SAMPLE_READ | SAMPLE_CALLCHAIN)
                             ? sample_parts(attr, sample).raw
                             : sample + attr->fixed_size;
    ptrdiff_t room = raw ? sample + record_size(sample) - raw - 4 : -1;
    if (likely(room >= 0 && load_u32(raw) <= (size_t)room && cpu < CPU_LIMIT)) {
        struct payload payload = {attr->tracepoint, raw + 4, load_u32(raw)};
        if (likely(payload_decode(payload, event))) {
            *task =
                (struct sample_task){ID_UNKNOWN, ID_UNKNOWN, payload_int(payload, FIELD_CURRENT)};
            if (likely(attr->tid_at)) {
                task->pid = (int32_t)load_u32(sample + attr->tid_at);
                task->tid = (int32_t)load_u32(sample + attr->tid_at + 4);
            }
            event_set_current_pid(event, task->tid == task->host_tid ? MAX(task->pid, ID_UNKNOWN)
                                                                     : ID_UNKNOWN);
            event->time_ns = time_ns;
            event->cpu = (uint16_t)cpu;
            return true;
        }
    }
    *event = gap_event(cpu < CPU_LIMIT ? cpu : 0, time_ns, time_ns, 1);
    return false;
}
