#pragma once

/* Runs the live probe's count mode for the commands that can use it. */

#include "cli/command.h"
#include "probe/count.h"
#include "render/words.h"

/* Whether the request is live and asks for nothing that only the engine can do. */
bool can_count_in_kernel(const struct request *request);

/* Fills in what the common options say. */
struct count_probe *counting_open(const struct request *request, struct count_options options,
                                  struct error *error);
struct display_clock counting_clock(void);
/* First prints the notes on what was lost. */
void counting_close(const struct request *request, struct count_probe *probe);
