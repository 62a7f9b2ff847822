#pragma once

/* The writing end of the lanes and of the ring of notes, and the memory of what has been sent. */

#include "probe/bpf/stream_format.h"
#include "probe/bpf/stream_kernel.h"

#define ONCE(place) (*(volatile typeof(place) *)&(place))
/* Each time this much more is unread in the ring, the reader is woken. */
#define BELL_BYTES_SHIFT 16
#define SENT_SETS 32768
#define SENT_TAG_MASK 0xffffULL

const volatile struct stream_setup setup = {};
struct stream_control control = {};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct lane);
} lanes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct record);
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} notes SEC(".maps");

/* Fingerprints of the descriptions sent, two to a set. To forget one only costs a repeat. */
struct sent_set {
    __u64 ways[2];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SETS);
    __type(key, __u32);
    __type(value, struct sent_set);
} sent SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* For the hot path: these multiply side by side. Only the high bits of the result are mixed. */
static __always_inline __u64 mix_four(__u64 a, __u64 b, __u64 c, __u64 d)
{
    return a * 0x9e3779b97f4a7c15ULL + b * 0xc2b2ae3d27d4eb4fULL + c * 0xd6e8feb86659fd93ULL +
           d * 0xa0761d6478bd642fULL;
}

struct fingerprint {
    struct sent_set *set;
    __u64 value; /* its low bits tell the keys of one set apart */
};

static __always_inline struct fingerprint fingerprint_of(__u32 key, __u64 hash)
{
    __u32 index = key % SENT_SETS;
    return (struct fingerprint){bpf_map_lookup_elem(&sent, &index),
                                (hash & ~SENT_TAG_MASK) | (key / SENT_SETS & SENT_TAG_MASK)};
}

static __always_inline bool is_news(struct fingerprint print)
{
    return print.set && print.set->ways[0] != print.value && print.set->ways[1] != print.value;
}

static __always_inline void remember(struct fingerprint print, __u64 now_ns)
{
    if (!print.set)
        return;
    bool owns_first = !((print.set->ways[0] ^ print.value) & SENT_TAG_MASK);
    bool owns_second = !((print.set->ways[1] ^ print.value) & SENT_TAG_MASK);
    /* The victim is a matter of chance, so that two busy keys soon stop evicting each other. */
    if (owns_first || (!owns_second && now_ns >> 8 & 1))
        ONCE(print.set->ways[0]) = print.value;
    else
        ONCE(print.set->ways[1]) = print.value;
}

static __always_inline __u64 bell_flag(__u64 unread_bytes, __u64 added_bytes)
{
    return (unread_bytes ^ (unread_bytes + added_bytes)) >> BELL_BYTES_SHIFT ? BPF_RB_FORCE_WAKEUP
                                                                             : BPF_RB_NO_WAKEUP;
}

static __always_inline void *note_begin(enum note_kind kind, __u32 size, __u64 now_ns)
{
    struct note *note = bpf_ringbuf_reserve(&notes, size, 0);
    if (!note) {
        if (!control.first_lost_note_ns)
            control.first_lost_note_ns = now_ns;
        __sync_fetch_and_add(&control.lost_notes, 1);
        return NULL;
    }
    *note = (struct note){now_ns, kind, bpf_get_smp_processor_id(), size};
    return note;
}

static __always_inline void note_send(struct note *note)
{
    bpf_ringbuf_submit(note, bell_flag(bpf_ringbuf_query(&notes, BPF_RB_AVAIL_DATA),
                                       note->size + BPF_RINGBUF_HDR_SZ));
}

static __always_inline struct lane *lane_at(__u32 number)
{
    return bpf_map_lookup_elem(&lanes, &number);
}

/* A hook's hold on its lane. */
struct visit {
    struct lane *lane;
    __u64 now_ns;
};

/* The lane is marked before the clock is read, so the reader knows when an event is under way. */
static __always_inline bool visit_begin(struct visit *visit, __u32 first_lane)
{
    struct lane *lane = lane_at(first_lane + bpf_get_smp_processor_id());
    if (unlikely(!lane || !control.epoch))
        return false;
    ONCE(lane->stamp) = lane->stamp | 1;
    *visit = (struct visit){lane, bpf_ktime_get_ns()};
    return true;
}

static __always_inline void visit_end(const struct visit *visit)
{
    ONCE(visit->lane->stamp) = visit->now_ns << 1;
}

static __always_inline void store_record(struct lane *lane, __u64 when, __u64 what)
{
    __u64 head = lane->head;
    __u32 index = lane->first + (head & (lane->size - 1));
    struct record *record = bpf_map_lookup_elem(&records, &index);
    if (unlikely(!record))
        return;
    /* The array starts zeroed, so the first lap is the one with the bit set. */
    __u64 lap = head & lane->size ? 0 : RECORD_LAP;
    ONCE(record->when) = when | lap;
    ONCE(record->what) = what | lap;
    lane->head = head + 1;
}

/* Wakes the reader if it is due, and says whether there is room. The last slot is for the gap. */
static __noinline bool make_room(struct lane *lane, __u64 now_ns)
{
    __u64 head = lane->head, tail = ONCE(lane->tail), full_at = tail + lane->size - 1;
    bool in_gap = lane->gap_head == head && tail != head;
    if (in_gap || head >= full_at) {
        ONCE(lane->lost) = lane->lost + 1;
        if (!in_gap) {
            store_record(lane, (__u64)RECORD_GAP << RECORD_KIND_SHIFT | (now_ns & RECORD_TIME_MASK),
                         0);
            lane->gap_head = head + 1;
        }
        return false;
    }
    __u64 next_check = tail + setup.bell_records;
    if (head >= next_check) {
        struct note bell = {.kind = NOTE_BELL, .size = sizeof bell};
        bpf_ringbuf_output(&notes, &bell, sizeof bell, BPF_RB_FORCE_WAKEUP);
        next_check = head + setup.bell_records;
    }
    lane->next_check = next_check < full_at ? next_check : full_at;
    return true;
}

static __always_inline __u64 record_what(__u32 tid, __u32 other, __u32 extra)
{
    return (__u64)extra << RECORD_EXTRA_SHIFT | (__u64)other << RECORD_ID_BITS | tid;
}

static __always_inline __u32 record_prio(int prio)
{
    return (__u8)(prio + RECORD_PRIO_BIAS);
}

static __always_inline void send_record(const struct visit *visit, enum record_kind kind, int prio,
                                        __u64 what)
{
    struct lane *lane = visit->lane;
    if (unlikely(lane->head >= lane->next_check) && !make_room(lane, visit->now_ns))
        return;
    store_record(lane,
                 (__u64)kind << RECORD_KIND_SHIFT | (__u64)record_prio(prio) << RECORD_PRIO_SHIFT |
                     (visit->now_ns & RECORD_TIME_MASK),
                 what);
}
