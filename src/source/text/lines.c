#include "source/text/lines.h"

static void consume_read(struct lines *lines)
{
    input_consume(lines->input, (size_t)(lines->text.start - lines->peeked));
}

static void peek(struct lines *lines)
{
    const uint8_t *bytes;
    size_t size = input_peek(lines->input, LINE_REACH, &bytes);
    lines->peeked = (const char *)bytes;
    lines->text = (struct span){lines->peeked, lines->peeked + size};
    lines->input_ended = size < LINE_REACH;
}

void lines_start(struct lines *lines, struct input *input)
{
    *lines = (struct lines){.input = input, .number = 1};
    peek(lines);
    take(&lines->text.start, "\xef\xbb\xbf");
}

void lines_refill(struct lines *lines)
{
    consume_read(lines);
    peek(lines);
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
    peek(lines);
}
