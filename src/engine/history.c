/* Writes down what each CPU did and where each waiter was queued. */

#include "engine/history_writes.h"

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

void history_add_cpus(struct history *history, unsigned count)
{
    while (history->logs.count < count)
        *ARRAY_PUSH(history->logs) = (struct cpu_log){.holder = {.cause = CAUSE_UNKNOWN}};
}

void history_first_holder(struct engine *engine, unsigned cpu, struct thread *thread)
{
    struct cpu_log *log = &engine->history->logs.items[cpu];
    set_holder(engine->history, cpu, holder_entry(thread, engine->totals.last_ns));
    log->holder.start_ns = engine->totals.first_ns;
    if (!log->entries.count)
        append(engine, cpu, (struct entry){.cause = CAUSE_UNKNOWN}, engine->totals.first_ns);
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
    int64_t now_ns = engine->totals.last_ns;
    hand_over(engine, cpu,
              (struct entry){.start_ns = now_ns, .prio = PRIO_UNKNOWN, .cause = CAUSE_UNKNOWN});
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
        append(engine, event->cpu, log->holder, engine->totals.first_ns);
    append(engine, event->cpu, depth ? log->handlers[depth - 1] : log->holder, event->time_ns);
}

void history_apply(struct engine *engine, const struct event *event)
{
    if (event->type == EVENT_THROTTLE) {
        engine->history->saw_throttling = true;
        throttle_observe(engine, event);
    } else if (event->type == EVENT_STEAL) {
        int64_t stolen_ns = MIN(MAX(event->steal.stolen_ns, 0), event->time_ns);
        spans_add(engine, &engine->history->logs.items[event->cpu].steals,
                  (struct span){event->time_ns - stolen_ns, event->time_ns});
    } else {
        on_irq(engine, event);
    }
}

void history_migrated(struct history *history, struct thread *thread, int from_cpu, int64_t time_ns)
{
    struct queue_history *queues = queues_of(thread);
    *ARRAY_PUSH(queues->moves) = (struct move){time_ns, from_cpu, queues->first_entry};
    queues->first_entry = latest_entry(history, thread->cpu);
}
