#pragma once

#include <stdbool.h>

/* From now on SIGINT, SIGTERM and SIGHUP ask for an orderly end, and interrupt blocking calls. */
void stop_on_signals(void);
void stop_request(void);
bool stop_requested(void);
