#pragma once

/*
 * A seeded model of a scheduler that produces the event stream and knows the truth behind it. It
 * shares no logic with the engine: it notes waits as it causes them, and charges every waiter
 * each time that anything changes on its CPU. At the start, all CPUs idle and all threads sleep.
 */

#include "trace/source.h"
#include "trace/wait_rule.h"

#define SIM_EVENT(type) (1U << (type))
/* For `omitted`: what a perf or ftrace recording does not have. */
#define SIM_FOREIGN                                                                                \
    (SIM_EVENT(EVENT_THROTTLE) | SIM_EVENT(EVENT_STEAL) | SIM_EVENT(EVENT_PROCESS) |               \
     SIM_EVENT(EVENT_SETTINGS) | SIM_EVENT(EVENT_AFFINITY) | SIM_EVENT(EVENT_CGROUP))

enum sim_keep {
    SIM_KEEP_NOTHING,
    SIM_KEEP_WAITS,  /* and slices */
    SIM_KEEP_CAUSES, /* as well; this costs O(waiters) a switch */
};

/* Lengths are means, drawn evenly from 0 to twice as much. Zero turns a feature off. */
struct sim_options {
    uint64_t seed;
    uint64_t switches; /* the trace ends after this many */
    unsigned cpus, threads, threads_per_process;
    int64_t run_ns, sleep_ns; /* a thread alternates between the two */
    int64_t idle_exit_ns;

    int64_t timeslice_ns;      /* also lets a woken fair thread preempt another */
    unsigned realtime_percent; /* of the processes */
    unsigned pinned_percent;   /* of the processes, each to one CPU */
    bool migrations;           /* at a wakeup, stamped like its sched_waking, and while queued */
    bool early_wakings;        /* a sched_waking overtakes the switch-out */
    bool noop_wakings;         /* of running and of preempted threads */
    unsigned children;         /* short-lived processes at a time; they reuse tids, and some exec */

    unsigned cgroups;            /* below the root, some nested */
    int64_t quota_ns, period_ns; /* of two cgroups in three */
    bool late_throttle_news;     /* as late as EVENT_THROTTLE allows */

    int64_t irq_ns, steal_ns; /* each holds a CPU this long... */
    int64_t undisturbed_ns;   /* ...after leaving it alone for this long */
    int64_t gap_ns;           /* a CPU loses its events for this long... */
    int64_t between_gaps_ns;  /* ...and after this long, another does */

    unsigned omitted; /* SIM_EVENT() of each type to leave out of the stream */
    bool from_wakeup; /* the truth starts waits at sched_wakeup, if that is in the stream */
    enum sim_keep keep;
};

/* Four half-busy CPUs, with preemption and migrations and nothing else. */
struct sim_options sim_plain_options(uint64_t seed);
/* The seed picks the machine's size and load and every feature, loss and omissions apart. */
struct sim_options sim_random_options(uint64_t seed);

enum sim_cause {
    SIM_THROTTLED,
    SIM_IRQ,
    SIM_SOFTIRQ,
    SIM_TASK,
    SIM_IDLE,
};

/* One for each cause and culprit of a wait. An exec that changes a tid makes another culprit. */
struct sim_share {
    enum sim_cause cause;
    int32_t tid;   /* ID_UNKNOWN unless the cause is SIM_TASK */
    uint64_t life; /* 0 unless the cause is SIM_TASK */
    int64_t ns;
};

struct sim_wait {
    int32_t tid, pid;
    uint64_t life; /* unique among all threads, from 1 */
    uint64_t cgroup_id;
    enum wait_kind kind;
    int64_t start_ns;
    int64_t end_ns; /* TIME_UNKNOWN if it is open */
    int cpu;        /* where it ended, or is queued */
    int32_t prev_tid;
    int32_t waker_tid; /* ID_UNKNOWN for an interrupt, and for WAIT_PREEMPT */
    bool provisional;  /* open, and the stream shows only an early sched_waking */
    bool start_lost;   /* its CPU was losing events when it began */
    bool end_lost;     /* its switch-in is not in the stream */
    bool near_loss;    /* some CPU lost events since the thread's previous switch-in, or birth */

    ARRAY(struct sim_share) shares; /* they sum to its length */
    int64_t idle_elsewhere_ns;      /* some other CPU was running its idle task */
    int64_t stolen_ns;
};

struct sim_slice {
    int cpu;
    int32_t tid; /* at its end */
    int64_t start_ns;
    int64_t end_ns; /* TIME_UNKNOWN if it is unfinished */
    char end_state;
};

/* Complete once the source has returned 0. Both lists are in order of ending, open ones last. */
struct sim_truth {
    ARRAY(struct sim_wait) waits;
    ARRAY(struct sim_slice) slices;
    int64_t end_ns; /* the stream ends with an EVENT_CLOCK at this time */
    uint64_t gaps;
};

struct source *sim_open(const struct sim_options *options);
/* Lasts until the source is closed. */
const struct sim_truth *sim_truth(const struct source *source);
