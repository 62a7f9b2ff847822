#pragma once

/* The simulator's insides. */

#include "support/simulator.h"

#define SIM_ROOT_CGROUP 0 /* an index; a cgroup's id is its index plus one */

struct sim;
typedef void sim_action(struct sim *sim, unsigned index);

struct sim_timer {
    int64_t due_ns;
    sim_action *action;
    unsigned index;
};

/* What a short-lived process does when it has run out of bursts. */
enum sim_fate {
    FATE_IMMORTAL,
    FATE_EXIT,
    FATE_EXEC,
    FATE_START_THREAD, /* and exit, leaving that thread to... */
    FATE_TAKE_OVER,    /* ...exec, and so take the leader's tid */
};

struct sim_thread {
    int32_t tid, pid;
    uint64_t life;
    struct comm comm;
    int16_t prio;
    int pinned_cpu; /* or CPU_UNKNOWN */
    unsigned cgroup, cpu;
    int64_t burst_left_ns;
    enum sim_fate fate;
    unsigned bursts_left;

    struct sim_thread *next, *previous; /* in its CPU's queue, from its sched_waking on */
    bool enqueued;                      /* the wakeup is complete, so it may be picked */
    unsigned waker_cpu;

    struct sim_wait wait; /* the kind is WAIT_NONE outside one */
    int64_t last_in_ns;   /* its latest switch-in, or its birth */
};

struct sim_cpu {
    struct sim_thread *current; /* NULL when idle */
    struct sim_thread *first, *last;
    unsigned queued;
    int64_t slice_start_ns, accounted_ns;
    int64_t decision_ns; /* when its scheduler next runs; TIME_UNKNOWN if it has no reason to */
    bool preempt_wanted;
    bool in_hardirq, in_softirq, stolen;
    int64_t stolen_since_ns;
    int64_t gap_end_ns;

    /* The clock, and the machine's idle clocks, when its waiters were last charged. */
    int64_t settled_ns, settled_idle_ns[2];
};

struct sim_throttle {
    unsigned cpu;
    int64_t start_ns, end_ns;
};

struct sim_cgroup {
    unsigned parent;
    char *path;
    int64_t quota_ns, left_ns;       /* the quota is TIME_UNKNOWN if it has none */
    int64_t *throttled_since_ns;     /* by CPU; TIME_UNKNOWN where it may run */
    ARRAY(struct sim_throttle) news; /* not yet in the stream */
};

struct sim {
    struct source source;
    struct sim_options options;
    struct sim_truth truth;
    uint64_t random_state;
    int64_t now_ns;
    ARRAY(struct sim_timer) timers; /* a heap */
    ARRAY(struct event) events;
    size_t events_read;
    uint64_t switches, lives;
    bool finished;

    struct sim_cpu *cpus;
    struct sim_thread *threads; /* the immortal ones, then a leader and a thread for each child */
    struct sim_cgroup *cgroups;
    ARRAY(int32_t) free_tids;
    uint64_t *masks; /* one for each single CPU, then one of all */
    int64_t last_gap_end_ns;

    /* For how long at least one CPU, and at least two, have been idle. */
    int64_t idle_ns[2], idle_counted_ns;
    unsigned idle_cpus;
};

/* clockwork.c */
uint64_t sim_mix(uint64_t *state);
unsigned sim_below(struct sim *sim, unsigned bound);
bool sim_chance(struct sim *sim, unsigned percent);
int64_t sim_length_ns(struct sim *sim, int64_t mean_ns);
void sim_after(struct sim *sim, int64_t delay_ns, sim_action *action, unsigned index);
void sim_step(struct sim *sim);
bool sim_shows(const struct sim *sim, enum event_type type);
bool sim_in_gap(const struct sim *sim, unsigned cpu);
void sim_emit(struct sim *sim, enum event_type type, unsigned cpu, struct event event);
void sim_open_gap(struct sim *sim, unsigned unused);

/* scheduler.c */
void sim_decide_within(struct sim *sim, unsigned cpu, int64_t delay_ns);
void sim_queue(struct sim *sim, struct sim_thread *thread, unsigned cpu);
void sim_make_eligible(struct sim *sim, struct sim_thread *thread);
void sim_migrate(struct sim *sim, struct sim_thread *thread, unsigned to, unsigned by_cpu);
void sim_balance(struct sim *sim, unsigned cpu);

/* wake.c */
void sim_wake(struct sim *sim, unsigned thread);
void sim_wake_new(struct sim *sim, struct sim_thread *child, unsigned parent_cpu);
/* Returns the waker's tid. Call sim_finish_early_waking() after the switch-out. */
int32_t sim_emit_early_waking(struct sim *sim, struct sim_thread *thread);
void sim_finish_early_waking(struct sim *sim, struct sim_thread *thread, int32_t waker_tid);
void sim_wake_in_vain(struct sim *sim, unsigned cpu);

/* lives.c */
void sim_populate(struct sim *sim);
/* The state in which a thread that has finished a burst leaves its CPU; R if it stays. */
char sim_end_burst(struct sim *sim, struct sim_thread *thread);

/* quota.c */
void sim_make_cgroups(struct sim *sim);
/* Charges its cgroups, and returns how long it may still run. */
int64_t sim_spend(struct sim *sim, const struct sim_thread *thread, int64_t ran_ns);
/* Throttles, on the thread's CPU, each of its cgroups that has nothing left. */
void sim_enforce_quotas(struct sim *sim, const struct sim_thread *thread);
bool sim_is_throttled(const struct sim *sim, const struct sim_thread *thread);
void sim_announce_throttles(struct sim *sim, unsigned cgroup);

/* disturb.c */
bool sim_is_held(const struct sim_cpu *cpu);
void sim_disturb(struct sim *sim, unsigned cpu);

/* truth.c: call sim_settle() before changing anything that bears on a CPU's waiters. */
void sim_settle(struct sim *sim, unsigned cpu);
void sim_count_idle(struct sim *sim, int change);
void sim_begin_wait(struct sim *sim, struct sim_thread *thread, enum wait_kind kind,
                    int32_t waker_tid);
void sim_end_wait(struct sim *sim, struct sim_thread *thread, int64_t end_ns);
void sim_end_slice(struct sim *sim, unsigned cpu, int64_t end_ns, char end_state);
void sim_close_books(struct sim *sim);

static inline int32_t sim_tid(const struct sim_thread *thread)
{
    return thread ? thread->tid : IDLE_TID;
}
