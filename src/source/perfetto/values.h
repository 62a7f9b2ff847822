#pragma once

/* From the wire's values to the members of an event, for both of Perfetto's encodings. */

#include "source/common_flags.h"
#include "source/perfetto/wire.h"

static inline bool is_id(uint64_t value)
{
    return value <= INT32_MAX;
}

static inline int16_t prio_from(uint64_t value)
{
    int32_t prio = (int32_t)value;
    return prio == (int16_t)prio ? (int16_t)prio : PRIO_UNKNOWN;
}

static inline int16_t cpu_from(uint64_t value)
{
    return value < CPU_LIMIT ? (int16_t)value : CPU_UNKNOWN;
}

/* Stands for a number that the trace leaves out: neither an id, a priority nor a CPU. */
#define VALUE_ABSENT UINT64_C(0x80000000)

static inline uint8_t context_from(uint64_t common_flags)
{
    return common_flags == VALUE_ABSENT ? CONTEXT_UNKNOWN : context_of_common_flags(common_flags);
}

/* As comm_from(), but without a loop: the wire's slack allows a load of the whole. */
WIRE_INLINE void comm_from_wire(struct comm *comm, struct wire text)
{
    static const uint8_t masks[2 * sizeof *comm] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                    255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = masks + 15 - MIN(wire_size(text), 15);
    uint64_t words[] = {load_u64(text.at) & load_u64(mask),
                        load_u64(text.at + 8) & load_u64(mask + 8)};
    memcpy(comm, words, sizeof *comm);
}

/* Puts a gap in the place of an event that makes no sense. */
static inline void mark_unreadable(struct event *event)
{
    event->type = EVENT_LOST;
    event->flags = 0;
    event->tid = ID_UNKNOWN;
    event->lost.until_ns = event->time_ns;
    event->lost.count = 1;
}
