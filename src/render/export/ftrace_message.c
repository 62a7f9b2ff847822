#include "render/export/ftrace_message.h"

#include "render/export/protobuf.h"
#include "source/perfetto/states.h"

/* Where an FtraceEvent's fields, and its payload's, begin. */
struct message {
    uint8_t *start, *payload;
};

static inline struct message begin_event(uint8_t *at, int64_t time_ns, int32_t tid, unsigned kind)
{
    uint8_t *start = begin_short(at, BUNDLE_EVENT);
    at = put_number(put_number(start, FTRACE_TIMESTAMP, time_ns), FTRACE_PID, tid);
    return (struct message){start, begin_short(at, kind)};
}

static inline uint8_t *end_event(struct message message, uint8_t *end)
{
    return end_short(message.start, end_short(message.payload, end));
}

static inline uint8_t *put_comm(uint8_t *at, unsigned field, bool named, const struct comm *comm)
{
    if (!named)
        return at;
    uint8_t *start = begin_short(at, field);
    memcpy(start, comm, sizeof *comm);
    return end_short(start, start + strlen(comm->text));
}

static inline uint8_t *put_known(uint8_t *at, unsigned field, int value)
{
    return value < 0 ? at : put_number(at, field, value);
}

static inline uint8_t *put_prio(uint8_t *at, unsigned field, int prio)
{
    return prio == PRIO_UNKNOWN ? at : put_number(at, field, prio);
}

static uint8_t *put_switch(uint8_t *at, const struct event *event, int32_t current_tid)
{
    int32_t tid = event->tid == ID_UNKNOWN ? current_tid : event->tid;
    struct message message = begin_event(at, event->time_ns, tid, FTRACE_SCHED_SWITCH);
    at = put_comm(message.payload, SWITCH_PREV_COMM, event->flags & EVENT_NAMED,
                  &event->switched.prev_comm);
    at = put_number(at, SWITCH_PREV_PID, tid);
    at = put_prio(at, SWITCH_PREV_PRIO, event->switched.prev_prio);
    at = put_number(at, SWITCH_PREV_STATE, states_encode(event));
    at = put_comm(at, SWITCH_NEXT_COMM, event->flags & EVENT_OTHER_NAMED,
                  &event->switched.next_comm);
    at = put_number(at, SWITCH_NEXT_PID, event->switched.next_tid);
    return end_event(message, put_prio(at, SWITCH_NEXT_PRIO, event->switched.next_prio));
}

static uint8_t *put_wake(uint8_t *at, const struct event *event, int32_t current_tid)
{
    unsigned kind = event->type == EVENT_WAKING   ? FTRACE_SCHED_WAKING
                    : event->type == EVENT_WAKEUP ? FTRACE_SCHED_WAKEUP
                                                  : FTRACE_SCHED_WAKEUP_NEW;
    int32_t tid = event->wake.current_tid == ID_UNKNOWN ? current_tid : event->wake.current_tid;
    struct message message = begin_event(at, event->time_ns, tid, kind);
    at = put_comm(message.payload, WAKE_COMM, event->flags & EVENT_NAMED, &event->wake.comm);
    at = put_number(at, WAKE_PID, event->tid);
    at = put_prio(at, WAKE_PRIO, event->wake.prio);
    if (event->flags & EVENT_WAKE_FAILED)
        at = put_number(at, WAKE_SUCCESS, 0);
    at = end_short(message.payload, put_known(at, WAKE_TARGET_CPU, event->wake.target_cpu));
    if (event->wake.context != CONTEXT_UNKNOWN)
        at = put_number(at, FTRACE_COMMON_FLAGS, common_flags_of(event->wake.context));
    return end_short(message.start, at);
}

static uint8_t *put_migration(uint8_t *at, const struct event *event, int32_t current_tid)
{
    struct message message =
        begin_event(at, event->time_ns, current_tid, FTRACE_SCHED_MIGRATE_TASK);
    at = put_comm(message.payload, MIGRATE_COMM, event->flags & EVENT_NAMED, &event->migrate.comm);
    at = put_number(at, MIGRATE_PID, event->tid);
    at = put_known(at, MIGRATE_ORIG_CPU, event->migrate.from_cpu);
    return end_event(message, put_known(at, MIGRATE_DEST_CPU, event->migrate.to_cpu));
}

/* task_newtask tells a thread from a process, so it is used where the source can tell too. */
static uint8_t *put_fork(uint8_t *at, const struct event *event,
                         const struct ftrace_context *context)
{
    const struct task_id *child = &engine_thread(context->engine, event->tid)->id;
    bool has_parent = event->fork.parent_tid != ID_UNKNOWN;
    bool is_newtask = has_parent && (event->fork.is_thread || event->fork.pid != ID_UNKNOWN);
    struct message message =
        begin_event(at, event->time_ns, has_parent ? event->fork.parent_tid : context->current_tid,
                    is_newtask ? FTRACE_TASK_NEWTASK : FTRACE_SCHED_PROCESS_FORK);
    if (is_newtask) {
        at = put_number(message.payload, NEWTASK_PID, event->tid);
        at = put_comm(at, NEWTASK_COMM, child->named, &child->comm);
        at = put_number(at, NEWTASK_CLONE_FLAGS,
                        event->fork.pid == event->tid ? 0 : CLONE_THREAD_FLAG);
    } else {
        at = put_known(message.payload, FORK_PARENT_PID, event->fork.parent_tid);
        at = put_comm(at, FORK_CHILD_COMM, child->named, &child->comm);
        at = put_number(at, FORK_CHILD_PID, event->tid);
    }
    return end_event(message, at);
}

static uint8_t *put_exit(uint8_t *at, const struct event *event, const struct engine *engine)
{
    const struct task_id *task = &engine_thread(engine, event->tid)->id;
    struct message message = begin_event(at, event->time_ns, task->tid, FTRACE_SCHED_PROCESS_EXIT);
    at = put_comm(message.payload, EXIT_COMM, task->named, &task->comm);
    at = put_number(at, EXIT_PID, task->tid);
    return end_event(message, put_known(at, EXIT_TGID, task->pid));
}

static uint8_t *put_exec(uint8_t *at, const struct event *event)
{
    struct message message = begin_event(at, event->time_ns, event->tid, FTRACE_SCHED_PROCESS_EXEC);
    at = put_number(message.payload, EXEC_PID, event->tid);
    return end_event(message, put_known(at, EXEC_OLD_PID, event->exec.old_tid));
}

static uint8_t *put_rename(uint8_t *at, const struct event *event)
{
    struct message message = begin_event(at, event->time_ns, event->tid, FTRACE_TASK_RENAME);
    at = put_number(message.payload, RENAME_PID, event->tid);
    return end_event(message, put_comm(at, RENAME_NEWCOMM, true, &event->name.comm));
}

static uint8_t *put_boost(uint8_t *at, const struct event *event)
{
    int32_t tid = event->boost.donor_tid == ID_UNKNOWN ? event->tid : event->boost.donor_tid;
    struct message message = begin_event(at, event->time_ns, tid, FTRACE_SCHED_PI_SETPRIO);
    at = put_prio(message.payload, SETPRIO_NEWPRIO, event->boost.new_prio);
    at = put_prio(at, SETPRIO_OLDPRIO, event->boost.old_prio);
    return end_event(message, put_number(at, SETPRIO_PID, event->tid));
}

/* Each kind of exit is numbered one above its entry. */
static unsigned irq_kind(const struct event *event, struct ftrace_context *context)
{
    bool exits = event->type == EVENT_IRQ_EXIT;
    if (event->irq.context == CONTEXT_SOFTIRQ)
        return FTRACE_SOFTIRQ_ENTRY + exits;
    if (event->irq.number != ID_UNKNOWN)
        return FTRACE_IRQ_HANDLER_ENTRY + exits;
    if (!exits)
        context->open_irq =
            event->flags & EVENT_NAMED && strcmp(event->irq.name.text, "local_timer") == 0
                ? FTRACE_LOCAL_TIMER_ENTRY
                : FTRACE_IPI_ENTRY;
    return (context->open_irq ? context->open_irq : FTRACE_IPI_ENTRY) + exits;
}

static uint8_t *put_irq(uint8_t *at, const struct event *event, struct ftrace_context *context)
{
    unsigned kind = irq_kind(event, context);
    struct message message = begin_event(at, event->time_ns, context->current_tid, kind);
    at = put_known(message.payload, IRQ_NUMBER, event->irq.number);
    if (kind == FTRACE_IRQ_HANDLER_ENTRY || kind == FTRACE_IPI_ENTRY)
        at = put_comm(at, kind == FTRACE_IPI_ENTRY ? IPI_REASON : IRQ_NAME,
                      event->flags & EVENT_NAMED, &event->irq.name);
    return end_event(message, at);
}

uint8_t *put_ftrace_message(uint8_t *at, const struct event *event, struct ftrace_context *context)
{
    bool has_thread = event->tid > IDLE_TID;
    switch (event->type) {
    case EVENT_SWITCH:
        return put_switch(at, event, context->current_tid);
    case EVENT_WAKING:
    case EVENT_WAKEUP:
    case EVENT_WAKEUP_NEW:
        return event->tid >= IDLE_TID ? put_wake(at, event, context->current_tid) : at;
    case EVENT_MIGRATE:
        return has_thread ? put_migration(at, event, context->current_tid) : at;
    case EVENT_FORK:
        return has_thread ? put_fork(at, event, context) : at;
    case EVENT_EXEC:
        return has_thread ? put_exec(at, event) : at;
    case EVENT_EXIT:
        return has_thread ? put_exit(at, event, context->engine) : at;
    case EVENT_NAME:
        return has_thread ? put_rename(at, event) : at;
    case EVENT_BOOST:
        return has_thread ? put_boost(at, event) : at;
    case EVENT_IRQ_ENTER:
    case EVENT_IRQ_EXIT:
        return put_irq(at, event, context);
    default:
        return at;
    }
}

uint8_t *put_ftrace_marker(uint8_t *at, int64_t time_ns, const char *text)
{
    struct message message = begin_event(at, time_ns, IDLE_TID, FTRACE_PRINT);
    /* Perfetto counts any other text that is not one of atrace's commands as an import error. */
    static const char lead[] = "trace_event_clock_sync: name=schedwhy: ";
    uint8_t *start = begin_short(message.payload, PRINT_TEXT);
    at = (uint8_t *)stpcpy(stpcpy((char *)start, lead), text);
    return end_event(message, end_short(start, at));
}
