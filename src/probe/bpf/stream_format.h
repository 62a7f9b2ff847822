#pragma once

/*
 * What stream mode's BPF programs hand to the reader. Frequent events are records in per-CPU
 * lanes; the rare and the bulky are notes in one shared ring. Ids are the host's unless named
 * local.
 */

#include <linux/types.h>

/*
 * The top bit of each word says which lap of the lane wrote it. A record thus proves by itself that
 * it is whole, which needs no barrier from BPF: Linux 5.10 has none to offer.
 */
struct record {
    __u64 when; /* lap:1 kind:4 prio:8 time:51 */
    __u64 what; /* lap:1 extra:19 other:22 tid:22 */
};

#define RECORD_LAP (1ULL << 63)
#define RECORD_KIND_SHIFT 59
#define RECORD_PRIO_SHIFT 51
#define RECORD_TIME_MASK ((1ULL << RECORD_PRIO_SHIFT) - 1)
#define RECORD_ID_BITS 22
#define RECORD_ID_MASK ((1U << RECORD_ID_BITS) - 1)
#define RECORD_EXTRA_SHIFT (2 * RECORD_ID_BITS)
/* Priorities start at -1. */
#define RECORD_PRIO_BIAS 1
/* In place of a state's letter. */
#define RECORD_PREEMPTED '+'

enum record_kind {
    RECORD_SWITCH,     /* other: next; extra: letter << 8 | next's prio */
    RECORD_WAKING,     /* other: current; extra: CPU << 3 | context */
    RECORD_WAKEUP,     /* the same */
    RECORD_WAKEUP_NEW, /* the same */
    RECORD_MIGRATE,    /* other: from; extra: to */
    RECORD_BOOST,      /* other: donor or 0; extra: new prio */
    RECORD_IRQ_ENTER,  /* tid: number; extra: enum irq_family */
    RECORD_IRQ_EXIT,   /* the same */
    RECORD_STEAL,      /* all of `what`: nanoseconds */
    RECORD_GAP,        /* the lane is full, and takes nothing until the reader has passed this */
};

enum irq_family {
    IRQ_LINE,
    IRQ_SOFT,
    IRQ_TIMER,
    IRQ_RESCHEDULE,
    IRQ_CALL,
    IRQ_WORK,
};

/*
 * A ring with one writer at a time. Each CPU has one for the hooks that run with interrupts off,
 * and so cannot nest, and a second if soft interrupts are traced.
 */
struct lane {
    __u64 head;
    __u64 next_check;  /* the head at which to look at the tail again */
    __u64 stamp;       /* the last hook's time << 1 | whether a hook is running */
    __u32 first, size; /* its part of the array of records; the size is a power of two */
    __u64 preempt_count_cache;
    __s64 rq_clock_lag_ns; /* monotonic time less the run queue's; 0 before the first switch */
    __u64 steal_ns;
    __u64 gap_head;
    __u64 lost;
    __u64 writer_padding[7];

    __u64 tail;
    __u64 reader_padding[15];
};

enum note_kind {
    NOTE_BELL,        /* only wakes the reader */
    NOTE_THREAD,      /* struct thread_note */
    NOTE_SNAPSHOT,    /* struct thread_note */
    NOTE_FORK,        /* struct thread_note */
    NOTE_EXEC,        /* struct thread_note */
    NOTE_EXIT,        /* struct name_note, without the name */
    NOTE_RENAME,      /* struct name_note */
    NOTE_IRQ_NAME,    /* struct name_note */
    NOTE_PRESENT,     /* struct present_note */
    NOTE_CGROUP,      /* struct cgroup_note */
    NOTE_CGROUP_GONE, /* struct cgroup_note, up to `parent_id` */
    NOTE_THROTTLE,    /* struct throttle_note */
    NOTE_STACK,       /* struct stack_note; it belongs to the next record of its CPU */
};

struct note {
    __u64 time_ns;
    __u16 kind;
    __u16 cpu;
    __u32 size; /* of the whole; a multiple of 8 */
};

struct thread_note {
    struct note note;
    __s32 tid, pid;
    __s32 other_tid; /* the parent at a fork; the former id at an exec */
    __s32 local_tid, local_pid;
    __s32 inner_tid, inner_pid;
    __u32 pid_namespace;
    __s32 autogroup;
    __u32 in_cpuset; /* other than the top one */
    __u64 cgroup_id;
    char comm[16];
    __s16 policy, static_prio, rt_priority;
    __u64 masks[]; /* its CPUs, then its cpuset's: `mask_words` each */
};

struct name_note {
    struct note note;
    __s64 id;
    char name[16];
};

struct present_note {
    struct note note;
    __s64 since_ns;
    __s32 tid;
    __s16 prio;
    __u16 wait_kind; /* WAIT_NONE if it is running */
};

#define CGROUP_DEPTH_LIMIT 32

struct cgroup_note {
    struct note note;
    __u64 id, parent_id;
    __s64 quota_ns, period_ns; /* the quota is negative if there is none */
    __u64 shares;              /* as v1 counts them; 0 without the controller */
    char name[256];
};

enum throttle_state {
    THROTTLE_OFF,
    THROTTLE_ON,
    THROTTLE_REFILL_SHORT, /* its timer fired, but will not cover the debt */
    THROTTLE_REFILL,
};

struct throttle_note {
    struct note note;
    __u64 cgroup_id;
    __u64 episode; /* the start on the run queue's clock */
    __s64 start_ns;
    __u64 state;
};

#define STACK_PART_DEPTH 127

struct stack_note {
    struct note note;
    __u32 tid;
    __u16 kernel_depth, user_depth;
    __u64 addresses[2 * STACK_PART_DEPTH];
};

/* Fixed before loading. */
struct stream_setup {
    __u32 cpu_count; /* possible ones */
    __u32 mask_words;
    __u32 bell_records; /* this many unread in one lane wake the reader */
    __u32 ring_bytes;
    __u32 cgroup_v1;
    __u32 stacks;
};

/* Shared while running. */
struct stream_control {
    __u64 epoch; /* 0 stops the hooks; a new value makes them describe everything again */
    __u64 lost_notes, first_lost_note_ns;
    __u64 lost_stacks, lost_names;
};
