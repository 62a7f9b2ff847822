#pragma once

/* Walks the input's lines in place. A line may be of any length, but only its start can be read. */

#include "source/input.h"
#include "source/text/scan.h"

/* Room for the longest event, an exec with a path of PATH_MAX. */
#define LINE_REACH 8192

struct lines {
    struct input *input;
    struct span text;   /* from this line's start: LINE_REACH bytes or more, or all that is left */
    const char *peeked; /* where the input's own position is */
    size_t
        least_size;  /* of `text`: LINE_REACH, or 1 while it is all that a stalled pipe has sent */
    uint64_t number; /* of this line, from 1 */
    bool input_ended;
};

void lines_start(struct lines *lines, struct input *input);
void lines_refill(struct lines *lines);
/* If a pipe has not sent enough by then, makes do with the whole lines that it has sent. */
void lines_refill_by(struct lines *lines, int64_t deadline_ns);
/* This line without its end, as far as it is within reach. */
struct span lines_current(const struct lines *lines);
/* Whether the input stops in this line, before any newline after `from`. */
bool lines_unterminated(const struct lines *lines, const char *from);
void lines_skip_long(struct lines *lines);
/* From this line on, the input is a zlib stream. */
void lines_inflate_rest(struct lines *lines);

SCAN_INLINE bool lines_run_low(const struct lines *lines)
{
    return unlikely(span_size(lines->text) < lines->least_size);
}

static inline bool lines_stalled(const struct lines *lines)
{
    return lines->least_size < LINE_REACH;
}

/* False at the end. */
SCAN_INLINE bool lines_ready(struct lines *lines)
{
    if (lines_run_low(lines))
        lines_refill(lines);
    return lines->text.start < lines->text.end;
}

/* Moves past the first newline at or after `from`. */
SCAN_INLINE void lines_skip(struct lines *lines, const char *from)
{
    const char *end = *from == '\n' ? from : memchr(from, '\n', (size_t)(lines->text.end - from));
    lines->number++;
    if (likely(end))
        lines->text.start = end + 1;
    else
        lines_skip_long(lines);
}
