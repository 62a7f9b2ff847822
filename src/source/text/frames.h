#pragma once

/* Collects the lines of one call stack. Start it zeroed. */

#include "base/string_pool.h"
#include "source/text/scan.h"
#include "trace/stacks.h"

struct frames {
    ARRAY(struct frame) list;
    struct string_pool strings;
};

/* Takes perf's `<tab>address symbol+0x1f (object)` or ftrace's ` => symbol`; false for any other.
 */
bool frames_add_line(struct frames *frames, struct span line);
/* Returns the stack's id, and starts the next. */
uint32_t frames_finish(struct frames *frames, struct stacks *stacks);
void frames_free(struct frames *frames);
