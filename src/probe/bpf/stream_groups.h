#pragma once

/*
 * Cgroups and their throttling, which has no tracepoint. A switch shows that a group is throttled.
 * The timer that refills its quota lists every CPU on which it is, and marks the end.
 */

#include "probe/bpf/stream_transport.h"

/* A group that runs has its limits looked at again after about an eighth of a second. */
#define LIMITS_AGE_SHIFT 27

/* What the two timers of any group call. The snapshot finds out. */
__u64 period_timer_function = 0, slack_timer_function = 0;

enum fact_family {
    FACT_CGROUP = 1,
    FACT_QUEUE,
    FACT_THROTTLE,
    FACT_HOLDER,
    FACT_IRQ_NAME
};

static __always_inline struct fingerprint fact_of(enum fact_family family, __u64 subject,
                                                  __u64 hash)
{
    return fingerprint_of(mix(family, subject), mix(control.epoch, hash));
}

static __always_inline struct task_group *task_group_of(struct cgroup___stream *cgroup)
{
    if (!HAS_GROUPS)
        return NULL;
    return pointer_at((void *)cgroup + bpf_core_field_offset(cgroup->subsys),
                      bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id));
}

/* Returns 0 if its note did not fit. */
__noinline int describe_cgroup(__u64 address, __u64 now_ns)
{
    struct cgroup___stream *cgroup = (void *)address;
    /* A dying thread can outlast its cgroup, which must not come back. */
    if (!(BPF_CORE_READ(cgroup, self.flags) & CSS_ONLINE))
        return 1;
    struct task_group *group = task_group_of(cgroup);
    __u64 shares = 0;
    __s64 quota_ns = -1, period_ns = -1;
    if (HAS_GROUPS && group)
        shares = BPF_CORE_READ(group, shares) >> LOAD_SCALE_SHIFT;
    if (HAS_BANDWIDTH && group) {
        quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
        period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    }
    const char *name = BPF_CORE_READ(cgroup, kn, name);
    __u64 id = BPF_CORE_READ((struct cgroup *)cgroup, kn, id);
    struct fingerprint print =
        fact_of(FACT_CGROUP, id, mix(mix(mix(mix(id, shares), quota_ns), period_ns), (__u64)name));
    if (!is_news(print))
        return 1;

    struct cgroup_note *note = note_begin(NOTE_CGROUP, sizeof *note, now_ns);
    if (!note)
        return 0;
    note->id = id;
    note->parent_id = BPF_CORE_READ((struct cgroup *)cgroup, self.parent, cgroup, kn, id);
    note->quota_ns = quota_ns;
    note->period_ns = period_ns;
    note->shares = shares;
    bpf_probe_read_kernel_str(note->name, sizeof note->name, name);
    note_send(&note->note);
    remember(print, now_ns);
    return 1;
}

/* Describes a cgroup and its ancestors. Returns 0 if a note did not fit. */
__noinline int describe_lineage(__u64 address, __u64 now_ns)
{
#pragma nounroll
    for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && address; depth++) {
        if (!describe_cgroup(address, now_ns))
            return 0;
        /* A cgroup begins with its own state. */
        address = (__u64)BPF_CORE_READ((struct cgroup *)address, self.parent);
    }
    return 1;
}

/* A time on a run queue's clock as a monotonic one. That clock stands still while a CPU idles. */
static __always_inline __s64 from_rq_clock(struct rq___stream *rq, __u64 clock_ns, __u64 now_ns)
{
    struct lane *lane = lane_at(BPF_CORE_READ(rq, cpu));
    if (lane && !lane->rq_clock_lag_ns)
        lane = lane_at(bpf_get_smp_processor_id());
    if (lane && lane->rq_clock_lag_ns)
        return clock_ns + lane->rq_clock_lag_ns;
    return clock_ns + (now_ns - BPF_CORE_READ(rq, clock));
}

/*
 * Tells of one group's own throttling on one CPU, if that is news or its timer is firing.
 * `refill_ns` is what that timer has to hand out, or -1.
 */
__noinline int describe_throttle(__u64 address, __u64 now_ns, __s64 refill_ns)
{
    struct cfs_rq___stream *queue = (void *)address;
    if (!HAS_BANDWIDTH)
        return 0;
    /* The kernel starts its clock only once a thread is held up, and so does cpu.stat. */
    __u64 episode = BPF_CORE_READ(queue, throttled_clock);
    __s64 debt_ns = -BPF_CORE_READ(queue, runtime_remaining);
    if (!BPF_CORE_READ_BITFIELD_PROBED(queue, throttled) || debt_ns < 0)
        episode = 0;
    /* A group that was never throttled has no end to tell of. */
    if (!episode && (refill_ns >= 0 || !BPF_CORE_READ(queue, tg, cfs_bandwidth.throttled_time)))
        return 0;
    struct fingerprint print = fact_of(FACT_THROTTLE, address, episode);
    if (refill_ns < 0 && !is_news(print))
        return 0;

    struct throttle_note *note = note_begin(NOTE_THROTTLE, sizeof *note, now_ns);
    if (!note)
        return 0;
    struct rq___stream *rq = BPF_CORE_READ(queue, rq);
    note->note.cpu = BPF_CORE_READ(rq, cpu);
    note->cgroup_id = BPF_CORE_READ(queue, tg, css.cgroup, kn, id);
    note->episode = episode;
    note->start_ns = from_rq_clock(rq, episode, now_ns);
    if (refill_ns < 0)
        note->state = episode ? THROTTLE_ON : THROTTLE_OFF;
    else
        note->state = debt_ns < refill_ns ? THROTTLE_REFILL : THROTTLE_REFILL_SHORT;
    note_send(&note->note);
    remember(print, now_ns);
    return 0;
}

/* The limits and the throttling of each group above a task. */
__noinline int describe_groups(__u64 address, __u64 now_ns)
{
    struct task_struct___stream *task = (void *)address;
    if (!HAS_GROUPS)
        return 0;
    describe_lineage((__u64)task_cgroup(plain(task), setup.cgroup_v1), now_ns);
    struct sched_entity___stream *entity = (void *)task + bpf_core_field_offset(task->se);
#pragma nounroll
    for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && entity; depth++) {
        describe_throttle((__u64)BPF_CORE_READ(entity, cfs_rq), now_ns, -1);
        entity = BPF_CORE_READ(entity, parent);
    }
    return 0;
}

/* A change in any ancestor's throttling shows in the task's own queue. */
static __always_inline void watch_groups(const struct task_struct___stream *task, __u64 now_ns)
{
    if (!HAS_GROUPS || !task->se.parent)
        return;
    struct cfs_rq___stream *queue = task->se.cfs_rq;
    __u64 state = 0, clocks_ns = 0;
    if (HAS_BANDWIDTH) {
        state = queue->throttle_count << 1 | queue->runtime_enabled;
        clocks_ns = queue->throttled_clock;
    }
    /* The factor tells which of the two clocks holds a time. */
    if (bpf_core_field_exists(queue->throttled_clock_self))
        clocks_ns += 3 * queue->throttled_clock_self;
    struct fingerprint print = fingerprint_of(
        mix(FACT_QUEUE, number_from(queue)), mix_four(queue->tg->shares, now_ns >> LIMITS_AGE_SHIFT,
                                                      control.epoch << 32 | state, clocks_ns));
    if (unlikely(is_news(print))) {
        describe_groups(address_of(task), now_ns);
        remember(print, now_ns);
    }
}

static __always_inline void learn_timer_functions(const struct task_struct___stream *task)
{
    if (HAS_BANDWIDTH && !period_timer_function) {
        struct task_group *group = task->sched_task_group;
        slack_timer_function = (__u64)BPF_CORE_READ(group, cfs_bandwidth.slack_timer.function);
        period_timer_function = (__u64)BPF_CORE_READ(group, cfs_bandwidth.period_timer.function);
    }
}

/* Returns the node that follows. */
static __always_inline struct list_head *describe_refilled(struct list_head *node, __u64 now_ns,
                                                           __s64 refill_ns)
{
    describe_throttle((__u64)node - bpf_core_field_offset(struct cfs_rq___stream, throttled_list),
                      now_ns, refill_ns);
    return BPF_CORE_READ(node, next);
}

static __always_inline void watch_timer(const struct hrtimer *timer)
{
    if (!HAS_BANDWIDTH)
        return;
    __u64 function = (__u64)timer->function;
    bool new_period = function == period_timer_function;
    if (likely(!new_period && function != slack_timer_function))
        return;
    __u64 now_ns = bpf_ktime_get_ns();
    struct cfs_bandwidth *pool =
        (void *)address_of(timer) -
        (new_period ? bpf_core_field_offset(struct cfs_bandwidth, period_timer)
                    : bpf_core_field_offset(struct cfs_bandwidth, slack_timer));
    __s64 refill_ns = BPF_CORE_READ(pool, runtime) + (new_period ? BPF_CORE_READ(pool, quota) : 0);
    struct list_head *list = (void *)pool + bpf_core_field_offset(pool->throttled_cfs_rq);
    struct list_head *node = BPF_CORE_READ(list, next);
#pragma nounroll
    for (__u32 seen = 0; seen < setup.cpu_count && node != list; seen++)
        node = describe_refilled(node, now_ns, refill_ns);
}
