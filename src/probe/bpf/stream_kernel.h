#pragma once

/* The kernel's fields that only stream mode needs. */

#include "probe/bpf/kernel.h"

#define CSS_ONLINE 2
#define LOAD_SCALE_SHIFT 10

/* These never change, and each type that libbpf has to look for adds to the start-up time. */
struct list_head {
    struct list_head *next;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct___stream *task;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hrtimer {
    int (*function)(struct hrtimer *);
};

struct cfs_bandwidth {
    __s64 period;
    __u64 quota;
    __u64 runtime;
    __u64 throttled_time;
    struct hrtimer period_timer;
    struct hrtimer slack_timer;
    struct list_head throttled_cfs_rq;
};

struct autogroup {
    unsigned long id;
};

struct task_group {
    struct cgroup_subsys_state css;
    unsigned long shares;
    struct task_group *parent;
    struct autogroup *autogroup;
    struct cfs_bandwidth cfs_bandwidth;
};

struct rq___stream {
    struct task_struct___stream *curr;
    __u64 clock;
    int cpu;
    __u64 prev_steal_time;
    __u64 prev_steal_time_rq;
};

struct cfs_rq___stream {
    struct rq___stream *rq;
    struct task_group *tg;
    int runtime_enabled;
    __s64 runtime_remaining;
    __u64 throttled_clock;
    __u64 throttled_clock_self;
    int throttled;
    int throttle_count;
    struct list_head throttled_list;
};

struct sched_entity___stream {
    unsigned char sched_delayed;
    __u64 sum_exec_runtime;
    __u64 prev_sum_exec_runtime;
    struct sched_entity___stream *parent;
    struct cfs_rq___stream *cfs_rq;
};

struct sched_info {
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct cpumask {
    unsigned long bits[1];
};

struct thread_info___stream {
    __u32 cpu;
};

struct task_struct___stream {
    struct thread_info___stream thread_info;
    unsigned int cpu;
    int on_cpu;
    int on_rq;
    unsigned char is_blocked;
    int prio;
    int static_prio;
    int normal_prio;
    unsigned int rt_priority;
    struct sched_entity___stream se;
    struct task_group *sched_task_group;
    unsigned int policy;
    int nr_cpus_allowed;
    struct cpumask cpus_mask;
    struct sched_info sched_info;
    int exit_state;
    int pid;
    struct css_set *cgroups;
};

struct kernfs_node___stream {
    const char *name;
};

struct cgroup_root {
    unsigned int subsys_mask;
    int hierarchy_id;
};

struct cgroup_subsys_state___stream {
    unsigned int flags;
};

struct cgroup___stream {
    struct cgroup_subsys_state___stream self;
    struct kernfs_node___stream *kn;
    struct cgroup_subsys_state *subsys[1];
    struct cgroup_root *root;
};

struct cpuset___mask_inside {
    struct cpumask effective_cpus[1];
};

struct cpuset___mask_outside {
    struct cpumask *effective_cpus;
};

struct irqaction {
    const char *name;
};

#pragma clang attribute pop

enum cgroup_subsys_id___stream {
    cpuset_cgrp_id,
};

/* The same task, for kernel.h's fields. */
static __always_inline struct task_struct *plain(const struct task_struct___stream *task)
{
    return (struct task_struct *)task;
}

/* Functions that are verified once, and not at each call, take only numbers before Linux 6.8. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

static __always_inline void *pointer_at(const void *array, __u64 index)
{
    void *pointer = NULL;
    bpf_probe_read_kernel(&pointer, sizeof pointer, array + index * sizeof pointer);
    return pointer;
}

static __always_inline __u32 task_cpu(const struct task_struct___stream *task)
{
    if (bpf_core_field_exists(task->thread_info.cpu))
        return task->thread_info.cpu;
    return bpf_core_field_exists(task->cpu) ? task->cpu : 0;
}

#define HAS_GROUPS bpf_core_field_exists(struct cfs_rq___stream, tg)
#define HAS_SCHED_INFO bpf_core_field_exists(struct task_struct___stream, sched_info.last_queued)
#define HAS_BANDWIDTH bpf_core_field_exists(struct cfs_rq___stream, throttle_count)

/* The verifier allows no multiplying of a pointer, but a difference of two is a number. */
static __always_inline __u64 number_from(const void *pointer)
{
    static const volatile char origin;
    __u64 number = (__u64)pointer;
    asm volatile("%0 -= %1" : "+r"(number) : "r"(&origin));
    return number;
}
