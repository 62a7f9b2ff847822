#pragma once

/* What count mode's BPF programs and their reader exchange. */

#include <linux/types.h>
#include <stdbool.h>

#include "probe/bpf/kernel_view.h"
#include "trace/bucket.h"

enum count_grouping {
    COUNT_BY_NOTHING,
    COUNT_BY_PROCESS,
    COUNT_BY_THREAD,
    COUNT_BY_PID_NAMESPACE,
};

enum wanted_kind {
    WANTED_PID,
    WANTED_TID,
    WANTED_CGROUP_V1,
    WANTED_CGROUP_V2,
    WANTED_CPU,
    WANTED_KINDS,
};

struct wanted_key {
    __u64 kind, id;
};

struct wanted_list {
    __u64 count;
    __u64 only_id; /* a list of one needs no lookup */
};

/* Constant once loaded, so the verifier removes the code that it switches off. */
struct count_config {
    __s64 slower_than_ns; /* negative keeps histograms */
    struct wanted_list wanted[WANTED_KINDS];
    __u32 name_patterns;
    __u32 crowded_rows;   /* with this many in use, the reader is asked to collect */
    __s32 command_parent; /* our pid, if only the command's process tree is wanted */
    __u8 grouping;        /* enum count_grouping */
    bool filters;         /* by any list or name */
    bool from_wakeup;
    bool wants_waker;
};

/*
 * A name pattern as an automaton. Bit n of the state says that n of the pattern's characters,
 * stars apart, have matched. A name has at most 15.
 */
struct name_pattern {
    __u16 advances[256]; /* by byte: the states that it leads to from the one before */
    __u16 stars;         /* the states that any byte keeps */
    __u16 accepting;
};

union probe_name {
    char text[16];
    __u64 words[2];
};

struct probe_task {
    __s32 tid, pid, prio;
    union probe_name name;
};

#define WAKER_SLOTS 16384

struct probe_waker {
    __s64 time_ns;
    struct probe_task task;
    __s32 woken_host_tid; /* 0 if the waker is not known */
    __u16 cpu;
    __u8 context;
};

/* A slow wait, or one that found no room in its group's histogram. */
struct count_record {
    __s64 end_ns, delay_ns;
    struct probe_task task, prev;
    struct probe_waker waker;
    __u32 group;
    __u16 cpu;
    __u8 kind;
};

/* One CPU's share of the histogram of all waits. */
struct whole_histogram {
    __u64 total_ns, max_ns;
    __u64 counts[BUCKET_COUNT];
};

/* A group's histogram is kept in rows of one doubling each, since few of them are ever used. */
struct row_key {
    __u32 group;
    __u16 cpu; /* 0 for a thread, which cannot race with itself */
    __u8 doubling;
    __u8 epoch;
};

struct row {
    __u64 total_ns, max_ns;
    __s64 named_ns;
    union probe_name name;
    __u32 counts[BUCKETS_PER_DOUBLING];
};

#define CACHE_LINE __attribute__((aligned(64)))

/* The reader's switches, which every hook reads, stay apart from what the hooks write. */
struct count_control {
    __u32 counting CACHE_LINE; /* on only while every hook is attached */
    __u32 epoch;               /* which of the two sets of histograms is being filled */
    __u64 lost_records CACHE_LINE;
    __u64 dropped_waits;
    __u64 rows_in_use[2];
    __u32 asked_to_collect[2];
};
