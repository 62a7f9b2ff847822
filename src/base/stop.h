#pragma once

#include <signal.h>
#include <stdbool.h>

/* From now on SIGINT, SIGTERM and SIGHUP ask for an orderly end, and interrupt blocking calls. */
void stop_on_signals(void);
void stop_request(void);
bool stop_requested(void);
/* It was not Ctrl-C, after which somebody may still be paging through the output. */
bool stop_is_urgent(void);

/* No signal is handled between these two. Neither changes errno. */
sigset_t signals_hold(void);
void signals_release(const sigset_t *before);
