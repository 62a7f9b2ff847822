#include "source/text/lines.h"

static void consume_read(struct lines *lines)
{
    input_consume(lines->input, (size_t)(lines->text.start - lines->peeked));
}

static void peek(struct lines *lines, size_t wanted)
{
    const uint8_t *bytes;
    size_t size = input_peek(lines->input, wanted, &bytes);
    lines->peeked = (const char *)bytes;
    lines->text = (struct span){lines->peeked, lines->peeked + size};
    lines->input_ended = size < wanted;
    lines->least_size = LINE_REACH;
}

void lines_start(struct lines *lines, struct input *input)
{
    *lines = (struct lines){.input = input, .number = 1};
    peek(lines, 0);
    take(&lines->text.start, "\xef\xbb\xbf");
}

void lines_refill(struct lines *lines)
{
    consume_read(lines);
    peek(lines, LINE_REACH);
}

void lines_refill_by(struct lines *lines, int64_t deadline_ns)
{
    consume_read(lines);
    bool stalled = input_stalls(lines->input, LINE_REACH, deadline_ns);
    peek(lines, stalled ? 0 : LINE_REACH);
    if (!stalled)
        return;
    lines->least_size = 1;
    while (lines->text.end > lines->text.start && lines->text.end[-1] != '\n')
        lines->text.end--;
}

struct span lines_current(const struct lines *lines)
{
    const char *start = lines->text.start;
    size_t reach = MIN(span_size(lines->text), LINE_REACH);
    const char *end = memchr(start, '\n', reach);
    end = end ? end : start + reach;
    while (end > start && end[-1] == '\r')
        end--;
    return (struct span){start, end};
}

bool lines_unterminated(const struct lines *lines, const char *from)
{
    return lines->input_ended && !memchr(from, '\n', (size_t)(lines->text.end - from));
}

void lines_skip_long(struct lines *lines)
{
    for (lines->text.start = lines->text.end; lines_ready(lines);
         lines->text.start = lines->text.end) {
        const char *end = memchr(lines->text.start, '\n', span_size(lines->text));
        if (end) {
            lines->text.start = end + 1;
            return;
        }
    }
}

void lines_inflate_rest(struct lines *lines)
{
    consume_read(lines);
    input_inflate_rest(lines->input);
    peek(lines, LINE_REACH);
}
