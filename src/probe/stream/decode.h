#pragma once

/* Turns records and notes, given in time order, into events. */

#include "probe/stream/threads.h"

/* Start it zeroed, with `threads` and `cgroups` prepared. */
struct decoder {
    struct live_threads threads;
    struct live_cgroups cgroups;
    struct idmap irq_names;
    int64_t gap_end_ns;
    /* By CPU, for its next record. NULL without stacks. */
    struct pending_stack {
        int64_t time_ns;
        uint32_t id;
    } * stacks;
};

void decoder_free(struct decoder *decoder);

/* `batch->time_ns` is theirs already. */
void decode_note(struct decoder *decoder, const struct note *note, struct batch *batch);
void decode_rare_record(struct decoder *decoder, struct record record, unsigned cpu,
                        struct batch *batch);
void decode_gap(struct decoder *decoder, unsigned cpu, uint64_t count, int64_t until_ns,
                struct batch *batch);

static inline enum record_kind record_kind(struct record record)
{
    return (enum record_kind)((record.when & ~RECORD_LAP) >> RECORD_KIND_SHIFT);
}

static inline uint32_t record_tid(struct record record)
{
    return record.what & RECORD_ID_MASK;
}

static inline uint32_t record_other(struct record record)
{
    return record.what >> RECORD_ID_BITS & RECORD_ID_MASK;
}

static inline uint32_t record_extra(struct record record)
{
    return (uint32_t)((record.what & ~RECORD_LAP) >> RECORD_EXTRA_SHIFT);
}

static inline int16_t prio_in(uint64_t bits)
{
    return (int16_t)((uint8_t)bits - RECORD_PRIO_BIAS);
}

static inline uint32_t stack_for(struct decoder *decoder, unsigned cpu, const struct batch *batch)
{
    if (likely(!decoder->stacks) || decoder->stacks[cpu].time_ns != batch->time_ns)
        return NO_STACK;
    return decoder->stacks[cpu].id;
}

static inline void decode_switch(struct decoder *decoder, struct record record, unsigned cpu,
                                 struct batch *batch)
{
    struct event *event =
        batch_add(batch, EVENT_SWITCH, cpu, local_tid(&decoder->threads, record_tid(record)));
    char state = (char)(record_extra(record) >> 8);
    event->flags = state == RECORD_PREEMPTED ? EVENT_PREEMPTED : 0;
    event->switched.next_tid = local_tid(&decoder->threads, record_other(record));
    event->switched.prev_pid = ID_UNKNOWN;
    event->switched.stack = stack_for(decoder, cpu, batch);
    event->switched.prev_prio = prio_in(record.when >> RECORD_PRIO_SHIFT);
    event->switched.next_prio = prio_in(record_extra(record));
    event->switched.prev_state = (char)(state == RECORD_PREEMPTED ? 'R' : state);
    if (unlikely(state >= 'X' && state <= 'Z'))
        live_threads_remove(&decoder->threads, record_tid(record));
}

static inline void decode_wake(struct decoder *decoder, enum event_type type, struct record record,
                               unsigned cpu, struct batch *batch)
{
    struct event *event =
        batch_add(batch, type, cpu, local_tid(&decoder->threads, record_tid(record)));
    event->wake.current_tid = local_tid(&decoder->threads, record_other(record));
    event->wake.current_pid = ID_UNKNOWN;
    event->wake.stack = stack_for(decoder, cpu, batch);
    event->wake.prio = prio_in(record.when >> RECORD_PRIO_SHIFT);
    event->wake.target_cpu = (int16_t)(record_extra(record) >> 3);
    event->wake.context = record_extra(record) & 7;
}

/* Any kind but RECORD_GAP. */
static inline void decode_record(struct decoder *decoder, struct record record, unsigned cpu,
                                 struct batch *batch)
{
    if (record_kind(record) == RECORD_SWITCH)
        decode_switch(decoder, record, cpu, batch);
    else if (record_kind(record) == RECORD_WAKING)
        decode_wake(decoder, EVENT_WAKING, record, cpu, batch);
    else
        decode_rare_record(decoder, record, cpu, batch);
}
