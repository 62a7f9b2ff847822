#pragma once

#include "render/out.h"

/*
 * A bar on stderr, if that is a terminal and the work has taken a while. It keeps out of the way
 * of `results` if they go to a terminal too. A negative fraction shows nothing.
 */
void progress_show(const struct out *results, const char *doing, double fraction);
void progress_clear(void);
