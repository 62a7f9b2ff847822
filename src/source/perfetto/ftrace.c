#include "source/perfetto/ftrace.h"

bool ftrace_parse_any_order(struct wire message, struct ftrace_event *event)
{
    *event = (struct ftrace_event){UINT64_MAX, VALUE_ABSENT, VALUE_ABSENT, 0, {0}};
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == VARINT_TAG(FTRACE_TIMESTAMP)) {
            event->time_ns = field.value;
        } else if (field.tag == VARINT_TAG(FTRACE_PID)) {
            event->tid = field.value;
        } else if (field.tag == VARINT_TAG(FTRACE_COMMON_FLAGS)) {
            event->common_flags = field.value;
        } else if ((field.tag & 7) == WIRE_BYTES) {
            event->kind = field.tag >> 3;
            event->payload = field.bytes;
        }
    }
    return wire_finished(message);
}

/* A payload's fields by number; none that matter has a higher one. */
#define PAYLOAD_FIELDS 8

struct payload {
    uint64_t numbers[PAYLOAD_FIELDS]; /* or VALUE_ABSENT */
    struct wire texts[PAYLOAD_FIELDS];
};

static bool parse_any_order(struct wire message, struct payload *payload)
{
    for (size_t i = 0; i < PAYLOAD_FIELDS; i++) {
        payload->numbers[i] = VALUE_ABSENT;
        payload->texts[i] = (struct wire){0};
    }
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag >> 3 < PAYLOAD_FIELDS && (field.tag & 7) == WIRE_VARINT)
            payload->numbers[field.tag >> 3] = field.value;
        else if (field.tag >> 3 < PAYLOAD_FIELDS)
            payload->texts[field.tag >> 3] = field.bytes;
    }
    return wire_finished(message);
}

/* These two take the field if it comes next, which in Perfetto's own traces it does. */
WIRE_INLINE void expect_number(struct wire *message, unsigned number, bool is_long,
                               struct payload *payload)
{
    payload->numbers[number] = VALUE_ABSENT;
    if (message->at < message->end && *message->at == VARINT_TAG(number)) {
        message->at++;
        payload->numbers[number] =
            is_long ? wire_medium_varint(&message->at) : wire_varint(&message->at);
    }
}

WIRE_INLINE void expect_text(struct wire *message, unsigned number, struct payload *payload)
{
    const uint8_t *at = message->at;
    payload->texts[number] = (struct wire){0};
    if (message->end - at >= 2 + (at[1] & 0x7f) && at[0] == BYTES_TAG(number) && at[1] < 0x80) {
        message->at += 2 + at[1];
        payload->texts[number] = (struct wire){at + 2, message->at};
    }
}

WIRE_INLINE void set_comm(struct event *event, uint8_t flag, struct comm *comm, struct wire text)
{
    if (likely(text.at)) {
        event->flags |= flag;
        comm_from_wire(comm, text);
    } else {
        *comm = (struct comm){{0}};
    }
}

WIRE_INLINE int32_t id_or_unknown(uint64_t value)
{
    return is_id(value) ? (int32_t)value : ID_UNKNOWN;
}

WIRE_INLINE uint64_t zero_if_absent(uint64_t value)
{
    return value == VALUE_ABSENT ? 0 : value;
}

WIRE_INLINE bool set_subject(struct event *event, enum event_type type, uint64_t tid)
{
    event->type = (uint8_t)type;
    event->tid = (int32_t)tid;
    return is_id(tid);
}

WIRE_INLINE bool set_switch(const struct states *states, const struct payload *payload,
                            struct event *event)
{
    uint64_t next_tid = zero_if_absent(payload->numbers[SWITCH_NEXT_PID]);
    event->switched.next_tid = (int32_t)next_tid;
    event->switched.prev_pid = ID_UNKNOWN;
    event->switched.stack = NO_STACK;
    event->switched.prev_prio = prio_from(payload->numbers[SWITCH_PREV_PRIO]);
    event->switched.next_prio = prio_from(payload->numbers[SWITCH_NEXT_PRIO]);
    states_apply(states, zero_if_absent(payload->numbers[SWITCH_PREV_STATE]), event);
    set_comm(event, EVENT_NAMED, &event->switched.prev_comm, payload->texts[SWITCH_PREV_COMM]);
    set_comm(event, EVENT_OTHER_NAMED, &event->switched.next_comm,
             payload->texts[SWITCH_NEXT_COMM]);
    return set_subject(event, EVENT_SWITCH, zero_if_absent(payload->numbers[SWITCH_PREV_PID])) &&
           is_id(next_tid);
}

/* Here and for a wake event, the usual order has a payload of its own, which stays in registers. */
WIRE_INLINE bool decode_switch(const struct states *states, struct wire message,
                               struct event *event)
{
    struct payload usual, unusual;
    struct wire rest = message;
    expect_text(&rest, SWITCH_PREV_COMM, &usual);
    expect_number(&rest, SWITCH_PREV_PID, true, &usual);
    expect_number(&rest, SWITCH_PREV_PRIO, false, &usual);
    expect_number(&rest, SWITCH_PREV_STATE, false, &usual);
    expect_text(&rest, SWITCH_NEXT_COMM, &usual);
    expect_number(&rest, SWITCH_NEXT_PID, true, &usual);
    expect_number(&rest, SWITCH_NEXT_PRIO, false, &usual);
    if (likely(wire_finished(rest)))
        return set_switch(states, &usual, event);
    return parse_any_order(message, &unusual) && set_switch(states, &unusual, event);
}

WIRE_INLINE bool set_wake(enum event_type type, const struct payload *payload, struct event *event)
{
    event->wake.prio = prio_from(payload->numbers[WAKE_PRIO]);
    event->wake.target_cpu = cpu_from(payload->numbers[WAKE_TARGET_CPU]);
    event->flags = payload->numbers[WAKE_SUCCESS] ? 0 : EVENT_WAKE_FAILED;
    set_comm(event, EVENT_NAMED, &event->wake.comm, payload->texts[WAKE_COMM]);
    return set_subject(event, type, payload->numbers[WAKE_PID]);
}

WIRE_INLINE bool decode_wake(const struct ftrace_event *from, enum event_type type,
                             struct event *event)
{
    event->wake.current_tid = id_or_unknown(from->tid);
    event->wake.current_pid = ID_UNKNOWN;
    event->wake.stack = NO_STACK;
    event->wake.context = context_from(from->common_flags);
    struct payload usual, unusual;
    struct wire rest = from->payload;
    expect_text(&rest, WAKE_COMM, &usual);
    expect_number(&rest, WAKE_PID, true, &usual);
    expect_number(&rest, WAKE_PRIO, false, &usual);
    expect_number(&rest, WAKE_SUCCESS, false, &usual);
    expect_number(&rest, WAKE_TARGET_CPU, false, &usual);
    if (likely(wire_finished(rest)))
        return set_wake(type, &usual, event);
    return parse_any_order(from->payload, &unusual) && set_wake(type, &unusual, event);
}

static bool decode_irq(uint64_t kind, const struct payload *payload, struct event *event)
{
    bool soft = kind == FTRACE_SOFTIRQ_ENTRY || kind == FTRACE_SOFTIRQ_EXIT;
    bool timer = kind == FTRACE_LOCAL_TIMER_ENTRY || kind == FTRACE_LOCAL_TIMER_EXIT;
    bool enters = kind == FTRACE_SOFTIRQ_ENTRY || kind == FTRACE_IRQ_HANDLER_ENTRY ||
                  kind == FTRACE_IPI_ENTRY || kind == FTRACE_LOCAL_TIMER_ENTRY;
    event->type = enters ? EVENT_IRQ_ENTER : EVENT_IRQ_EXIT;
    event->tid = ID_UNKNOWN;
    event->irq.context = soft ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ;
    event->irq.number = timer ? ID_UNKNOWN : id_or_unknown(payload->numbers[IRQ_NUMBER]);
    if (enters && timer) {
        event->flags |= EVENT_NAMED;
        event->irq.name = (struct comm){"local_timer"};
    } else if (enters) {
        set_comm(event, EVENT_NAMED, &event->irq.name,
                 payload->texts[kind == FTRACE_IPI_ENTRY ? IPI_REASON : IRQ_NAME]);
    }
    return true;
}

static __attribute__((noinline)) bool decode_other(uint64_t kind, uint64_t tid, struct wire message,
                                                   struct event *event)
{
    struct payload payload;
    if (!parse_any_order(message, &payload))
        return false;
    const uint64_t *numbers = payload.numbers;
    switch (kind) {
    case FTRACE_SCHED_MIGRATE_TASK:
        event->migrate.from_cpu = cpu_from(numbers[MIGRATE_ORIG_CPU]);
        event->migrate.to_cpu = cpu_from(numbers[MIGRATE_DEST_CPU]);
        set_comm(event, EVENT_NAMED, &event->migrate.comm, payload.texts[MIGRATE_COMM]);
        return set_subject(event, EVENT_MIGRATE, numbers[MIGRATE_PID]) &&
               event->migrate.to_cpu != CPU_UNKNOWN;
    case FTRACE_TASK_NEWTASK: {
        bool flagged = numbers[NEWTASK_CLONE_FLAGS] != VALUE_ABSENT;
        event->fork.parent_tid = id_or_unknown(tid);
        event->fork.is_thread = numbers[NEWTASK_CLONE_FLAGS] & CLONE_THREAD_FLAG;
        event->fork.pid =
            flagged && !event->fork.is_thread ? id_or_unknown(numbers[NEWTASK_PID]) : ID_UNKNOWN;
        set_comm(event, EVENT_NAMED, &event->fork.comm, payload.texts[NEWTASK_COMM]);
        return set_subject(event, EVENT_FORK, numbers[NEWTASK_PID]);
    }
    case FTRACE_SCHED_PROCESS_FORK:
        event->fork.parent_tid = id_or_unknown(numbers[FORK_PARENT_PID]);
        event->fork.is_thread = false;
        event->fork.pid = ID_UNKNOWN;
        set_comm(event, EVENT_NAMED, &event->fork.comm, payload.texts[FORK_CHILD_COMM]);
        return set_subject(event, EVENT_FORK, numbers[FORK_CHILD_PID]);
    case FTRACE_SCHED_PROCESS_EXEC:
        event->exec.old_tid =
            id_or_unknown(numbers[is_id(numbers[EXEC_OLD_PID]) ? EXEC_OLD_PID : EXEC_PID]);
        return set_subject(event, EVENT_EXEC, numbers[EXEC_PID]);
    case FTRACE_SCHED_PROCESS_EXIT:
        return set_subject(event, EVENT_EXIT, numbers[EXIT_PID]);
    case FTRACE_TASK_RENAME:
        /* Some kernels leave the pid out: a thread mostly renames itself. */
        set_comm(event, EVENT_NAMED, &event->name.comm, payload.texts[RENAME_NEWCOMM]);
        return set_subject(event, EVENT_NAME,
                           numbers[RENAME_PID] == VALUE_ABSENT ? tid : numbers[RENAME_PID]);
    case FTRACE_SCHED_PI_SETPRIO:
        event->boost.donor_tid = tid == numbers[SETPRIO_PID] ? ID_UNKNOWN : id_or_unknown(tid);
        event->boost.old_prio = prio_from(numbers[SETPRIO_OLDPRIO]);
        event->boost.new_prio = prio_from(numbers[SETPRIO_NEWPRIO]);
        return set_subject(event, EVENT_BOOST, numbers[SETPRIO_PID]);
    default:
        return decode_irq(kind, &payload, event);
    }
}

size_t ftrace_decode(struct decoding *decoding, struct wire *fields, uint16_t cpu,
                     struct event *events, size_t room)
{
    struct wire rest = *fields;
    struct event *event = events;
    for (struct field field; event < events + room && wire_next(&rest, &field);) {
        struct ftrace_event from;
        if (unlikely(field.tag != BYTES_TAG(BUNDLE_EVENT) || !ftrace_parse(field.bytes, &from) ||
                     from.time_ns > TIME_MAX))
            continue;
        event->time_ns = (int64_t)from.time_ns;
        event->cpu = cpu;
        event->flags = 0;
        bool readable;
        if (from.kind == FTRACE_SCHED_WAKEUP)
            readable = decode_wake(&from, EVENT_WAKEUP, event);
        else if (from.kind == FTRACE_SCHED_SWITCH)
            readable = decode_switch(&decoding->states, from.payload, event);
        else if (from.kind == FTRACE_SCHED_WAKING || from.kind == FTRACE_SCHED_WAKEUP_NEW)
            readable = decode_wake(
                &from, from.kind == FTRACE_SCHED_WAKING ? EVENT_WAKING : EVENT_WAKEUP_NEW, event);
        else if (ftrace_is_wanted(decoding, ftrace_topic(from.kind)))
            readable = decode_other(from.kind, from.tid, from.payload, event);
        else
            continue;
        if (unlikely(!readable)) {
            mark_unreadable(event);
            decoding->unreadable_events++;
        }
        event++;
    }
    *fields = rest;
    return (size_t)(event - events);
}
