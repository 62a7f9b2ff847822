#pragma once

#include "trace/event.h"

struct state_name {
    char text[3];
};

/* The kernel's letter, or "R+" when preempted. Empty for STATE_UNKNOWN. */
static inline struct state_name state_name_of(char state, bool preempted)
{
    return (struct state_name){{state, state == 'R' && preempted ? '+' : '\0'}};
}
