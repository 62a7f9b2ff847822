/* Writes down what each CPU did and where each waiter was queued. */

#include "engine/history.h"

struct history *history_new(void)
{
    struct history *history = xcalloc(1, sizeof *history);
    history->throttle_end_ns = TIME_UNKNOWN;
    return history;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->logs.count; i++) {
        struct cpu_log *log = &history->logs.items[i];
        release_entries(log->entries.items, log->entries.count);
        free(log->entries.items);
        free(log->steals.items);
        free(log->debts.items);
    }
    free(history->logs.items);
    free(history->scratch.items);
    string_pool_free(&history->handler_names);
    free(history);
}

void queue_history_clear(struct queue_history *queues)
{
    if (queues)
        free(queues->moves.items);
}

void history_add_cpus(struct history *history, unsigned count)
{
    while (history->logs.count < count)
        *ARRAY_PUSH(history->logs) = (struct cpu_log){.holder = {.cause = CAUSE_UNKNOWN}};
}

static inline void append(struct engine *engine, unsigned cpu, const struct entry *what,
                          int64_t time_ns)
{
    struct cpu_log *log = &engine->history->logs.items[cpu];
    if (unlikely(log->entries.count == log->entries.capacity))
        history_make_room(engine, cpu);
    struct entry *entry = &log->entries.items[log->entries.count];
    *entry = *what;
    entry->start_ns = log->entries.count++ ? MAX(time_ns, entry[-1].start_ns) : time_ns;
    if (entry->cause == CAUSE_TASK)
        thread_hold(entry->thread);
}

static inline void set_idle(struct history *history, unsigned cpu, bool idle, int64_t time_ns)
{
    history->any_idle_ns = history_any_idle_ns(history, time_ns);
    history->any_idle_at_ns = MAX(history->any_idle_at_ns, time_ns);
    history->idle_count += idle ? 1U : -1U;
    history->idle_cpus.words[cpu / 64] ^= UINT64_C(1) << (cpu % 64);
}

static inline void set_holder(struct history *history, unsigned cpu, struct thread *thread,
                              int64_t time_ns)
{
    struct cpu_log *log = &history->logs.items[cpu];
    struct entry *holder = &log->holder;
    enum cause cause = !thread                      ? CAUSE_UNKNOWN
                       : thread->id.tid == IDLE_TID ? CAUSE_IDLE
                                                    : CAUSE_TASK;
    int64_t held_ns = time_ns - holder->start_ns;
    if (held_ns >= TELLING_IDLE_NS && holder->cause == CAUSE_IDLE)
        log->long_idle_end_ns = time_ns;
    if (held_ns >= TELLING_HOLD_NS && holder->cause == CAUSE_TASK &&
        holder->prio >= PRIO_FIRST_FAIR)
        log->long_hold_end_ns = time_ns;
    if ((cause == CAUSE_IDLE) != (holder->cause == CAUSE_IDLE))
        set_idle(history, cpu, cause == CAUSE_IDLE, time_ns);
    holder->start_ns = time_ns;
    holder->cause = (uint8_t)cause;
    holder->thread = cause == CAUSE_TASK ? thread : NULL;
    holder->prio = cause == CAUSE_TASK ? thread->id.prio : (int16_t)PRIO_UNKNOWN;
}

void history_switch(struct engine *engine, unsigned cpu, struct thread *next, int64_t time_ns)
{
    struct cpu_log *log = &engine->history->logs.items[cpu];
    set_holder(engine->history, cpu, next, time_ns);
    /* On PREEMPT_RT a softirq can be preempted; elsewhere its exit was lost. */
    log->handler_depth = 0;
    append(engine, cpu, &log->holder, time_ns);
}

void history_first_holder(struct engine *engine, unsigned cpu, struct thread *thread)
{
    struct cpu_log *log = &engine->history->logs.items[cpu];
    set_holder(engine->history, cpu, thread, engine->totals.last_ns);
    log->holder.start_ns = engine->totals.first_ns;
    if (!log->entries.count)
        append(engine, cpu, &(struct entry){.cause = CAUSE_UNKNOWN}, engine->totals.first_ns);
    for (size_t i = 0; i < log->entries.count; i++) {
        struct entry *entry = &log->entries.items[i];
        if (entry->cause == CAUSE_IRQ || entry->cause == CAUSE_SOFTIRQ)
            continue;
        release_entries(entry, 1);
        entry->cause = log->holder.cause;
        entry->prio = log->holder.prio;
        entry->thread = log->holder.thread ? thread_hold(thread) : NULL;
    }
}

void history_holder_unknown(struct engine *engine, unsigned cpu)
{
    history_switch(engine, cpu, NULL, engine->totals.last_ns);
}

static const char *handler_name(struct history *history, const struct event *event)
{
    static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    if (event->irq.context == CONTEXT_SOFTIRQ && (size_t)event->irq.number < COUNT_OF(softirqs))
        return softirqs[event->irq.number];
    if (!(event->flags & EVENT_NAMED))
        return NULL;
    return string_pool_intern(&history->handler_names, event->irq.name.text,
                              sizeof event->irq.name);
}

static void on_irq(struct engine *engine, const struct event *event)
{
    struct cpu_log *log = &engine->history->logs.items[event->cpu];
    uint8_t cause = event->irq.context == CONTEXT_SOFTIRQ ? CAUSE_SOFTIRQ : CAUSE_IRQ;
    unsigned depth = log->handler_depth;
    /* A softirq never nests, so whatever seems to be below one had lost its exit. */
    if (cause == CAUSE_SOFTIRQ)
        depth = 0;
    if (event->type == EVENT_IRQ_EXIT)
        depth -= depth && log->handlers[depth - 1].cause == cause;
    else if (depth < MOST_NESTED_HANDLERS)
        log->handlers[depth++] = (struct entry){
            .handler = handler_name(engine->history, event), .prio = PRIO_UNKNOWN, .cause = cause};
    log->handler_depth = depth;
    if (!log->entries.count)
        append(engine, event->cpu, &log->holder, engine->totals.first_ns);
    append(engine, event->cpu, depth ? &log->handlers[depth - 1] : &log->holder, event->time_ns);
}

void history_apply(struct engine *engine, const struct event *event)
{
    if (event->type == EVENT_THROTTLE) {
        throttle_observe(engine, event);
    } else if (event->type == EVENT_STEAL) {
        int64_t stolen_ns = MIN(MAX(event->steal.stolen_ns, 0), event->time_ns);
        spans_add(engine, &engine->history->logs.items[event->cpu].steals,
                  (struct span){event->time_ns - stolen_ns, event->time_ns});
    } else {
        on_irq(engine, event);
    }
}

void history_wait_begins(struct history *history, struct thread *thread, int64_t time_ns)
{

    struct queue_history *queues = thread->queues;
    queues->any_idle_at_start_ns = history_any_idle_ns(history, time_ns);
    queues->moves.count = 0;
    queues->ended = queues->moved_unseen = queues->cpu_inferred = queues->in_step = false;
}

void history_migrates(struct thread *thread, int64_t time_ns)
{
    *ARRAY_PUSH(thread->queues->moves) = (struct move){time_ns, thread->cpu};
}

void history_wait_ends(struct engine *engine, struct thread *thread, struct span wait,
                       bool moved_unseen)
{
    const struct trace_facts *facts = engine->facts;
    struct queue_history *queues = thread->queues;
    /* sched_waking names the CPU where the thread last ran, not the one chosen for it. */
    bool placed = engine->totals.migrations || facts->observes_migrations ||
                  facts->observes_throttling || thread->marks.left_runnable ||
                  thread->marks.wakeup_ns != WAIT_NO_MARK;
    queues->ended = true;
    queues->moved_unseen = moved_unseen || facts->sched_ext;
    queues->cpu_inferred = queues->moved_unseen || !placed;
    queues->any_idle_at_end_ns = history_any_idle_ns(engine->history, wait.end_ns);
    if (wait.end_ns - wait.start_ns >= TELLING_IDLE_NS && !facts->observes_throttling)
        throttle_follow_period(engine, thread, wait);
}
