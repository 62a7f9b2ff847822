/* Hands each event to its part of the state machine. */

#include "engine/schedule.h"

#define THREADS_THAT_STAY_CACHED 1000
#define PREFETCHED_EVENTS 32

static __attribute__((noinline)) void on_rare_event(struct engine *engine,
                                                    const struct event *event)
{
    switch (event->type) {
    case EVENT_WAKEUP_NEW:
        engine->totals.new_wakeups++;
        engine->totals.wakeups++;
        if (event->tid > IDLE_TID)
            on_wakeup_new(engine, event);
        break;
    case EVENT_MIGRATE:
        engine->totals.migrations++;
        if (event->tid > IDLE_TID)
            on_migrate(engine, event);
        break;
    case EVENT_PRESENT:
        if (event->tid >= IDLE_TID)
            on_present(engine, event);
        break;
    case EVENT_LOST:
        on_lost(engine, event);
        break;
    case EVENT_IRQ_ENTER:
    case EVENT_IRQ_EXIT:
    case EVENT_THROTTLE:
    case EVENT_STEAL:
        engine->totals.has_irqs |= event->type == EVENT_IRQ_ENTER;
        cpu_at(engine, event->cpu);
        if (engine->history)
            history_apply(engine, event);
        break;
    case EVENT_CGROUP:
        describe_cgroup(engine, &event->cgroup);
        break;
    case EVENT_CGROUP_GONE:
        forget_cgroup(engine, event->cgroup.id);
        break;
    case EVENT_CLOCK:
        break;
    default:
        apply_life_event(engine, event);
    }
    NOTIFY(engine, rare_event, event);
}

/* With more threads than the caches hold, fetch each one's memory some events ahead of its use. */
static void prefetch_threads(struct engine *engine, const struct event *events, size_t count)
{
    size_t first = engine->skips_wakers && !engine->history ? offsetof(struct thread, id)
                                                            : offsetof(struct thread, cgroup);
    size_t end = offsetof(struct thread, slots) + MIN(engine->slot_bytes, 4 * CACHE_LINE);
    for (size_t i = 0; i < count; i++) {
        int32_t tid = events[i].type == EVENT_SWITCH ? events[i].switched.next_tid : events[i].tid;
        const char *thread = engine->threads.count < NEAR_THREADS
                                 ? (void *)*near_thread(engine, tid)
                                 : idmap_get(&engine->threads, (uint64_t)tid);
        for (size_t at = first; thread && at < end; at += CACHE_LINE)
            __builtin_prefetch(thread + at);
    }
}

static inline void feed_one(struct engine *engine, const struct event *event)
{
    if (likely(event->type < EVENT_FIRST_DESCRIPTION)) {
        if (unlikely(event->time_ns >= engine->next_tick_ns))
            pass_ticks(engine, event->time_ns);
        engine->totals.last_ns = MAX(engine->totals.last_ns, event->time_ns);
    }
    if (event->type == EVENT_SWITCH) {
        on_switch(engine, event);
    } else if (event->type == EVENT_WAKING) {
        engine->totals.wakings++;
        if (likely(event->tid > IDLE_TID))
            on_waking(engine, event);
    } else if (event->type == EVENT_WAKEUP) {
        engine->totals.wakeups++;
        if (likely(event->tid > IDLE_TID))
            on_wakeup(engine, event);
    } else {
        on_rare_event(engine, event);
    }
    NOTIFY(engine, event, event);
}

void engine_feed(struct engine *engine, const struct event *events, size_t count)
{
    engine->totals.events += count;
    for (const struct event *end = events + count; events < end;) {
        const struct event *group_end = end;
        if (engine->threads.count > THREADS_THAT_STAY_CACHED) {
            group_end = events + MIN(end - events, PREFETCHED_EVENTS);
            prefetch_threads(engine, events, (size_t)(group_end - events));
        }
        while (events < group_end)
            feed_one(engine, events++);
    }
}
