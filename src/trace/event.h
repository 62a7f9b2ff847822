#pragma once

/* The one stream that every source produces and the engine consumes. */

#include "base/units.h"
#include "trace/task.h"

/* `tid` is the thread that the event is about; the member in brackets holds the rest. */
enum event_type {
    EVENT_SWITCH,     /* [switched] `tid` leaves; ID_UNKNOWN means whoever held the CPU */
    EVENT_WAKING,     /* [wake] */
    EVENT_WAKEUP,     /* [wake] also OpenBSD's enqueue */
    EVENT_WAKEUP_NEW, /* [wake] */
    EVENT_MIGRATE,    /* [migrate] */
    EVENT_FORK,       /* [fork] `tid` is the child; may be repeated with more detail */
    EVENT_EXEC,       /* [exec] `tid` is the id after it */
    EVENT_EXIT,       /* the thread begins to exit; its last switch is still to come */
    EVENT_BOOST,      /* [boost] priority inheritance changed its priority */
    EVENT_IRQ_ENTER,  /* [irq] no `tid` */
    EVENT_IRQ_EXIT,   /* [irq] no `tid` */
    EVENT_THROTTLE,   /* [throttle] no `tid` */
    EVENT_STEAL,      /* [steal] no `tid` */
    EVENT_PRESENT,    /* [present] a snapshot found it running or queued on `cpu` */
    EVENT_LOST,       /* [lost] no `tid` */
    EVENT_CLOCK,      /* time has passed: an unrelated event, or a live source with no news */

    /* Descriptions hold from their place in the stream. Their time and CPU are not looked at. */
    EVENT_FIRST_DESCRIPTION,
    EVENT_NAME = EVENT_FIRST_DESCRIPTION, /* [name] */
    EVENT_PROCESS,                        /* [process] */
    EVENT_SETTINGS,                       /* [settings] */
    EVENT_AFFINITY,                       /* [affinity] */
    EVENT_CGROUP,                         /* [cgroup] no `tid`; comes before its first use */
    EVENT_CGROUP_GONE,                    /* [cgroup] only the id is set */
};

enum event_flag {
    EVENT_NAMED = 1,       /* the name of `tid` is filled in */
    EVENT_OTHER_NAMED = 2, /* so is `next_comm` or `current_comm` */
    EVENT_PREEMPTED = 4,   /* the state is R+ */
    EVENT_WAKE_FAILED = 8, /* success=0, on old kernels: it was already queued */
};

/* What the CPU was executing. In a handler, the current task is a bystander. */
enum context {
    CONTEXT_UNKNOWN,
    CONTEXT_TASK,
    CONTEXT_SOFTIRQ,
    CONTEXT_HARDIRQ,
    CONTEXT_NMI,
};

/* The kernel's numbers. */
enum policy {
    POLICY_UNKNOWN = -1,
    POLICY_OTHER = 0,
    POLICY_FIFO = 1,
    POLICY_RR = 2,
    POLICY_BATCH = 3,
    POLICY_IDLE = 5,
    POLICY_DEADLINE = 6,
    POLICY_EXT = 7,
};

#define NO_STACK 0
#define NO_CGROUP 0
#define STATE_UNKNOWN '\0'

struct thread_settings {
    uint64_t cgroup_id;     /* on the v2 hierarchy, or on v1's cpu controller if that is mounted */
    uint32_t pid_namespace; /* inode number; 0 if unknown */
    int32_t inner_tid, inner_pid; /* in its own pid namespace; ID_UNKNOWN if that is ours */
    int32_t autogroup;            /* 0 when it is in none, or autogroups do not apply to it */
    int8_t policy;                /* enum policy */
    int8_t nice;
    uint8_t rt_priority; /* as chrt shows it, without inheritance */
};

struct cgroup_settings {
    uint64_t id, parent_id;
    const char *path;            /* "/" for the root */
    int64_t quota_ns, period_ns; /* TIME_UNKNOWN without a quota */
    uint32_t weight;             /* cpu.weight, or cpu.shares on v1; 0 without the controller */
};

/*
 * Ids are not negative (ID_UNKNOWN apart, where allowed), CPUs are below CPU_LIMIT and times are
 * from 0 to TIME_MAX: sources check. Pointers stay valid until the source's next read.
 */
struct event {
    int64_t time_ns;
    uint8_t type;  /* enum event_type */
    uint8_t flags; /* enum event_flag */
    uint16_t cpu;
    int32_t tid;
    union {
        struct {
            int32_t next_tid;
            int32_t prev_pid; /* process of `tid`, or ID_UNKNOWN */
            uint32_t stack;   /* of `tid` */
            int16_t prev_prio, next_prio;
            char prev_state; /* the kernel's letter: R is runnable; X, Z and x are final */
            struct comm prev_comm, next_comm;
        } switched;
        struct {
            int32_t current_tid; /* on `cpu`; ID_UNKNOWN lets the engine infer it */
            int32_t current_pid;
            uint32_t stack; /* of the waker */
            int16_t prio;
            int16_t target_cpu; /* or CPU_UNKNOWN */
            uint8_t context;    /* enum context */
            struct comm comm;
            struct comm current_comm; /* only used if nothing better names that thread */
        } wake;
        struct {
            int16_t from_cpu, to_cpu;
            struct comm comm;
        } migrate;
        struct {
            int32_t parent_tid;
            int32_t pid;    /* the child's process, or ID_UNKNOWN */
            bool is_thread; /* known to share the parent's process */
            struct comm comm;
        } fork;
        struct {
            int32_t old_tid; /* differs from `tid` when another thread than the leader did it */
        } exec;
        struct {
            int32_t donor_tid; /* or ID_UNKNOWN */
            int16_t old_prio, new_prio;
        } boost;
        struct {
            uint8_t context;  /* CONTEXT_HARDIRQ or CONTEXT_SOFTIRQ */
            int32_t number;   /* irq line or softirq vector; ID_UNKNOWN for a CPU's own vectors */
            struct comm name; /* on entry, with EVENT_NAMED */
        } irq;
        /*
         * The cgroup whose quota ran out, and so all below it, could not run on `cpu` from
         * `start_ns` to `end_ns` (TIME_UNKNOWN: it still cannot). Both may be in the past, but
         * the news comes before any switch-in that ends a wait in that span.
         */
        struct {
            uint64_t cgroup_id;
            int64_t start_ns, end_ns;
        } throttle;
        struct {
            int64_t stolen_ns; /* taken from `cpu` by the hypervisor since its last such event */
        } steal;
        struct {
            int64_t since_ns; /* start of the slice or wait; the snapshot's time if not known */
            int16_t prio;
            bool running;
            uint8_t wait_kind; /* enum wait_kind, if queued */
            /* If known, this tells instead how its last slice ended: on `cpu`, at `since_ns`. */
            char left_state;
            bool in_command; /* it descends from `-- COMMAND` */
        } present;
        /* `cpu` has a gap that ends at `until_ns`. Sent where it begins, if the format shows that.
         */
        struct {
            int64_t until_ns;
            uint64_t count; /* 0 if not known */
        } lost;
        struct {
            struct comm comm;
        } name;
        struct {
            int32_t pid;
            const char *name;   /* of the process, of any length; may be NULL */
            int32_t parent_tid; /* 0 if not known */
        } process;
        struct thread_settings settings;
        struct {
            const uint64_t *words; /* bit n of the whole: it may run on CPU n */
            uint32_t word_count;
            bool from_cpuset; /* the cpuset is known to be what restricts it */
        } affinity;
        struct cgroup_settings cgroup;
    };
};
