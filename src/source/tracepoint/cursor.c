#include "source/tracepoint/cursor.h"

#include "base/bytes.h"
#include "base/memory.h"

#define WINDOW_SIZE ((size_t)32 << 10)

struct cursor cursor_on_memory(const void *bytes, size_t size)
{
    return (struct cursor){.window = bytes, .window_end = size, .end = size};
}

struct cursor cursor_on_input(struct input *input, uint64_t offset, uint64_t size)
{
    offset = MIN(offset, input_size(input));
    size = MIN(size, input_size(input) - offset);
    return (struct cursor){.input = input, .offset = offset, .end = offset + size};
}

void cursor_free(struct cursor *cursor)
{
    free(cursor->owned);
    *cursor = (struct cursor){.failed = true};
}

static const uint8_t *peek(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor) || size > CURSOR_FIELD_LIMIT)
        return NULL;
    if (!size)
        return (const uint8_t *)"";
    if (cursor->offset + size > cursor->window_end) {
        size_t wanted = (size_t)MIN(MAX(size, WINDOW_SIZE), cursor_left(cursor));
        cursor->window = cursor->owned = xrealloc(cursor->owned, wanted, 1);
        size_t got = input_read_at(cursor->input, cursor->offset, cursor->owned, wanted);
        cursor->window_start = cursor->offset;
        cursor->window_end = cursor->offset + got;
        if (got < size)
            return NULL;
    }
    return cursor->window + (cursor->offset - cursor->window_start);
}

const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = peek(cursor, size);
    if (bytes)
        cursor->offset += size;
    else
        cursor->failed = true;
    return bytes;
}

void cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor))
        cursor->failed = true;
    else
        cursor->offset += size;
}

uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 2);
    return bytes ? load_u16(bytes) : 0;
}

uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 4);
    return bytes ? load_u32(bytes) : 0;
}

uint64_t cursor_u64(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 8);
    return bytes ? load_u64(bytes) : 0;
}

void cursor_string(struct cursor *cursor, char *text, size_t room)
{
    size_t length = 0;
    for (const uint8_t *byte; (byte = cursor_take(cursor, 1)) && *byte;)
        if (length + 1 < room)
            text[length++] = (char)*byte;
    text[length] = '\0';
}

bool cursor_accept(struct cursor *cursor, const char *expected, size_t size)
{
    const uint8_t *bytes = peek(cursor, size);
    if (!bytes || memcmp(bytes, expected, size) != 0)
        return false;
    cursor->offset += size;
    return true;
}

char *cursor_text(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return bytes ? xstrndup((const char *)bytes, (size_t)size) : xstrdup("");
}
