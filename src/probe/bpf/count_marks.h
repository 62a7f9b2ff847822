#pragma once

/*
 * The start of each wait in progress, as one word a thread, so that no hook sees half of another's
 * write. A thread's word is in a table indexed by the low bits of its tid. Only waiting threads
 * hold on to a slot; one that finds its slot held goes to a hash map.
 */

#include "probe/bpf/kernel.h"
#include "trace/wait_rule.h"

#define SLOT_BITS 17
#define SLOT_COUNT (1 << SLOT_BITS)
#define OVERFLOW_COUNT 8192

/* From the lowest bit: the rest of the tid plus one, the kind, EARLY, a switch count, the time. */
#define OWNER_MASK 63
#define KIND_SHIFT 6
#define KIND_MASK 3
#define MARK_EARLY 256 /* it was woken while still on its CPU */
#define SWITCHES_SHIFT 9
#define SWITCHES_MASK 7
#define TIME_SHIFT 12

__u64 mark_slots[SLOT_COUNT];

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, OVERFLOW_COUNT);
    __type(key, __u32);
    __type(value, __u64);
} mark_overflow SEC(".maps");

static __always_inline __u64 *slot_of(__u32 tid)
{
    /* Neighbouring tids often run side by side, so they are kept a cache line apart. */
    return &mark_slots[tid * 9 % SLOT_COUNT];
}

static __always_inline __u64 owner_tag(__u32 tid)
{
    return (tid >> SLOT_BITS) + 1;
}

static __always_inline enum wait_kind mark_kind(__u64 mark)
{
    return mark >> KIND_SHIFT & KIND_MASK;
}

/* Only the low bits of the time are kept: enough for a wait of 26 days. */
static __always_inline __s64 mark_start_ns(__u64 mark, __s64 now_ns)
{
    return now_ns - ((__s64)((now_ns - (mark >> TIME_SHIFT)) << TIME_SHIFT) >> TIME_SHIFT);
}

/* False if the thread has run since, unseen, or the mark was left by an earlier one. */
static __always_inline bool mark_is_current(__u64 mark, const struct task_struct *task)
{
    return ((mark >> SWITCHES_SHIFT ^ task_switches(task)) & SWITCHES_MASK) == 0;
}

/* Tells a thread that was already waiting when we came from one whose mark was lost. */
static __always_inline bool mark_was_ever_set(__u32 tid)
{
    return *slot_of(tid) != 0;
}

static __always_inline __u64 mark_get(__u32 tid)
{
    __u64 mark = *(volatile __u64 *)slot_of(tid);
    if (likely((mark & OWNER_MASK) == owner_tag(tid)))
        return mark;
    __u32 key = tid;
    __u64 *moved = bpf_map_lookup_elem(&mark_overflow, &key);
    return moved ? *moved : 0;
}

static __always_inline void mark_clear(__u32 tid)
{
    volatile __u64 *slot = slot_of(tid);
    if (likely((*slot & OWNER_MASK) == owner_tag(tid))) {
        *slot = owner_tag(tid);
        return;
    }
    __u32 key = tid;
    bpf_map_delete_elem(&mark_overflow, &key);
}

/* A mark can be lost to a race for the slot, or to a full map. The switch-in then counts a drop. */
static __always_inline void mark_set(const struct task_struct *task, __u32 tid,
                                     struct wait_start start, bool early)
{
    __u64 mark = (__u64)start.start_ns << TIME_SHIFT | start.kind << KIND_SHIFT | owner_tag(tid) |
                 (task_switches(task) & SWITCHES_MASK) << SWITCHES_SHIFT | (early ? MARK_EARLY : 0);
    volatile __u64 *slot = slot_of(tid);
    __u64 held = *slot;
    if (unlikely((held & OWNER_MASK) != owner_tag(tid))) {
        __u32 key = tid;
        __u64 value = mark;
        if (mark_kind(held) != WAIT_NONE || bpf_map_lookup_elem(&mark_overflow, &key)) {
            bpf_map_update_elem(&mark_overflow, &key, &value, BPF_ANY);
            return;
        }
    }
    *slot = mark;
}
