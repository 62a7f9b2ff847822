#include "source/format.h"
#include "source/text/btrace.h"
#include "source/text/btrace_lines.h"
#include "source/text/kernel_text.h"

/* By its byte-order mark, or else by ASCII with a NUL beside each letter. */
static bool is_utf16(const uint8_t *head, size_t size)
{
    if (size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0))
        return true;
    size_t pairs = MIN(size / 2, 32), alike = 0;
    for (size_t i = 0; i < pairs; i++)
        alike += !head[2 * i] != !head[2 * i + 1] && !head[2 * i] == !head[0];
    return pairs >= 8 && alike == pairs;
}

static bool has_bare_carriage_returns(struct span head)
{
    const char *first = memchr(head.start, '\r', span_size(head));
    return first && first + 1 < head.end && !memchr(head.start, '\n', span_size(head));
}

static bool recognises(const uint8_t *head, size_t size)
{
    /* What follows may be compressed. */
    const uint8_t *atrace = memmem(head, size, "TRACE:", strlen("TRACE:"));
    size_t text_size = atrace ? (size_t)(atrace - head) : size;
    size_t controls = 0;
    for (size_t i = 0; i < text_size; i++)
        controls += head[i] < '\t' || (head[i] > '\r' && head[i] < ' ' && head[i] != '\033');
    /* Thread names may hold a few. */
    return controls <= text_size / 32 || is_utf16(head, size);
}

static struct source *open_text(struct input *input, const struct read_options *options,
                                struct error *error)
{
    const uint8_t *head;
    size_t size = input_peek(input, FORMAT_HEAD_SIZE, &head);
    if (is_utf16(head, size)) {
        fail(error, "it is UTF-16 text, as PowerShell's `>` writes; convert it with `iconv -f "
                    "UTF-16 -t UTF-8`");
        return NULL;
    }
    struct span text = {(const char *)head, (const char *)head + MIN(size, FORMAT_HEAD_SIZE)};
    if (has_bare_carriage_returns(text)) {
        fail(error, "its lines end in a carriage return alone; convert it with `tr '\\r' '\\n'`");
        return NULL;
    }
    if (btrace_recognises(text))
        return btrace_open(input);
    return kernel_text_open(input, options, error);
}

const struct format text_format = {recognises, open_text};
