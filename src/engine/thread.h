#pragma once

#include "trace/wait.h"

/* Shared, and alive while a thread is in it or below it, or a view holds it. */
struct cgroup {
    struct cgroup_settings settings;
    struct cgroup *parent;
    bool gone;
    unsigned holders;
    struct throttle_history *throttles; /* the engine's own */
};

struct affinity {
    bool from_cpuset;
    uint32_t cpu_count; /* bits set */
    uint32_t word_count;
    uint64_t words[];
};

static inline bool affinity_allows(const struct affinity *affinity, unsigned cpu)
{
    return cpu / 64 < affinity->word_count && (affinity->words[cpu / 64] >> (cpu % 64) & 1);
}

enum thread_state {
    THREAD_UNKNOWN,
    THREAD_RUNNING,
    THREAD_ASLEEP,
    THREAD_EARLY_WAKING, /* asleep, with a sched_waking from before it left: perhaps a no-op */
    THREAD_WAITING,
    THREAD_DEAD,
};

#define CACHE_LINE 64U

/*
 * One life of a tid. Each CPU's idle task is a thread too. Views read it; the engine writes it.
 * It is laid out in cache lines, from the least used to the most.
 */
struct thread {
    struct thread_settings settings;      /* policy is POLICY_UNKNOWN until described */
    int64_t boost_start_ns, boost_end_ns; /* when it last inherited a priority; both 0 if never */
    struct affinity *affinity;            /* NULL when unknown, like the next two */
    char *process_name;                   /* only on a leader: see engine_process_name() */

    struct cgroup *cgroup;
    uint64_t serial; /* unique among all lives, from 1, in order of first mention */
    struct wakeup wakeup;

    struct task_id id;
    uint8_t state;  /* enum thread_state */
    bool selected;  /* it passes the selection's thread filters */
    bool scheduled; /* a scheduler event has named it */
    bool wait_corrupt;
    bool wait_unproven;  /* only a migration or an unknown past says that it is waiting */
    bool in_command : 1; /* it descends from `-- COMMAND` */
    bool exiting : 1, counted_as_picked : 1, has_queues : 1;
    int16_t cpu; /* where it runs, is queued or last ran; may be CPU_UNKNOWN */
    /* How its last slice ended. */
    int16_t last_cpu, last_prio;
    char last_state;
    bool last_preempted;
    int16_t unboosted_prio; /* PRIO_UNKNOWN unless it has inherited a priority */
    int32_t donor_tid;      /* from whom it last did, if known */
    int64_t last_end_ns;
    int32_t parent_tid;
    unsigned holders;

    struct wait_marks marks;
    _Alignas(16) unsigned char slots[];
};

/* The view's own bytes in each thread: see engine_reserve_slot(). */
static inline void *thread_slot(const struct thread *thread, size_t slot)
{
    return (void *)(thread->slots + slot);
}

/* Keeps it readable after its life has ended. Release takes NULL too. */
static inline struct thread *thread_hold(struct thread *thread)
{
    thread->holders++;
    return thread;
}

void thread_destroy(struct thread *thread);

static inline void thread_release(struct thread *thread)
{
    if (thread && !--thread->holders)
        thread_destroy(thread);
}

struct cgroup *cgroup_hold(struct cgroup *cgroup);
void cgroup_release(struct cgroup *cgroup);
