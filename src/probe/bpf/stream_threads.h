#pragma once

/* Describes a thread whenever a hook finds it changed. Most such changes have no tracepoint. */

#include "probe/bpf/stream_groups.h"
#include "trace/wait_rule.h"

/* Past 512 CPUs, a change of affinity that keeps the number of CPUs can go unnoticed. */
#define WATCHED_MASK_WORDS 8

static __always_inline struct cpumask *cpuset_mask(void *cpuset)
{
    if (bpf_core_field_exists(struct cpuset___mask_outside, effective_cpus))
        return BPF_CORE_READ((struct cpuset___mask_outside *)cpuset, effective_cpus);
    if (bpf_core_field_exists(struct cpuset___mask_inside, effective_cpus))
        return cpuset + bpf_core_field_offset(struct cpuset___mask_inside, effective_cpus);
    return NULL;
}

static __always_inline void fill_affinity(struct thread_note *note,
                                          struct task_struct___stream *task)
{
    __u32 size = setup.mask_words * sizeof(__u64);
    bpf_probe_read_kernel(note->masks, size, (void *)task + bpf_core_field_offset(task->cpus_mask));
    note->in_cpuset = false;
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id___stream, cpuset_cgrp_id))
        return;
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state *cpuset =
        pointer_at((void *)set + bpf_core_field_offset(set->subsys),
                   bpf_core_enum_value(enum cgroup_subsys_id___stream, cpuset_cgrp_id));
    note->in_cpuset = BPF_CORE_READ(cpuset, parent) != NULL;
    bpf_probe_read_kernel((void *)note->masks + size, size, cpuset_mask(cpuset));
}

static __always_inline void fill_identity(struct thread_note *note, struct task_struct *task)
{
    note->tid = BPF_CORE_READ(task, pid);
    note->local_tid = local_tid(task, note->tid);
    note->pid = BPF_CORE_READ(task, tgid);
    note->local_pid = local_pid(task, note->pid);
    struct upid *own = innermost_upid(task);
    struct upid *leaders = innermost_upid(BPF_CORE_READ(task, group_leader));
    note->inner_tid = BPF_CORE_READ(own, nr);
    note->inner_pid = BPF_CORE_READ(leaders, nr);
    note->pid_namespace = BPF_CORE_READ(own, ns, ns.inum);
    BPF_CORE_READ_INTO(&note->comm, task, comm);
}

/* Returns 0 if a note did not fit. */
__noinline int describe_thread(__u64 address, __u64 now_ns, int kind, int other_tid)
{
    struct task_struct___stream *task = (void *)address;
    /* A dead thread has let go of its ids. */
    if (BPF_CORE_READ(task, exit_state))
        return 1;
    struct cgroup *cgroup = task_cgroup(plain(task), setup.cgroup_v1);
    if (!describe_lineage((__u64)cgroup, now_ns))
        return 0;
    struct thread_note *note =
        note_begin(kind, sizeof *note + 2 * setup.mask_words * sizeof(__u64), now_ns);
    if (!note)
        return 0;
    fill_identity(note, plain(task));
    note->other_tid = other_tid;
    note->cgroup_id = BPF_CORE_READ(cgroup, kn, id);
    note->autogroup = bpf_core_field_exists(struct task_group, autogroup)
                          ? BPF_CORE_READ(task, sched_task_group, autogroup, id)
                          : 0;
    note->policy = BPF_CORE_READ(task, policy);
    note->static_prio = BPF_CORE_READ(task, static_prio);
    note->rt_priority = BPF_CORE_READ(task, rt_priority);
    fill_affinity(note, task);
    note_send(&note->note);
    return 1;
}

static __always_inline struct fingerprint
thread_fingerprint(const struct task_struct___stream *task)
{
    __u64 settings = (__u64)task->nr_cpus_allowed << 32 | task->policy << 16 |
                     task->rt_priority << 8 | task->static_prio;
    __u64 group =
        bpf_core_field_exists(task->sched_task_group) ? number_from(task->sched_task_group) : 0;
    const unsigned long *mask = task->cpus_mask.bits;
    /* Or else each index would be checked against this kernel, wanted or not. */
    barrier_var(mask);
    /* The address tells apart two threads that had one id. */
    __u64 hash = mix(mix_four(settings, number_from(task), number_from(task->cgroups), group) +
                         (control.epoch << 32),
                     mask[0]);
#pragma unroll
    for (__u32 i = 1; i < WATCHED_MASK_WORDS; i++)
        if (i < setup.mask_words)
            hash = mix(hash, mask[i]);
        else
            break;
    return fingerprint_of(task->pid, hash);
}

/* The fingerprint is taken first, so a change that races with the description is noticed later. */
static __always_inline void describe_for(const struct task_struct___stream *task, __u64 now_ns,
                                         enum note_kind kind, int other_tid)
{
    struct fingerprint print = thread_fingerprint(task);
    if (likely(kind == NOTE_THREAD && !is_news(print)))
        return;
    if (describe_thread(address_of(task), now_ns, kind, other_tid))
        remember(print, now_ns);
}

static __always_inline void watch_thread(const struct task_struct___stream *task, __u64 now_ns)
{
    describe_for(task, now_ns, NOTE_THREAD, 0);
}

/* If it was queued just as its last run ended, it was preempted. */
static __always_inline enum wait_kind queued_kind(const struct task_struct___stream *task)
{
    __u64 total_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
    if (!total_ns)
        return WAIT_NEW;
    if (!HAS_SCHED_INFO)
        return WAIT_PREEMPT;
    __u64 ran_ns = total_ns - BPF_CORE_READ(task, se.prev_sum_exec_runtime);
    __u64 since_arrival_ns =
        BPF_CORE_READ(task, sched_info.last_queued) - BPF_CORE_READ(task, sched_info.last_arrival);
    /* Run time leaves out interrupts and steal. */
    return since_arrival_ns <= 2 * ran_ns ? WAIT_PREEMPT : WAIT_WAKEUP;
}

__noinline int describe_presence(__u64 address, __u32 cpu, int running)
{
    struct task_struct___stream *task = (void *)address;
    int tid = BPF_CORE_READ(task, pid);
    __u64 clock_ns = 0;
    if (HAS_SCHED_INFO && tid)
        clock_ns = running ? BPF_CORE_READ(task, sched_info.last_arrival)
                           : BPF_CORE_READ(task, sched_info.last_queued);
    enum wait_kind kind = running ? WAIT_NONE : queued_kind(task);

    /* Stamped last, so that any switch that it could contradict comes before it and prevails. */
    __u64 now_ns = bpf_ktime_get_ns();
    struct present_note *note = note_begin(NOTE_PRESENT, sizeof *note, now_ns);
    if (!note)
        return 0;
    note->note.cpu = cpu;
    note->since_ns = now_ns;
    if (HAS_GROUPS && clock_ns)
        note->since_ns = from_rq_clock(BPF_CORE_READ(task, se.cfs_rq, rq), clock_ns, now_ns);
    note->tid = tid;
    note->prio = BPF_CORE_READ(task, prio);
    note->wait_kind = kind;
    note_send(&note->note);
    return describe_groups(address, now_ns);
}

/* A sleeper can stay on the run queue: until its lag is gone, or to lend its turn to a lock's
 * owner. */
static __always_inline bool is_queued(const struct task_struct___stream *task)
{
    if (bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed)
        return false;
    if (bpf_core_field_exists(task->is_blocked) && task->is_blocked)
        return false;
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_rq);
}

/* The walk does not visit idle tasks, nor threads outside our pid namespace. */
static __always_inline void describe_holder(const struct task_struct___stream *visited,
                                            __u64 now_ns)
{
    if (!HAS_GROUPS)
        return;
    const struct rq___stream *rq = visited->se.cfs_rq->rq;
    __u32 cpu = rq->cpu;
    struct fingerprint print = fact_of(FACT_HOLDER, cpu, 0);
    if (!is_news(print))
        return;
    remember(print, now_ns);
    struct task_struct___stream *holder = BPF_CORE_READ(rq, curr);
    if (BPF_CORE_READ(holder, pid))
        describe_thread((__u64)holder, now_ns, NOTE_SNAPSHOT, 0);
    describe_presence((__u64)holder, cpu, true);
}

static __always_inline void take_snapshot(const struct task_struct___stream *task)
{
    __u64 address = address_of(task), now_ns = bpf_ktime_get_ns();
    /* Not remembered: the reader moves these to the start, before whatever a hook has said. */
    describe_thread(address, now_ns, NOTE_SNAPSHOT, 0);
    if (is_queued(task))
        describe_presence(address, task_cpu(task), BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu));
    describe_holder(task, now_ns);
}
