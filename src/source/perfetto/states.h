#pragma once

/* A Perfetto trace holds sched_switch's raw prev_state, whose bits depend on the kernel. */

#include "trace/event.h"

#define RAW_STATE_LIMIT 0x2000
#define STATE_PREEMPTED '+'
/* From 4.14 on, and the same bits in the raw state before. */
#define REPORT_PREEMPTED 0x100
#define REPORT_IDLE 0x80

struct states {
    char letters[RAW_STATE_LIMIT]; /* the kernel's, with STATE_PREEMPTED for R+ */
};

/* `release` is as uname gives it, or empty. */
void states_init(struct states *states, const char *release);
/* Whether that kernel may report every state one bit too high, as some from 4.14 to 4.19 do. */
bool states_may_be_shifted(const char *release);
void states_shift(struct states *states);

/* Whether that kernel surely has the bits that states_encode() gives a switch's state. */
bool states_are_current(const char *release);
static inline uint16_t states_encode(const struct event *event)
{
    /* Each is one above its value. What has no bit of its own is taken for S, a sleep. */
    static const uint8_t raw[UINT8_MAX + 1] = {
        ['R'] = 1,    ['D'] = 3,    ['T'] = 5,    ['t'] = 9,    ['X'] = 0x11,
        ['x'] = 0x11, ['Z'] = 0x21, ['P'] = 0x41, ['I'] = 0x81,
    };
    uint8_t letter = (uint8_t)event->switched.prev_state;
    if (letter == 'R' && event->flags & EVENT_PREEMPTED)
        return REPORT_PREEMPTED;
    return raw[letter] ? (uint16_t)(raw[letter] - 1) : 1;
}

static inline void states_apply(const struct states *states, uint64_t raw, struct event *event)
{
    char letter = raw < RAW_STATE_LIMIT ? states->letters[raw] : STATE_UNKNOWN;
    event->switched.prev_state = letter == STATE_PREEMPTED ? 'R' : letter;
    event->flags |= letter == STATE_PREEMPTED ? EVENT_PREEMPTED : 0;
}
