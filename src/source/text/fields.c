#include "source/text/fields.h"

#include "source/text/name.h"
#include "source/text/state.h"

#define CLONE_THREAD_FLAG 0x10000
#define REST_PARSER(name)                                                                          \
    SCAN_INLINE const char *name(const char *at, struct line *line __attribute__((unused)),        \
                                 struct event *event)

SCAN_INLINE bool take_prio(const char **at, int16_t *prio)
{
    uint64_t value;
    if (likely(take_three_digits(at, &value))) {
        *prio = (int16_t)value;
        return true;
    }
    /* The plugin prints a deadline task's -1 as unsigned. */
    bool negative = take(at, "-");
    if (!take_count(at, UINT64_MAX, &value))
        return false;
    int32_t number = negative ? -(int32_t)(value & INT32_MAX) : (int32_t)(uint32_t)value;
    *prio = (int16_t)(number > INT16_MIN && number <= INT16_MAX ? number : PRIO_UNKNOWN);
    return true;
}

/* `311 [120]` */
SCAN_INLINE bool take_plugin_task(const char **at, int32_t *tid, int16_t *prio)
{
    return take_id(at, tid) && take(at, " [") && take_prio(at, prio) && take(at, "]");
}

/* Vendors add fields, perf an address, and systrace's JavaScript a backslash. */
SCAN_INLINE const char *last_field_end(const char *at)
{
    return (uint8_t)*at <= ' ' || *at == '\\' || *at == '<' ? at : NULL;
}

/* trace-cmd pads an event's name to a width, and a thread's name may begin with spaces too. */
static const char *plugin_start(const struct prefix *prefix)
{
    if (prefix->from_perf)
        return prefix->fields;
    size_t padded = strlen("sched_switch:         ");
    return prefix->event.start +
           MIN(padded, (size_t)(skip_blanks(prefix->fields) - prefix->event.start));
}

REST_PARSER(after_next_comm)
{
    bool parsed = take_id(&at, &event->switched.next_tid) && take(&at, " next_prio=") &&
                  take_prio(&at, &event->switched.next_prio);
    return parsed ? last_field_end(at) : NULL;
}

REST_PARSER(after_prev_comm)
{
    if (!take_id(&at, &event->tid) || !take(&at, " prev_prio=") ||
        !take_prio(&at, &event->switched.prev_prio) || !take(&at, " prev_state=") ||
        !(at = state_parse(at, event)) ||
        !(take(&at, " ==> next_comm=") || take(&at, " next_comm=")))
        return NULL;
    return parse_name(at, &event->switched.next_comm, " next_pid=", after_next_comm, line, event);
}

REST_PARSER(after_plugin_next)
{
    bool parsed = take_plugin_task(&at, &event->switched.next_tid, &event->switched.next_prio);
    return parsed ? last_field_end(at) : NULL;
}

REST_PARSER(after_plugin_prev)
{
    if (!take_plugin_task(&at, &event->tid, &event->switched.prev_prio) || !take(&at, " ") ||
        !(at = state_parse(at, event)) || !take(&at, " ==> "))
        return NULL;
    return parse_name(at, &event->switched.next_comm, ":", after_plugin_next, line, event);
}

REST_PARSER(after_plugin_current)
{
    at = after_plugin_prev(at, line, event);
    return at && event->tid == line->prefix.tid ? at : NULL;
}

static const char *parse_switch(const char *at, struct line *line, struct event *event)
{
    event->type = EVENT_SWITCH;
    event->flags = EVENT_NAMED | EVENT_OTHER_NAMED;
    event->switched.stack = NO_STACK;
    struct comm *comm = &event->switched.prev_comm;
    const char *end = NULL;
    if (take(&at, "prev_comm="))
        end = parse_name(at, comm, " prev_pid=", after_prev_comm, line, event);
    line->plugin_layout = !end;
    /* Either name may hold a whole `:1 [1] R ==> `. The line's own tid tells which does. */
    if (!end)
        end = parse_name(plugin_start(&line->prefix), comm, ":", after_plugin_current, line, event);
    if (!end)
        end = parse_name(plugin_start(&line->prefix), comm, ":", after_plugin_prev, line, event);
    event->switched.prev_pid =
        end && event->tid == line->prefix.tid ? line->prefix.pid : ID_UNKNOWN;
    return end;
}

SCAN_INLINE void take_success(const char **at, struct event *event)
{
    event->flags = EVENT_NAMED;
    if (take(at, " success=0"))
        event->flags |= EVENT_WAKE_FAILED;
    else
        take(at, " success=1");
}

REST_PARSER(after_woken_comm)
{
    if (!take_id(&at, &event->tid) || !take(&at, " prio=") || !take_prio(&at, &event->wake.prio))
        return NULL;
    take_success(&at, event);
    bool parsed = take(&at, " target_cpu=") && take_cpu(&at, &event->wake.target_cpu);
    return parsed ? last_field_end(at) : NULL;
}

REST_PARSER(after_plugin_woken)
{
    if (!take_plugin_task(&at, &event->tid, &event->wake.prio))
        return NULL;
    take(&at, "<CANT FIND FIELD success>");
    take_success(&at, event);
    int16_t *cpu = &event->wake.target_cpu;
    bool parsed = take(&at, " CPU:") ? take_cpu(&at, cpu)
                                     : take(&at, " [") && take_cpu(&at, cpu) && take(&at, "]");
    return parsed ? last_field_end(at) : NULL;
}

static const char *parse_wake(enum event_type type, const char *at, struct line *line,
                              struct event *event)
{
    const struct prefix *prefix = &line->prefix;
    struct comm *comm = &event->wake.comm;
    const char *name = at, *end = NULL;
    if (take(&name, "comm="))
        end = parse_name(name, comm, " pid=", after_woken_comm, line, event);
    /* Linux 2.6.31 has `task name:95 [120] success=1 [003]`. */
    if (!end && take(&name, "task ")) {
        end = parse_name(name, comm, ":", after_plugin_woken, line, event);
        end = end && end[-1] == ']' ? end : NULL;
    }
    if (!end)
        end = parse_name(plugin_start(prefix), comm, ":", after_plugin_woken, line, event);
    event->type = (uint8_t)type;
    event->wake.current_tid = prefix->tid;
    event->wake.current_pid = prefix->pid;
    event->wake.context = prefix->context;
    event->wake.stack = NO_STACK;
    if (prefix->tid > IDLE_TID && prefix_comm(prefix, &event->wake.current_comm))
        event->flags |= EVENT_OTHER_NAMED;
    return end;
}

REST_PARSER(after_migrated_comm)
{
    int16_t prio;
    bool parsed = take_id(&at, &event->tid) && take(&at, " prio=") && take_prio(&at, &prio) &&
                  take(&at, " orig_cpu=") && take_cpu(&at, &event->migrate.from_cpu) &&
                  take(&at, " dest_cpu=") && take_cpu(&at, &event->migrate.to_cpu);
    return parsed ? last_field_end(at) : NULL;
}

REST_PARSER(after_child_comm)
{
    return take_id(&at, &event->tid) ? last_field_end(at) : NULL;
}

REST_PARSER(after_parent_comm)
{
    if (!take_id(&at, &event->fork.parent_tid) || !take(&at, " child_comm="))
        return NULL;
    return parse_name(at, &event->fork.comm, " child_pid=", after_child_comm, line, event);
}

static const char *parse_fork(const char *at, struct line *line, struct event *event)
{
    struct comm parent;
    event->fork.pid = ID_UNKNOWN;
    if (take(&at, "parent_comm="))
        return parse_name(at, &parent, " parent_pid=", after_parent_comm, line, event);
    return take(&at, "comm=") ? parse_name(at, &parent, " pid=", after_parent_comm, line, event)
                              : NULL;
}

REST_PARSER(after_new_task_comm)
{
    uint64_t flags;
    if (!take_hex(&at, &flags) || !take(&at, " oom_score_adj="))
        return NULL;
    event->fork.parent_tid = line->prefix.tid;
    event->fork.is_thread = flags & CLONE_THREAD_FLAG;
    event->fork.pid = event->fork.is_thread ? line->prefix.pid : event->tid;
    return at;
}

static const char *parse_new_task(const char *at, struct line *line, struct event *event)
{
    if (!take(&at, "pid=") || !take_id(&at, &event->tid) || !take(&at, " comm="))
        return NULL;
    return parse_name(at, &event->fork.comm, " clone_flags=", after_new_task_comm, line, event);
}

/* The file's name comes first and may hold anything, so the last ids on the line are the real ones.
 */
static const char *parse_exec(const char *at, struct event *event)
{
    struct span rest = {at, at + strcspn(at, "\n")};
    const char *end = NULL;
    while ((at = span_find(rest, " pid="))) {
        rest.start = at += strlen(" pid=");
        int32_t tid, old_tid;
        if (take_id(&at, &tid) && take(&at, " old_pid=") && take_id(&at, &old_tid)) {
            event->tid = tid;
            event->exec.old_tid = old_tid;
            end = at;
        }
    }
    return end;
}

REST_PARSER(after_exiting_comm)
{
    int16_t prio;
    bool parsed = take_id(&at, &event->tid) && take(&at, " prio=") && take_prio(&at, &prio);
    return parsed ? last_field_end(at) : NULL;
}

REST_PARSER(after_new_comm)
{
    (void)event;
    return at;
}

REST_PARSER(after_old_comm)
{
    return parse_name(at, &event->name.comm, " oom_score_adj=", after_new_comm, line, event);
}

static const char *parse_rename(const char *at, struct line *line, struct event *event)
{
    struct comm old;
    /* Some kernels leave the tid out. A thread may rename another, so that names nobody. */
    if (!take(&at, "pid="))
        event->type = EVENT_CLOCK;
    else if (!take_id(&at, &event->tid) || !take(&at, " "))
        return NULL;
    return take(&at, "oldcomm=") ? parse_name(at, &old, " newcomm=", after_old_comm, line, event)
                                 : NULL;
}

REST_PARSER(after_boosted_comm)
{
    if (!take_id(&at, &event->tid) || !take(&at, " oldprio=") ||
        !take_prio(&at, &event->boost.old_prio) || !take(&at, " newprio=") ||
        !take_prio(&at, &event->boost.new_prio))
        return NULL;
    bool lent = event->boost.new_prio < event->boost.old_prio && line->prefix.tid != event->tid;
    event->boost.donor_tid = lent ? line->prefix.tid : ID_UNKNOWN;
    return last_field_end(at);
}

static const char *parse_irq(enum line_kind kind, const char *at, const struct prefix *prefix,
                             struct event *event)
{
    bool soft = kind == LINE_SOFTIRQ_ENTRY || kind == LINE_SOFTIRQ_EXIT;
    bool vector = kind == LINE_VECTOR_ENTRY || kind == LINE_VECTOR_EXIT;
    event->irq.context = soft ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ;
    event->irq.number = ID_UNKNOWN;
    if (!vector &&
        !((soft ? take(&at, "vec=") : take(&at, "irq=")) && take_id(&at, &event->irq.number)))
        return NULL;
    if (event->type == EVENT_IRQ_EXIT)
        return at;
    if (vector)
        event->irq.name =
            comm_from(prefix->event.start, span_size(prefix->event) - strlen("_entry"));
    else if (take(&at, " [action=") || take(&at, " name="))
        event->irq.name = comm_from(at, strcspn(at, soft ? "]\r\n" : "\\\r\n"));
    else
        return at;
    event->flags = EVENT_NAMED;
    return at;
}

static const char *parse_rarer(enum line_kind kind, const char *at, struct line *line,
                               struct event *event)
{
    struct comm unused;
    switch (kind) {
    case LINE_MIGRATE:
        *event = (struct event){.type = EVENT_MIGRATE, .flags = EVENT_NAMED};
        if (!take(&at, "comm="))
            return NULL;
        return parse_name(at, &event->migrate.comm, " pid=", after_migrated_comm, line, event);
    case LINE_FORK:
        *event = (struct event){.type = EVENT_FORK, .flags = EVENT_NAMED};
        return parse_fork(at, line, event);
    case LINE_NEW_TASK:
        *event = (struct event){.type = EVENT_FORK, .flags = EVENT_NAMED};
        return parse_new_task(at, line, event);
    case LINE_EXEC:
        *event = (struct event){.type = EVENT_EXEC};
        return parse_exec(at, event);
    case LINE_EXIT:
        *event = (struct event){.type = EVENT_EXIT};
        if (!take(&at, "comm="))
            return NULL;
        return parse_name(at, &unused, " pid=", after_exiting_comm, line, event);
    case LINE_RENAME:
        *event = (struct event){.type = EVENT_NAME, .flags = EVENT_NAMED};
        return parse_rename(at, line, event);
    case LINE_BOOST:
        *event = (struct event){.type = EVENT_BOOST};
        if (!take(&at, "comm="))
            return NULL;
        return parse_name(at, &unused, " pid=", after_boosted_comm, line, event);
    case LINE_IRQ_ENTRY:
    case LINE_SOFTIRQ_ENTRY:
    case LINE_VECTOR_ENTRY:
        *event = (struct event){.type = EVENT_IRQ_ENTER, .tid = ID_UNKNOWN};
        return parse_irq(kind, at, &line->prefix, event);
    default:
        *event = (struct event){.type = EVENT_IRQ_EXIT, .tid = ID_UNKNOWN};
        return parse_irq(kind, at, &line->prefix, event);
    }
}

const char *fields_parse(enum line_kind kind, struct line *line, struct event *event)
{
    const char *at = line->prefix.fields;
    if (is_blank(*at))
        at = skip_blanks(at);
    if (kind == LINE_SWITCH)
        return parse_switch(at, line, event);
    if (kind > LINE_WAKEUP_NEW)
        return parse_rarer(kind, at, line, event);
    event->flags = 0;
    return parse_wake(EVENT_WAKING + (kind - LINE_WAKING), at, line, event);
}

#define NAMED_KINDS(X)                                                                             \
    X("sched_switch", LINE_SWITCH)                                                                 \
    X("sched_waking", LINE_WAKING)                                                                 \
    X("sched_wakeup", LINE_WAKEUP)                                                                 \
    X("sched_wakeup_new", LINE_WAKEUP_NEW)                                                         \
    X("sched_migrate_task", LINE_MIGRATE)                                                          \
    X("sched_process_fork", LINE_FORK)                                                             \
    X("sched_process_exec", LINE_EXEC)                                                             \
    X("sched_process_exit", LINE_EXIT)                                                             \
    X("sched_pi_setprio", LINE_BOOST)                                                              \
    X("task_newtask", LINE_NEW_TASK)                                                               \
    X("task_rename", LINE_RENAME)                                                                  \
    X("irq_handler_entry", LINE_IRQ_ENTRY)                                                         \
    X("irq_handler_exit", LINE_IRQ_EXIT)                                                           \
    X("softirq_entry", LINE_SOFTIRQ_ENTRY)                                                         \
    X("softirq_exit", LINE_SOFTIRQ_EXIT)

enum line_kind line_kind_of(const struct prefix *prefix)
{
#define RETURN_IF_NAMED(name, kind)                                                                \
    if (span_is(prefix->event, name))                                                              \
        return kind;
    NAMED_KINDS(RETURN_IF_NAMED)
    bool entry = span_ends_with(prefix->event, "_entry");
    if (!entry && !span_ends_with(prefix->event, "_exit"))
        return LINE_OTHER;
    const char *at = skip_blanks(prefix->fields);
    if (!take(&at, "vector="))
        return LINE_OTHER;
    return entry ? LINE_VECTOR_ENTRY : LINE_VECTOR_EXIT;
}

bool mentions_scheduler_event(struct span text)
{
#define RETURN_IF_MENTIONED(name, kind)                                                            \
    if ((kind) <= LINE_MIGRATE && span_find(text, name ": "))                                      \
        return true;
    NAMED_KINDS(RETURN_IF_MENTIONED)
    return span_find(text, " next_pid=") || span_find(text, " target_cpu=");
}
