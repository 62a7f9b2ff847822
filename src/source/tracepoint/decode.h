#pragma once

/* Turns a tracepoint's payload into an event. The two common kinds are inline, for speed. */

#include "base/bytes.h"
#include "source/common_flags.h"
#include "source/tracepoint/tracepoints.h"

struct payload {
    const struct tracepoint *tracepoint;
    const uint8_t *bytes;
    size_t size;
};

static inline bool payload_has(struct payload payload, enum field_role role)
{
    return payload.tracepoint->fields[role].storage != STORED_NOWHERE;
}

static inline int32_t payload_int(struct payload payload, enum field_role role)
{
    return (int32_t)load_u32(payload.bytes + payload.tracepoint->fields[role].offset);
}

static inline int16_t payload_prio(struct payload payload, enum field_role role)
{
    return payload_has(payload, role) ? (int16_t)payload_int(payload, role) : PRIO_UNKNOWN;
}

static inline int16_t payload_cpu(struct payload payload, enum field_role role)
{
    bool known = payload_has(payload, role) && (uint32_t)payload_int(payload, role) < CPU_LIMIT;
    return known ? (int16_t)payload_int(payload, role) : CPU_UNKNOWN;
}

static inline enum context payload_context(struct payload payload)
{
    if (!payload_has(payload, FIELD_FLAGS))
        return CONTEXT_UNKNOWN;
    return context_of_common_flags(payload.bytes[payload.tracepoint->fields[FIELD_FLAGS].offset]);
}

bool payload_distant_name(const uint8_t *bytes, size_t size, struct field field, struct comm *comm);

/* False, with an empty name, if there is none. */
static inline bool payload_name(struct payload payload, enum field_role role, struct comm *comm)
{
    struct field field = payload.tracepoint->fields[role];
    if (field.storage != STORED_IN_PLACE)
        return payload_distant_name(payload.bytes, payload.size, field, comm);
    memcpy(comm, payload.bytes + field.offset, sizeof *comm);
    /* Only when needed: a store of one byte would stall the next load of the whole name. */
    if (unlikely(payload.bytes[field.offset + sizeof *comm - 1]))
        comm->text[sizeof *comm - 1] = '\0';
    return true;
}

static ALWAYS_INLINE bool decode_switch(struct payload payload, struct event *event)
{
    const struct task_states *states = &payload.tracepoint->states;
    uint32_t state = (uint32_t)payload_int(payload, FIELD_VALUE);
    int32_t prev = payload_int(payload, FIELD_TID), next = payload_int(payload, FIELD_OTHER_TID);
    event->tid = prev;
    event->switched.next_tid = next;
    event->switched.prev_pid = ID_UNKNOWN;
    event->switched.stack = NO_STACK;
    event->switched.prev_prio = (int16_t)payload_int(payload, FIELD_PRIO);
    event->switched.next_prio = (int16_t)payload_int(payload, FIELD_OTHER_PRIO);
    event->switched.prev_state = task_state_letter(states, state);
    unsigned flags = state & states->preempted ? EVENT_PREEMPTED : 0;
    if (payload_name(payload, FIELD_COMM, &event->switched.prev_comm))
        flags |= EVENT_NAMED;
    if (payload_name(payload, FIELD_OTHER_COMM, &event->switched.next_comm))
        flags |= EVENT_OTHER_NAMED;
    event->flags = (uint8_t)flags;
    return (prev | next) >= 0;
}

static ALWAYS_INLINE bool decode_wake(struct payload payload, struct event *event)
{
    int32_t tid = payload_int(payload, FIELD_TID), current = payload_int(payload, FIELD_CURRENT);
    event->tid = tid;
    event->wake.current_tid = MAX(current, ID_UNKNOWN);
    event->wake.current_pid = ID_UNKNOWN;
    event->wake.stack = NO_STACK;
    event->wake.prio = payload_prio(payload, FIELD_PRIO);
    event->wake.target_cpu = payload_cpu(payload, FIELD_CPU);
    event->wake.context = (uint8_t)payload_context(payload);
    unsigned flags = payload_name(payload, FIELD_COMM, &event->wake.comm) ? EVENT_NAMED : 0;
    if (payload_has(payload, FIELD_VALUE) && !payload_int(payload, FIELD_VALUE))
        flags |= EVENT_WAKE_FAILED;
    event->flags = (uint8_t)flags;
    return tid >= 0;
}

bool decode_uncommon(const struct tracepoint *tracepoint, const uint8_t *bytes, size_t size,
                     struct event *event);

/* Fills all but the time and the CPU. False if the payload is damaged. */
static ALWAYS_INLINE bool payload_decode(struct payload payload, struct event *event)
{
    if (unlikely(payload.size < payload.tracepoint->least_size))
        return false;
    event->type = payload.tracepoint->event_type;
    if (payload.tracepoint->kind == TRACEPOINT_SWITCH)
        return decode_switch(payload, event);
    if (payload.tracepoint->kind == TRACEPOINT_WAKE)
        return decode_wake(payload, event);
    return decode_uncommon(payload.tracepoint, payload.bytes, payload.size, event);
}

/* Where the event keeps its stack; NULL if it has no place for one. */
static inline uint32_t *event_stack(struct event *event)
{
    if (event->type == EVENT_SWITCH)
        return &event->switched.stack;
    return event->type <= EVENT_WAKEUP_NEW ? &event->wake.stack : NULL;
}

static inline struct event gap_event(unsigned cpu, int64_t from_ns, int64_t until_ns,
                                     uint64_t count)
{
    return (struct event){.time_ns = from_ns,
                          .type = EVENT_LOST,
                          .cpu = (uint16_t)cpu,
                          .tid = ID_UNKNOWN,
                          .lost = {MAX(from_ns, until_ns), count}};
}

static inline struct event clock_event(int64_t time_ns)
{
    return (struct event){.time_ns = time_ns, .type = EVENT_CLOCK, .tid = ID_UNKNOWN};
}
