#pragma once

/* A switch's `prev_state`, as letters or as the kernel's number. */

#include "trace/event.h"

/* Sets the state and EVENT_PREEMPTED. Returns where it ends, or NULL. */
const char *state_parse(const char *at, struct event *event);
/* The kernel's letter, for one that libtraceevent before 1.8 printed on Linux 4.14 or later. */
char state_from_old_plugin(char letter);
