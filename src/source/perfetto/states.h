#pragma once

/* A Perfetto trace holds sched_switch's raw prev_state, whose bits depend on the kernel. */

#include "trace/event.h"

#define RAW_STATE_LIMIT 0x2000
#define STATE_PREEMPTED '+'

struct states {
    char letters[RAW_STATE_LIMIT]; /* the kernel's, with STATE_PREEMPTED for R+ */
};

/* `release` is as uname gives it, or empty. */
void states_init(struct states *states, const char *release);
/* Whether that kernel may report every state one bit too high, as some from 4.14 to 4.19 do. */
bool states_may_be_shifted(const char *release);
void states_shift(struct states *states);

static inline void states_apply(const struct states *states, uint64_t raw, struct event *event)
{
    char letter = raw < RAW_STATE_LIMIT ? states->letters[raw] : STATE_UNKNOWN;
    event->switched.prev_state = letter == STATE_PREEMPTED ? 'R' : letter;
    event->flags |= letter == STATE_PREEMPTED ? EVENT_PREEMPTED : 0;
}
