#pragma once

/*
 * The kernel as the BPF programs see it. Only the fields in use are declared; libbpf finds them in
 * the running kernel. A program that needs more declares a flavour: `struct task_struct___mine`.
 */

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "probe/bpf/kernel_view.h"

/* Newer versions of libbpf have these. */
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define TASK_RUNNING 0
#define TASK_DEAD 0x80
#define PID_NAMESPACE_DEPTH 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct rq;

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
};

struct thread_info {
    int preempt_count;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    int on_cpu;
    int prio;
    struct sched_entity se;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw;
    unsigned long nivcsw;
    char comm[16];
    struct css_set *cgroups;
    int softirq_disable_cnt;
};

struct task_struct___before_5_14 {
    long state;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
    cpu_cgrp_id = 1,
};

const volatile struct kernel_view kernel_view = {};

static __always_inline unsigned task_state(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return (unsigned)((const struct task_struct___before_5_14 *)task)->state;
}

/*
 * For sched_switch, whose first three arguments are the same in every kernel. The fourth, added in
 * 5.18, is not needed: a racing wakeup leaves TASK_WAKING here until the switch is over, and only
 * the task itself shows that a signal has cancelled its sleep.
 */
static __always_inline bool leaves_runnable(bool preempt, const struct task_struct *prev)
{
    return preempt || task_state(prev) == TASK_RUNNING;
}

/* True from just after its switch-in until just after its switch-out. The field's size varies. */
static __always_inline bool task_is_on_cpu(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->on_cpu))
        return BPF_CORE_READ_BITFIELD(task, on_cpu);
    return task->pid == (int)bpf_get_current_pid_tgid();
}

/* How often it has left a CPU. At sched_switch, that includes this time. */
static __always_inline unsigned long task_switches(const struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

static __always_inline struct upid *upid_at(struct pid *pid, unsigned level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/*
 * The number in our namespace of the `struct pid` at `address`, or 0 if it has none there.
 * It is not static, so that the verifier walks its loop once and not at each call.
 */
__noinline int number_in_our_namespace(__u64 address)
{
    struct pid *pid = (struct pid *)address;
    unsigned level = BPF_CORE_READ(pid, level);
    for (unsigned tried = 0; tried < PID_NAMESPACE_DEPTH && level; tried++, level--) {
        struct upid *upid = upid_at(pid, level);
        if (BPF_CORE_READ(upid, ns, ns.inum) == kernel_view.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

static __always_inline int local_id(struct pid *pid, int host_id)
{
    int number = number_in_our_namespace((__u64)pid);
    return number || !host_id ? number : PROBE_OUTSIDE_ID_BASE + host_id;
}

/*
 * Ids as our pid namespace sees them. The caller gives the host's, so that `task` may also be a
 * bare address. Once reaped, a thread has left every namespace, though it may still run briefly.
 */
static __always_inline int local_tid(const struct task_struct *task, int host_tid)
{
    return kernel_view.pid_namespace ? local_id(BPF_CORE_READ(task, thread_pid), host_tid)
                                     : host_tid;
}

static __always_inline int local_pid(const struct task_struct *task, int host_pid)
{
    return kernel_view.pid_namespace
               ? local_id(BPF_CORE_READ(task, group_leader, thread_pid), host_pid)
               : host_pid;
}

/* The entry for the task's own, innermost namespace. Read it with BPF_CORE_READ. */
static __always_inline struct upid *innermost_upid(const struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    return upid_at(pid, BPF_CORE_READ(pid, level));
}

/* Its inode number, or 0 once the task is reaped. */
static __always_inline __u32 task_pid_namespace(const struct task_struct *task)
{
    struct upid *upid = innermost_upid(task);
    return BPF_CORE_READ(upid, ns, ns.inum);
}

/* On v1's cpu controller, or else on the v2 hierarchy. Read it with BPF_CORE_READ. */
static __always_inline struct cgroup *task_cgroup(const struct task_struct *task, bool v1)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (!v1 || !bpf_core_enum_value_exists(enum cgroup_subsys_id, cpu_cgrp_id))
        return BPF_CORE_READ(set, dfl_cgrp);
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof state,
                          (void *)set + bpf_core_field_offset(set->subsys) +
                              bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id) *
                                  sizeof state);
    return BPF_CORE_READ(state, cgroup);
}

#define SERVING_SOFTIRQ 0x100
#define HARDIRQ_MASK 0x0f
#define NMI_MASK 0x70

/* x86 keeps the count per CPU. Its symbol is often hidden, but the run queue is a neighbour. */
static __always_inline __u64 preempt_count_address(__u64 *cpu_cache)
{
    struct task_struct *current = NULL;
    if (bpf_core_field_exists(current->thread_info.preempt_count))
        return bpf_get_current_task() + bpf_core_field_offset(current->thread_info.preempt_count);
    if (!kernel_view.preempt_count_from_rq || !bpf_core_field_exists(struct cfs_rq, rq))
        return 0;
    if (unlikely(!*cpu_cache)) {
        current = (struct task_struct *)bpf_get_current_task();
        __u64 rq = (__u64)BPF_CORE_READ(current, se.cfs_rq, rq);
        *cpu_cache = rq ? rq + kernel_view.preempt_count_from_rq : 0;
    }
    return *cpu_cache;
}

/* `cpu_cache` is a word, zero at first, that the caller keeps for this CPU. */
static __always_inline enum probe_context current_context(__u64 *cpu_cache)
{
    __u32 count;
    __u64 address = preempt_count_address(cpu_cache);
    if (!address || bpf_probe_read_kernel(&count, sizeof count, (void *)address))
        return PROBE_CONTEXT_UNKNOWN;
    __u32 interrupts = count >> kernel_view.hardirq_shift;
    if (interrupts & (NMI_MASK | HARDIRQ_MASK))
        return interrupts & NMI_MASK ? PROBE_CONTEXT_NMI : PROBE_CONTEXT_HARDIRQ;
    /* PREEMPT_RT counts soft interrupts in the task. */
    if (bpf_core_field_exists(struct task_struct, softirq_disable_cnt)) {
        struct task_struct *current = (struct task_struct *)bpf_get_current_task();
        count = BPF_CORE_READ(current, softirq_disable_cnt);
    }
    return count & SERVING_SOFTIRQ ? PROBE_CONTEXT_SOFTIRQ : PROBE_CONTEXT_TASK;
}
