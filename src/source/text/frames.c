#include "source/text/frames.h"

/* Without its offset; NULL if the tool could not resolve it. */
static const char *pooled_name(struct frames *frames, struct span name)
{
    const char *offset = span_find(name, "+0x");
    name.end = offset ? offset : name.end;
    if (!span_size(name) || span_is(name, "[unknown]"))
        return NULL;
    return string_pool_intern(&frames->strings, name.start, span_size(name));
}

/* A C++ symbol and a deleted file's name both have brackets of their own. */
static const char *object_bracket(struct span text)
{
    if (!span_ends_with(text, ")"))
        return NULL;
    int depth = 0;
    for (const char *at = text.end - 1; at > text.start; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return at[-1] == ' ' ? at : NULL;
    }
    return NULL;
}

static bool parse_perf_frame(struct frames *frames, struct span line, struct frame *frame)
{
    line.start = skip_blanks(line.start);
    if (!take_hex(&line.start, &frame->address) || (line.start < line.end && *line.start != ' '))
        return false;
    const char *bracket = object_bracket(line);
    if (bracket) {
        frame->object = pooled_name(frames, (struct span){bracket + 1, line.end - 1});
        line.end = bracket - 1;
    }
    frame->symbol = pooled_name(frames, (struct span){MIN(line.start + 1, line.end), line.end});
    frame->in_kernel = frame->address >> 63 || (frame->object && strstr(frame->object, "[kernel."));
    return true;
}

/* `symbol+0x1f/0x80 [module] <address>`, most of it optional; trace-cmd has `symbol (address)`. */
static void parse_ftrace_frame(struct frames *frames, const char *at, struct frame *frame)
{
    frame->in_kernel = true;
    if (at[0] == '0' && take_hex(&at, &frame->address))
        return;
    const char *end = word_end(at);
    frame->symbol = pooled_name(frames, (struct span){at, end});
    if (take(&end, " (") || take(&end, " <"))
        take_hex(&end, &frame->address);
}

bool frames_add_line(struct frames *frames, struct span line)
{
    struct frame frame = {0};
    const char *at = line.start;
    if (take(&at, " => ") || take(&at, "=> "))
        parse_ftrace_frame(frames, at, &frame);
    else if (!is_blank(*at) || !parse_perf_frame(frames, line, &frame))
        return false;
    if (frames->list.count < STACK_DEPTH_LIMIT)
        *ARRAY_PUSH(frames->list) = frame;
    return true;
}

uint32_t frames_finish(struct frames *frames, struct stacks *stacks)
{
    uint32_t id = stacks_intern(stacks, frames->list.items, frames->list.count);
    frames->list.count = 0;
    return id;
}

void frames_free(struct frames *frames)
{
    free(frames->list.items);
    string_pool_free(&frames->strings);
}
