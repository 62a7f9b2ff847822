#pragma once

/* Where a finished wait goes: into a histogram, or as a record to the reader. */

#include "probe/bpf/count_filter.h"
#include "trace/wait_rule.h"

struct count_control control;

/* The reader sizes the next four. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1);
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32); /* the epoch */
    __type(value, struct whole_histogram);
} whole_histograms SEC(".maps");

/* Preallocated: allocating under the run queue's lock can deadlock. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct row_key);
    __type(value, struct row);
} rows SEC(".maps");

/* By the low bits of the woken tid. A collision only makes a waker unknown. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct probe_waker);
} wakers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} context_cache SEC(".maps");

static const struct row empty_row;

struct ended_wait {
    const struct task_struct *task, *prev;
    __s64 end_ns, delay_ns;
    enum wait_kind kind;
};

static __always_inline struct probe_waker *waker_of(__u32 tid)
{
    __u32 index = tid % WAKER_SLOTS;
    return bpf_map_lookup_elem(&wakers, &index);
}

static __always_inline void note_waker(__u32 woken_tid, __s64 now_ns)
{
    __u32 zero = 0;
    struct probe_waker *waker = waker_of(woken_tid);
    __u64 *cache = bpf_map_lookup_elem(&context_cache, &zero);
    if (!waker || !cache)
        return;
    __u64 ids = bpf_get_current_pid_tgid();
    const struct task_struct *current =
        kernel_view.pid_namespace ? (void *)bpf_get_current_task() : NULL;
    waker->woken_host_tid = woken_tid;
    waker->time_ns = now_ns;
    waker->task.tid = local_tid(current, (int)ids);
    waker->task.pid = local_pid(current, ids >> 32);
    bpf_get_current_comm(&waker->task.name, sizeof waker->task.name);
    waker->cpu = bpf_get_smp_processor_id();
    waker->context = current_context(cache);
}

static __always_inline void describe(struct probe_task *described, const struct task_struct *task)
{
    described->tid = local_tid(task, task->pid);
    described->pid = local_pid(task, task->tgid);
    described->prio = task->prio;
    described->name = task_name(task);
}

static __always_inline struct count_record *new_record(const struct ended_wait *wait)
{
    struct count_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
    if (!record) {
        __sync_fetch_and_add(&control.lost_records, 1);
        return NULL;
    }
    record->end_ns = wait->end_ns;
    record->delay_ns = wait->delay_ns;
    return record;
}

static __always_inline void report_slow_wait(const struct ended_wait *wait)
{
    struct count_record *record = new_record(wait);
    if (!record)
        return;
    record->kind = wait->kind;
    record->cpu = bpf_get_smp_processor_id();
    describe(&record->task, wait->task);
    describe(&record->prev, wait->prev);
    const struct probe_waker *waker =
        config.wants_waker && wait->kind != WAIT_PREEMPT ? waker_of(wait->task->pid) : NULL;
    if (waker)
        record->waker = *waker;
    if (!waker || waker->woken_host_tid != wait->task->pid)
        record->waker.woken_host_tid = 0;
    bpf_ringbuf_submit(record, 0);
}

static __always_inline __u32 current_epoch(void)
{
    return *(volatile __u32 *)&control.epoch & 1;
}

static __always_inline __u64 checked_bucket(__s64 delay_ns)
{
    __u64 bucket = bucket_of(delay_ns);
    /* The compiler knows the bound, but the verifier has to see it tested. */
    barrier_var(bucket);
    return bucket < BUCKET_COUNT ? bucket : BUCKET_COUNT - 1;
}

/* Interrupts are off during a switch, so a CPU's own counters need no atomic operation. */
static __always_inline void count_in_whole(const struct ended_wait *wait)
{
    __u32 epoch = current_epoch();
    struct whole_histogram *histogram = bpf_map_lookup_elem(&whole_histograms, &epoch);
    if (!histogram)
        return;
    histogram->counts[checked_bucket(wait->delay_ns)]++;
    histogram->total_ns += wait->delay_ns;
    if (wait->delay_ns > histogram->max_ns)
        histogram->max_ns = wait->delay_ns;
}

static __always_inline __u32 group_of(const struct task_struct *task)
{
    if (config.grouping == COUNT_BY_THREAD)
        return local_tid(task, task->pid);
    if (config.grouping == COUNT_BY_PROCESS)
        return local_pid(task, task->tgid);
    /* The leader stays in the namespace for as long as any of its threads. */
    return task_pid_namespace(task->group_leader);
}

/* NULL if there is no room, or the reader should be woken to make some. */
static __always_inline struct row *add_row(const struct row_key *key, __u32 epoch)
{
    if (control.rows_in_use[epoch] >= config.crowded_rows && !control.asked_to_collect[epoch]) {
        control.asked_to_collect[epoch] = true;
        return NULL;
    }
    if (bpf_map_update_elem(&rows, key, &empty_row, BPF_NOEXIST))
        return NULL;
    __sync_fetch_and_add(&control.rows_in_use[epoch], 1);
    return bpf_map_lookup_elem(&rows, key);
}

static __always_inline void count_in_group(const struct ended_wait *wait)
{
    __u32 epoch = current_epoch();
    __u64 bucket = checked_bucket(wait->delay_ns);
    struct row_key key = {
        .group = group_of(wait->task),
        .cpu = config.grouping == COUNT_BY_THREAD ? 0 : bpf_get_smp_processor_id(),
        .doubling = bucket / BUCKETS_PER_DOUBLING,
        .epoch = epoch,
    };
    union probe_name name =
        task_name(config.grouping == COUNT_BY_PROCESS ? wait->task->group_leader : wait->task);
    struct row *row = bpf_map_lookup_elem(&rows, &key);
    if (unlikely(!row))
        row = add_row(&key, epoch);
    if (likely(row && row->counts[bucket % BUCKETS_PER_DOUBLING] != (__u32)-1)) {
        row->counts[bucket % BUCKETS_PER_DOUBLING]++;
        row->total_ns += wait->delay_ns;
        if (wait->delay_ns > row->max_ns)
            row->max_ns = wait->delay_ns;
        row->name = name;
        row->named_ns = wait->end_ns;
        return;
    }
    struct count_record *record = new_record(wait);
    if (!record)
        return;
    record->group = key.group;
    record->task.name = name;
    bpf_ringbuf_submit(record, 0);
}
