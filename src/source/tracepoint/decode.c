#include "source/tracepoint/decode.h"

#define CLONE_THREAD_FLAG 0x10000

bool payload_distant_name(const uint8_t *bytes, size_t size, struct field field, struct comm *comm)
{
    *comm = (struct comm){{0}};
    if (field.storage == STORED_NOWHERE)
        return false;
    uint32_t place = load_u32(bytes + field.offset);
    size_t offset = place & 0xffff, length = place >> 16;
    if (field.storage == STORED_AT_DISTANCE)
        offset += field.offset + sizeof place;
    if (offset + length > size)
        return false;
    *comm = comm_from((const char *)bytes + offset, length);
    return true;
}

static void take_name(struct payload payload, struct event *event, struct comm *comm)
{
    if (payload_name(payload, FIELD_COMM, comm))
        event->flags |= EVENT_NAMED;
}

static void decode_irq(struct payload payload, struct event *event)
{
    static const struct comm softirqs[] = {{"HI"},      {"TIMER"},    {"NET_TX"},  {"NET_RX"},
                                           {"BLOCK"},   {"IRQ_POLL"}, {"TASKLET"}, {"SCHED"},
                                           {"HRTIMER"}, {"RCU"}};
    enum tracepoint_kind kind = payload.tracepoint->kind;
    int32_t number = kind == TRACEPOINT_VECTOR ? ID_UNKNOWN : payload_int(payload, FIELD_VALUE);
    event->tid = ID_UNKNOWN;
    event->irq.context = kind == TRACEPOINT_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ;
    event->irq.number = MAX(number, ID_UNKNOWN);
    take_name(payload, event, &event->irq.name);
    if (event->type == EVENT_IRQ_EXIT || kind == TRACEPOINT_HARDIRQ)
        return;
    if (kind == TRACEPOINT_VECTOR || (uint32_t)number < COUNT_OF(softirqs)) {
        event->irq.name =
            kind == TRACEPOINT_VECTOR ? payload.tracepoint->vector_name : softirqs[number];
        event->flags |= EVENT_NAMED;
    }
}

static bool decode_fork(struct payload payload, struct event *event)
{
    bool has_flags = payload.tracepoint->kind == TRACEPOINT_NEW_TASK;
    event->fork.parent_tid = payload_int(payload, has_flags ? FIELD_CURRENT : FIELD_OTHER_TID);
    event->fork.is_thread = has_flags && (payload_int(payload, FIELD_VALUE) & CLONE_THREAD_FLAG);
    event->fork.pid = has_flags && !event->fork.is_thread ? event->tid : ID_UNKNOWN;
    take_name(payload, event, &event->fork.comm);
    return event->fork.parent_tid >= 0;
}

static void decode_boost(struct payload payload, struct event *event)
{
    int32_t current = payload_int(payload, FIELD_CURRENT);
    event->boost.old_prio = payload_prio(payload, FIELD_PRIO);
    event->boost.new_prio = payload_prio(payload, FIELD_OTHER_PRIO);
    /* A thread raises a lock's owner as it blocks on the lock. */
    bool donated =
        event->boost.new_prio < event->boost.old_prio && current > 0 && current != event->tid;
    event->boost.donor_tid = donated ? current : ID_UNKNOWN;
}

bool decode_uncommon(const struct tracepoint *tracepoint, const uint8_t *bytes, size_t size,
                     struct event *event)
{
    struct payload payload = {tracepoint, bytes, size};
    event->flags = 0;
    if (tracepoint_is_irq(tracepoint)) {
        decode_irq(payload, event);
        return true;
    }
    if (!payload_has(payload, FIELD_TID) || (event->tid = payload_int(payload, FIELD_TID)) < 0)
        return false;
    switch (tracepoint->kind) {
    case TRACEPOINT_MIGRATE:
        event->migrate.from_cpu = payload_cpu(payload, FIELD_OTHER_CPU);
        event->migrate.to_cpu = payload_cpu(payload, FIELD_CPU);
        take_name(payload, event, &event->migrate.comm);
        return event->migrate.to_cpu != CPU_UNKNOWN;
    case TRACEPOINT_FORK:
    case TRACEPOINT_NEW_TASK:
        return decode_fork(payload, event);
    case TRACEPOINT_EXEC:
        event->exec.old_tid = payload_int(payload, FIELD_OTHER_TID);
        return event->exec.old_tid >= 0;
    case TRACEPOINT_RENAME:
        take_name(payload, event, &event->name.comm);
        return event->flags & EVENT_NAMED;
    case TRACEPOINT_BOOST:
        decode_boost(payload, event);
        return true;
    default:
        return true;
    }
}
