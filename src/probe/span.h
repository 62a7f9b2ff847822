#pragma once

/* The life of a live run: its duration, the signals that stop it, and its command. */

#include "probe/live.h"

struct span;

/* Call it once the probe is attached: it starts the clock and the command. */
struct span *span_start(const struct live_span *plan, struct error *error);
/* Calls span_finish(). */
void span_free(struct span *span);

/* In our pid namespace; ID_UNKNOWN without a command. */
int32_t span_command_pid(const struct span *span);

/* Whether the time is up, the command has exited, or a stop was requested. */
bool span_is_over(struct span *span);
/* Sleeps until `fd` (may be -1) is readable, `until_ns` on CLOCK_MONOTONIC, or the span's end. */
void span_sleep(struct span *span, int fd, int64_t until_ns);

/*
 * Ends the command if it still runs: SIGTERM, and SIGKILL a second later. Returns its status as a
 * shell gives it, or 0 if there was none or it had to be ended. It may be called again.
 */
int span_finish(struct span *span);
