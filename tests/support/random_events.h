#pragma once

/* Random events that fill every member. `random_state` is the seed. */

#include "base/memory.h"
#include "trace/event.h"
#include "trace/stacks.h"

static uint64_t random_state;

static inline uint64_t below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 11) % limit;
}

static inline int64_t one_of(int64_t a, int64_t b, int64_t c)
{
    return (int64_t[]){a, b, c}[below(3)];
}

static inline struct comm some_name(void)
{
    static const char *const names[] = {"", "a", "kworker/0:1", "fifteen-letters", "\xff\n\x1b["};
    return comm_from(names[below(COUNT_OF(names))], 16);
}

static inline int32_t some_tid(void)
{
    return (int32_t)one_of(below(4), below(700), INT32_MAX - below(3));
}

static inline int32_t maybe_id(void)
{
    return below(3) ? some_tid() : ID_UNKNOWN;
}

static inline int16_t some_prio(void)
{
    return (int16_t)one_of(PRIO_UNKNOWN, 120, (int64_t)below(3) - 1);
}

static inline int16_t maybe_cpu(void)
{
    return (int16_t)one_of(CPU_UNKNOWN, below(4), below(CPU_LIMIT));
}

static inline int64_t maybe_time(void)
{
    return one_of(TIME_UNKNOWN, TIME_MAX, below(NS_PER_S));
}

static inline uint32_t some_stack(struct stacks *stacks)
{
    static const char *const symbols[] = {NULL, "", "schedule", "std::vector<int>::at"};
    struct frame frames[3];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = (struct frame){(uint64_t)one_of(0, -4096, 0x401000), symbols[below(4)],
                                   symbols[below(2)], below(2)};
    return stacks_intern(stacks, frames, below(2) ? 0 : below(4));
}

static inline struct comm name_if(const struct event *event, enum event_flag flag)
{
    return event->flags & flag ? some_name() : (struct comm){{0}};
}

static inline void fill_scheduling(struct event *e, struct stacks *stacks)
{
    if (e->type == EVENT_SWITCH) {
        e->tid = maybe_id();
        e->switched.next_tid = some_tid();
        e->switched.prev_pid = maybe_id();
        e->switched.stack = some_stack(stacks);
        e->switched.prev_prio = some_prio();
        e->switched.next_prio = some_prio();
        e->switched.prev_state = "RSDX"[below(5)];
        e->switched.prev_comm = name_if(e, EVENT_NAMED);
        e->switched.next_comm = name_if(e, EVENT_OTHER_NAMED);
    } else if (e->type == EVENT_MIGRATE) {
        e->migrate.from_cpu = maybe_cpu();
        e->migrate.to_cpu = maybe_cpu();
        e->migrate.comm = name_if(e, EVENT_NAMED);
    } else {
        e->wake.current_tid = maybe_id();
        e->wake.current_pid = maybe_id();
        e->wake.stack = some_stack(stacks);
        e->wake.prio = some_prio();
        e->wake.target_cpu = maybe_cpu();
        e->wake.context = (uint8_t)below(CONTEXT_NMI + 1);
        e->wake.comm = name_if(e, EVENT_NAMED);
        e->wake.current_comm = name_if(e, EVENT_OTHER_NAMED);
    }
}

static inline void fill_description(struct event *e)
{
    static const uint64_t words[CPU_LIMIT / 64] = {5, UINT64_MAX, [CPU_LIMIT / 64 - 1] = 1};
    if (e->type == EVENT_NAME) {
        e->name.comm = some_name();
    } else if (e->type == EVENT_PROCESS) {
        e->process.pid = maybe_id();
        e->process.parent_tid = some_tid();
        e->process.name = below(2) ? "com.example.a.name.longer.than.a.comm" : NULL;
    } else if (e->type == EVENT_SETTINGS) {
        e->settings.cgroup_id = UINT64_MAX - below(9);
        e->settings.pid_namespace = 4026531836U;
        e->settings.inner_tid = maybe_id();
        e->settings.inner_pid = maybe_id();
        e->settings.autogroup = (int32_t)below(99);
        e->settings.policy = (int8_t)one_of(POLICY_UNKNOWN, POLICY_FIFO, POLICY_EXT);
        e->settings.nice = (int8_t)one_of(-20, 0, 19);
        e->settings.rt_priority = (uint8_t)below(100);
    } else if (e->type == EVENT_AFFINITY) {
        e->affinity.words = words;
        e->affinity.word_count = (uint32_t)one_of(1, 2, COUNT_OF(words));
        e->affinity.from_cpuset = below(2);
    } else {
        e->tid = ID_UNKNOWN;
        e->cgroup.id = UINT64_MAX - below(9);
    }
    if (e->type == EVENT_CGROUP) {
        e->cgroup.parent_id = below(9);
        e->cgroup.path = below(2) ? "/" : "/system.slice/a b.service";
        e->cgroup.quota_ns = maybe_time();
        e->cgroup.period_ns = maybe_time();
        e->cgroup.weight = (uint32_t)below(262145);
    }
}

static inline void fill_other(struct event *e)
{
    switch (e->type) {
    case EVENT_FORK:
        e->fork.parent_tid = maybe_id();
        e->fork.pid = maybe_id();
        e->fork.is_thread = below(2);
        e->fork.comm = name_if(e, EVENT_NAMED);
        return;
    case EVENT_EXEC:
        e->exec.old_tid = some_tid();
        return;
    case EVENT_EXIT:
        return;
    case EVENT_BOOST:
        e->boost.donor_tid = maybe_id();
        e->boost.old_prio = some_prio();
        e->boost.new_prio = some_prio();
        return;
    case EVENT_PRESENT:
        e->present.since_ns = maybe_time();
        e->present.prio = some_prio();
        e->present.running = below(2);
        e->present.wait_kind = (uint8_t)below(4);
        e->present.left_state = "SR"[below(3)];
        e->present.in_command = below(2);
        return;
    case EVENT_IRQ_ENTER:
        e->irq.name = name_if(e, EVENT_NAMED);
        /* fall through */
    case EVENT_IRQ_EXIT:
        e->irq.context = below(2) ? CONTEXT_HARDIRQ : CONTEXT_SOFTIRQ;
        e->irq.number = maybe_id();
        break;
    case EVENT_THROTTLE:
        e->throttle.cgroup_id = UINT64_MAX - below(9);
        e->throttle.start_ns = maybe_time();
        e->throttle.end_ns = maybe_time();
        break;
    case EVENT_STEAL:
        e->steal.stolen_ns = (int64_t)below(NS_PER_S);
        break;
    case EVENT_LOST:
        e->lost.until_ns = maybe_time();
        e->lost.count = below(UINT64_MAX);
        break;
    default:
        break;
    }
    e->tid = ID_UNKNOWN;
}

/* Every type, with the extremes of each field. Times leap, stand still and step back. */
static inline struct event *random_events(size_t count, struct stacks *stacks)
{
    struct event *events = xcalloc(count, sizeof *events);
    int64_t time_ns = NS_PER_S;
    for (struct event *e = events; e < events + count; e++) {
        time_ns += below(50) ? (int64_t)below(UINT64_C(1) << below(44)) : -(int64_t)below(900);
        e->time_ns = below(999) ? time_ns : one_of(0, TIME_MAX, 1);
        e->type = (uint8_t)below(below(2) ? EVENT_MIGRATE + 1 : EVENT_CGROUP_GONE + 1);
        e->flags = (uint8_t)below(16);
        e->cpu = (uint16_t)one_of(0, below(4), below(CPU_LIMIT));
        e->tid = some_tid();
        if (e->type <= EVENT_MIGRATE)
            fill_scheduling(e, stacks);
        else if (e->type >= EVENT_FIRST_DESCRIPTION)
            fill_description(e);
        else
            fill_other(e);
    }
    return events;
}
