#include "view/callchain.h"

#include <inttypes.h>
#include <stdio.h>

#include "trace/event.h"

/* perf takes this many frames more than --max-stack, expecting to drop the scheduler's own. */
#define SCHEDULER_FRAMES 2

static bool is_kernel_function(const struct frame *frame, const char *name)
{
    return frame->in_kernel && frame->symbol && strcmp(frame->symbol, name) == 0;
}

static bool is_scheduler(const struct frame *frame)
{
    return is_kernel_function(frame, "__schedule") || is_kernel_function(frame, "schedule") ||
           is_kernel_function(frame, "preempt_schedule");
}

size_t count_tracer_frames(const struct frame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (is_kernel_function(&frames[i], "__schedule") ||
            is_kernel_function(&frames[i], "try_to_wake_up"))
            return i;
    return 0;
}

static const char *fold(struct callchains *chains, uint32_t stack)
{
    const struct frame *frames;
    size_t depth = stacks_get(chains->facts->stacks, stack, &frames);
    size_t first = count_tracer_frames(frames, depth);
    depth = MIN(depth, first + chains->max_depth + SCHEDULER_FRAMES);

    ARRAY(char) text = {0};
    ARRAY_RESERVE(text, 1);
    for (size_t i = first; i < depth; i++) {
        if (is_scheduler(&frames[i]))
            continue;
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, frames[i].address);
        const char *name = frames[i].symbol ? frames[i].symbol : address;
        ARRAY_RESERVE(text, text.count + strlen(name) + sizeof " <- ");
        char *end = stpcpy(stpcpy(text.items + text.count, text.count ? " <- " : ""), name);
        text.count = (size_t)(end - text.items);
    }
    const char *folded = string_pool_intern(&chains->texts, text.items, text.count);
    free(text.items);
    return folded;
}

const char *callchain_of(struct callchains *chains, uint32_t stack)
{
    if (stack == NO_STACK || !chains->max_depth)
        return NULL;
    while (chains->by_stack.count <= stack)
        *ARRAY_PUSH(chains->by_stack) = NULL;
    const char **folded = &chains->by_stack.items[stack];
    if (!*folded)
        *folded = fold(chains, stack);
    return **folded ? *folded : NULL;
}

void callchains_free(struct callchains *chains)
{
    string_pool_free(&chains->texts);
    free(chains->by_stack.items);
}
