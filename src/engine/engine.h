#pragma once

/* The one state machine: events in; waits, slices and thread lives out. It prints nothing. */

#include "engine/thread.h"
#include "trace/facts.h"
#include "trace/selection.h"

/* One stay on a CPU, idle included. */
struct slice {
    struct thread *thread;
    int cpu;
    int16_t prio;
    /* TIME_UNKNOWN if its switch-in was not seen: the stretch before a CPU's first switch. */
    int64_t start_ns;
    /* TIME_UNKNOWN if it is unfinished, or if the switch that ended it was missed. */
    int64_t end_ns;
    /* Up to the trace's end if it is unfinished; TIME_UNKNOWN if either switch was missed. */
    int64_t duration_ns;
    char end_state; /* STATE_UNKNOWN when `end_ns` is unknown */
    bool preempted;
    uint32_t end_stack;
    struct thread *next; /* NULL when `end_ns` is unknown */
    struct wait wait;    /* the one that it ended; the kind is WAIT_NONE if there was none */
    /* The thread's slice before this one: TIME_UNKNOWN, STATE_UNKNOWN... if none was seen. */
    int64_t prev_end_ns;
    int16_t prev_cpu, prev_prio;
    char prev_end_state;
    bool prev_preempted;
};

/* What a view hears. Any hook may be NULL. Arguments last only for the call. */
struct observer {
    void *self;
    /* Each completed wait that the selection picks, at its end. */
    void (*wait)(void *self, const struct wait *wait);
    /* Each picked wait that is still open at the end. */
    void (*open_wait)(void *self, const struct wait *wait);
    /* Every slice, picked or not. Each one begun is ended, before its CPU's next one begins. */
    void (*slice_begin)(void *self, const struct slice *slice);
    void (*slice_end)(void *self, const struct slice *slice);
    /* Every event, after the engine has applied it. */
    void (*event)(void *self, const struct event *event);
    /* The same without EVENT_SWITCH, EVENT_WAKING and EVENT_WAKEUP, so it is far cheaper. */
    void (*rare_event)(void *self, const struct event *event);
    /* Every life, when it ends or the trace does. Free what the slot points to. */
    void (*thread_end)(void *self, struct thread *thread);
    /* At the end of each `period_ns` of trace time, counted from the window's start. */
    void (*tick)(void *self, int64_t time_ns);
    int64_t period_ns;
    /* It reads no wait's `prev`, and of a `wakeup` only the time. If all agree, that saves work. */
    bool ignores_wakers;
};

struct engine_options {
    const struct selection *selection;
    bool from_wakeup;
    bool causes;     /* keep what engine/causes.h needs */
    bool needs_pids; /* hold a wait back for its slice if that may reveal the thread's process */
};

struct engine_totals {
    uint64_t events, switches, wakings, migrations;
    uint64_t wakeups, new_wakeups; /* the first includes the second */
    uint64_t waits, picked_waits, open_waits, dropped_waits;
    uint64_t unstarted_waits; /* switch-ins of a known sleeper with no wake event */
    uint64_t waits_without_pid;
    uint64_t lost_events, gaps;
    uint64_t broken_switches; /* the thread that left was not the one last switched in */
    uint64_t threads, picked_threads;
    int64_t first_ns, last_ns; /* TIME_UNKNOWN before the first event */
    unsigned cpu_count;        /* the highest CPU seen, plus one */
    bool has_pids, has_cgroups, has_pid_namespaces, has_irqs;
};

/* Whether any event starts a sleeper's wait: sched_wakeup_new alone does not. */
static inline bool totals_show_sleepers_waking(const struct engine_totals *totals)
{
    return totals->wakings || totals->wakeups > totals->new_wakeups;
}

struct engine;

/* Borrows the facts and the selection. */
struct engine *engine_new(const struct trace_facts *facts, const struct engine_options *options);
/* Finish or abandon it first if any slot points to memory. */
void engine_free(struct engine *engine);

/* These two come before the first event. */
void engine_observe(struct engine *engine, const struct observer *observer);
/* Gives every thread `size` zeroed bytes, to be found with thread_slot(). */
size_t engine_reserve_slot(struct engine *engine, size_t size);

void engine_feed(struct engine *engine, const struct event *events, size_t count);
/* Reports the open waits, then the unfinished slices, then ends every life. */
void engine_finish(struct engine *engine);
/* Ends every life and nothing else, unless it has finished. */
void engine_abandon(struct engine *engine);

const struct engine_totals *engine_totals(const struct engine *engine);
const struct trace_facts *engine_facts(const struct engine *engine);
const struct selection *engine_selection(const struct engine *engine);
bool engine_counts_from_wakeup(const struct engine *engine);

/* The selection's window on the trace's clock, both ends included; 0 or TIME_MAX where open. */
struct window {
    int64_t start_ns, end_ns;
};
struct window engine_window(const struct engine *engine);
/* The part of the window that the trace has covered so far. */
struct window engine_covered(const struct engine *engine);
/* How much of the slice lies in the window; 0 if its length is unknown. */
int64_t engine_slice_in_window_ns(const struct engine *engine, const struct slice *slice);

/* How many threads it holds now. */
size_t engine_thread_count(const struct engine *engine);
/* NULL if unknown. */
struct thread *engine_thread(const struct engine *engine, int32_t tid);
struct cgroup *engine_cgroup(const struct engine *engine, uint64_t id);
const char *engine_process_name(const struct engine *engine, int32_t pid);
const struct slice *engine_running(const struct engine *engine, unsigned cpu);

/* Walk from `*cursor` = 0 until NULL, in no order. Idle tasks are left out. */
struct thread *engine_next_thread(const struct engine *engine, size_t *cursor);
struct cgroup *engine_next_cgroup(const struct engine *engine, size_t *cursor);
/* Whether the thread is waiting now, and if so the wait so far. */
bool engine_open_wait(const struct engine *engine, struct thread *thread, struct wait *wait);
