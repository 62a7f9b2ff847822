#pragma once

/* Events that have a message each: FtraceEvent. */

#include "source/perfetto/fields.h"
#include "source/perfetto/states.h"
#include "source/perfetto/values.h"

struct decoding {
    struct states states;
    bool wants_irqs;
    uint64_t unreadable_events;
};

struct ftrace_event {
    uint64_t time_ns, tid, common_flags;
    uint64_t kind; /* the payload's field number */
    struct wire payload;
};

/* False if it is malformed. */
bool ftrace_parse_any_order(struct wire message, struct ftrace_event *event);

WIRE_INLINE bool ftrace_parse(struct wire message, struct ftrace_event *event)
{
    /* Perfetto itself always writes a timestamp, a pid and a payload, in that order. */
    const uint8_t *at = message.at;
    if (likely(*at++ == VARINT_TAG(FTRACE_TIMESTAMP))) {
        event->time_ns = wire_long_varint(&at);
        if (likely(*at++ == VARINT_TAG(FTRACE_PID) && at < message.end)) {
            event->tid = wire_medium_varint(&at);
            uint64_t tag = wire_short_varint(&at);
            if (likely((tag & 7) == WIRE_BYTES && at < message.end)) {
                uint64_t size = wire_varint(&at);
                event->kind = tag >> 3;
                event->common_flags = VALUE_ABSENT;
                event->payload = (struct wire){at, message.end};
                if (likely(at <= message.end && size == wire_size(event->payload)))
                    return true;
                if (at + 2 <= message.end && size == wire_size(event->payload) - 2 &&
                    at[size] == VARINT_TAG(FTRACE_COMMON_FLAGS) && at[size + 1] < 0x80) {
                    event->payload.end = at + size;
                    event->common_flags = at[size + 1];
                    return true;
                }
            }
        }
    }
    /* A copy, so that the caller's can stay in registers. */
    struct ftrace_event parsed;
    bool well_formed = ftrace_parse_any_order(message, &parsed);
    *event = parsed;
    return well_formed;
}

enum ftrace_topic {
    TOPIC_NONE, /* of no use here */
    TOPIC_SCHEDULING,
    TOPIC_IDENTITY, /* a thread is born or changes its name */
    TOPIC_IRQ,
};

static inline enum ftrace_topic ftrace_topic(uint64_t kind)
{
    static const uint8_t topics[] = {
        [FTRACE_SCHED_SWITCH] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_WAKING] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_WAKEUP] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_MIGRATE_TASK] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_PI_SETPRIO] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_PROCESS_EXIT] = TOPIC_SCHEDULING,
        [FTRACE_SCHED_WAKEUP_NEW] = TOPIC_IDENTITY,
        [FTRACE_SCHED_PROCESS_FORK] = TOPIC_IDENTITY,
        [FTRACE_SCHED_PROCESS_EXEC] = TOPIC_IDENTITY,
        [FTRACE_TASK_NEWTASK] = TOPIC_IDENTITY,
        [FTRACE_TASK_RENAME] = TOPIC_IDENTITY,
        [FTRACE_IRQ_HANDLER_ENTRY] = TOPIC_IRQ,
        [FTRACE_IRQ_HANDLER_EXIT] = TOPIC_IRQ,
        [FTRACE_SOFTIRQ_ENTRY] = TOPIC_IRQ,
        [FTRACE_SOFTIRQ_EXIT] = TOPIC_IRQ,
        [FTRACE_IPI_ENTRY] = TOPIC_IRQ,
        [FTRACE_IPI_EXIT] = TOPIC_IRQ,
        [FTRACE_LOCAL_TIMER_ENTRY] = TOPIC_IRQ,
        [FTRACE_LOCAL_TIMER_EXIT] = TOPIC_IRQ,
    };
    return kind < COUNT_OF(topics) ? topics[kind] : TOPIC_NONE;
}

static inline bool ftrace_is_wanted(const struct decoding *decoding, enum ftrace_topic topic)
{
    return topic != TOPIC_NONE && (topic != TOPIC_IRQ || decoding->wants_irqs);
}

/* Decodes up to `room` of the wanted events among a bundle's fields, and moves past them. */
size_t ftrace_decode(struct decoding *decoding, struct wire *fields, uint16_t cpu,
                     struct event *events, size_t room);
