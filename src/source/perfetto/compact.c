#include "source/perfetto/compact.h"

#define COLUMN_COUNT (COMPACT_WAKING_COMMON_FLAGS + 1)
#define NO_MORE UINT64_MAX
#define MOST_NAMES 65536
#define SUM_BYTES 32

static bool is_column(uint64_t tag)
{
    return tag >> 3 < COLUMN_COUNT && tag >> 3 != COMPACT_INTERN_TABLE;
}

static size_t count_varints(struct wire column)
{
    size_t continued = 0;
    const uint8_t *at = column.at;
    for (; column.end - at >= 8; at += 8)
        continued += (load_u64(at) >> 7 & 0x0101010101010101U) * 0x0101010101010101U >> 56;
    for (; at < column.end; at++)
        continued += *at >> 7;
    return wire_size(column) - continued;
}

/*
 * Adds up the varints from `*at` on, SUM_BYTES at a time, while none is over four bytes long. A
 * byte's weight depends only on the three before it, so compilers make vector code of this.
 */
static uint64_t sum_short_varints(const uint8_t **at, const uint8_t *end)
{
    uint64_t sum = 0;
    const uint8_t *from = *at;
    for (; end - from >= SUM_BYTES; from += SUM_BYTES) {
        uint16_t first = 0, second = 0, third = 0, fourth = 0;
        uint8_t too_long = 0;
        for (int i = 0; i < SUM_BYTES; i++) {
            uint8_t bits = from[i] & 0x7f;
            uint8_t in_second = from[i - 1] & 0x80 ? 0xff : 0;
            uint8_t in_third = from[i - 2] & 0x80 ? in_second : 0;
            uint8_t in_fourth = from[i - 3] & 0x80 ? in_third : 0;
            too_long |= in_fourth & from[i];
            first = (uint16_t)(first + bits);
            second = (uint16_t)(second + (uint8_t)(bits & in_second));
            third = (uint16_t)(third + (uint8_t)(bits & in_third));
            fourth = (uint16_t)(fourth + (uint8_t)(bits & in_fourth));
        }
        if (too_long & 0x80)
            break;
        sum += (uint64_t)(first - second) + ((uint64_t)(second - third) << 7) +
               ((uint64_t)(third - fourth) << 14) + ((uint64_t)fourth << 21);
    }
    /* Take back the part of a varint that the last step ended in. */
    const uint8_t *whole = from;
    while (whole > *at && whole[-1] & 0x80)
        whole--;
    for (const uint8_t *part = whole; part < from; part++)
        sum -= (uint64_t)(*part & 0x7f) << 7 * (part - whole);
    *at = whole;
    return sum;
}

/* The first time is absolute, and each of the others is counted from the one before. */
static bool add_times(struct wire column, struct compact_extent *extent)
{
    if (wire_finished(column))
        return true;
    const uint8_t *start = column.at;
    uint64_t first_ns = wire_long_varint(&column.at), last_ns = first_ns, all_bits = first_ns;
    while (column.at < column.end) {
        if (column.at - start >= 3 && column.at[-1] < 0x80)
            last_ns += sum_short_varints(&column.at, column.end);
        uint64_t step_ns = column.at < column.end ? wire_long_varint(&column.at) : 0;
        last_ns += step_ns;
        all_bits |= step_ns | last_ns;
    }
    if (all_bits > TIME_MAX)
        return false;
    if (extent->first_ns == TIME_UNKNOWN || (int64_t)first_ns < extent->first_ns)
        extent->first_ns = (int64_t)first_ns;
    extent->last_ns = MAX(extent->last_ns, (int64_t)last_ns);
    return true;
}

bool compact_check(struct wire message, struct compact_extent *extent)
{
    *extent = (struct compact_extent){TIME_UNKNOWN, TIME_UNKNOWN};
    size_t counts[COLUMN_COUNT] = {0}, names = 0;
    unsigned seen = 0;
    for (struct field field; wire_next(&message, &field);) {
        names += field.tag == BYTES_TAG(COMPACT_INTERN_TABLE);
        if (!is_column(field.tag))
            continue;
        unsigned number = (unsigned)field.tag >> 3;
        if ((field.tag & 7) != WIRE_BYTES || seen & 1U << number ||
            (field.value && field.bytes.end[-1] & 0x80))
            return false;
        seen |= 1U << number;
        counts[number] = count_varints(field.bytes);
        if ((number == COMPACT_SWITCH_TIMESTAMP || number == COMPACT_WAKING_TIMESTAMP) &&
            !add_times(field.bytes, extent))
            return false;
    }
    for (unsigned number = 1; number < COLUMN_COUNT; number++) {
        bool of_wakings = number >= COMPACT_WAKING_TIMESTAMP;
        bool needed = number <= COMPACT_SWITCH_NEXT_PID || number == COMPACT_WAKING_PID;
        if ((needed || counts[number]) &&
            counts[number] !=
                counts[of_wakings ? COMPACT_WAKING_TIMESTAMP : COMPACT_SWITCH_TIMESTAMP])
            return false;
    }
    return wire_finished(message) && names <= MOST_NAMES;
}

WIRE_INLINE uint64_t next_time_ns(struct wire *column, uint64_t before_ns)
{
    if (unlikely(column->at >= column->end))
        return NO_MORE;
    uint64_t time_ns = before_ns + wire_medium_varint(&column->at);
    return likely(time_ns <= TIME_MAX) ? time_ns : NO_MORE;
}

WIRE_INLINE uint64_t next_value(struct wire *column)
{
    return likely(column->at < column->end) ? wire_short_varint(&column->at) : VALUE_ABSENT;
}

WIRE_INLINE uint64_t next_small_value(struct wire *column)
{
    return likely(column->at < column->end) ? wire_varint(&column->at) : VALUE_ABSENT;
}

WIRE_INLINE uint64_t next_id(struct wire *column)
{
    return likely(column->at < column->end) ? wire_medium_varint(&column->at) : VALUE_ABSENT;
}

void compact_open(struct compact *compact, struct wire message)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        compact->columns[i] = (struct wire){message.end, message.end};
    compact->names.count = 0;
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(COMPACT_INTERN_TABLE))
            comm_from_wire(ARRAY_PUSH(compact->names), field.bytes);
        else if (is_column(field.tag))
            compact->columns[field.tag >> 3] = field.bytes;
    }
    compact->switch_ns = next_time_ns(&compact->columns[COMPACT_SWITCH_TIMESTAMP], 0);
    compact->waking_ns = next_time_ns(&compact->columns[COMPACT_WAKING_TIMESTAMP], 0);
}

void compact_free(struct compact *compact)
{
    free(compact->names.items);
    *compact = (struct compact){0};
}

WIRE_INLINE bool next_name(struct compact *compact, unsigned column, struct comm *comm)
{
    uint64_t index = next_value(&compact->columns[column]);
    bool named = index < compact->names.count;
    *comm = likely(named) ? compact->names.items[index] : (struct comm){{0}};
    return named;
}

WIRE_INLINE bool decode_switch(const struct states *states, struct compact *compact,
                               struct event *event)
{
    struct wire *columns = compact->columns;
    event->time_ns = (int64_t)compact->switch_ns;
    compact->switch_ns = next_time_ns(&columns[COMPACT_SWITCH_TIMESTAMP], compact->switch_ns);
    uint64_t next_tid = next_id(&columns[COMPACT_SWITCH_NEXT_PID]);
    bool named = next_name(compact, COMPACT_SWITCH_NEXT_COMM_INDEX, &event->switched.next_comm);
    event->type = EVENT_SWITCH;
    event->flags = named ? EVENT_OTHER_NAMED : 0;
    event->tid = event->switched.prev_pid = ID_UNKNOWN;
    event->switched.next_tid = (int32_t)next_tid;
    event->switched.stack = NO_STACK;
    event->switched.prev_prio = PRIO_UNKNOWN;
    event->switched.next_prio = prio_from(next_small_value(&columns[COMPACT_SWITCH_NEXT_PRIO]));
    states_apply(states, next_value(&columns[COMPACT_SWITCH_PREV_STATE]), event);
    return is_id(next_tid);
}

WIRE_INLINE bool decode_waking(struct compact *compact, struct event *event)
{
    struct wire *columns = compact->columns;
    event->time_ns = (int64_t)compact->waking_ns;
    compact->waking_ns = next_time_ns(&columns[COMPACT_WAKING_TIMESTAMP], compact->waking_ns);
    uint64_t tid = next_id(&columns[COMPACT_WAKING_PID]);
    bool named = next_name(compact, COMPACT_WAKING_COMM_INDEX, &event->wake.comm);
    event->type = EVENT_WAKING;
    event->flags = named ? EVENT_NAMED : 0;
    event->tid = (int32_t)tid;
    event->wake.current_tid = event->wake.current_pid = ID_UNKNOWN;
    event->wake.stack = NO_STACK;
    event->wake.prio = prio_from(next_small_value(&columns[COMPACT_WAKING_PRIO]));
    event->wake.target_cpu = cpu_from(next_small_value(&columns[COMPACT_WAKING_TARGET_CPU]));
    event->wake.context = context_from(next_small_value(&columns[COMPACT_WAKING_COMMON_FLAGS]));
    return is_id(tid);
}

size_t compact_decode(struct decoding *decoding, struct compact *restrict compact, uint16_t cpu,
                      struct event *restrict events, size_t room)
{
    struct event *event = events;
    for (; event < events + room; event++) {
        bool readable;
        /* On a coarse clock, a waking and the switch that it causes can have the same time. */
        if (compact->switch_ns < compact->waking_ns)
            readable = decode_switch(&decoding->states, compact, event);
        else if (likely(compact->waking_ns != NO_MORE))
            readable = decode_waking(compact, event);
        else
            break;
        event->cpu = cpu;
        if (unlikely(!readable)) {
            mark_unreadable(event);
            decoding->unreadable_events++;
        }
    }
    return (size_t)(event - events);
}
