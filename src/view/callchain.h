#pragma once

/* Stacks folded as perf folds them: "pipe_read <- vfs_read <- ksys_read". */

#include "base/memory.h"
#include "base/string_pool.h"
#include "trace/facts.h"

/* Start it zeroed, with the first two set. */
struct callchains {
    const struct trace_facts *facts;
    size_t max_depth;
    struct string_pool texts;
    ARRAY(const char *) by_stack;
};

/* ftrace and BPF start a stack in their own code, which the scheduler called. */
size_t count_tracer_frames(const struct frame *frames, size_t depth);
/* Untrusted, and NULL if there is nothing to show. Equal chains have equal addresses. */
const char *callchain_of(struct callchains *chains, uint32_t stack);
void callchains_free(struct callchains *chains);
