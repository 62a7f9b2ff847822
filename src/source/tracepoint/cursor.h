#pragma once

/* Reads a file's headers field by field. Past the end it yields zeros and sets `failed`. */

#include "source/input.h"

/* The most that one field may hold. Kernel symbols, the largest, take about 20 MiB. */
#define CURSOR_FIELD_LIMIT ((size_t)256 << 20)

struct cursor {
    struct input *input; /* NULL when all the bytes are in `window` */
    const uint8_t *window;
    uint64_t window_start, window_end, offset, end;
    uint8_t *owned;
    bool failed;
};

/* Borrows the bytes. */
struct cursor cursor_on_memory(const void *bytes, size_t size);
/* Covers as much of the range as the input has. */
struct cursor cursor_on_input(struct input *input, uint64_t offset, uint64_t size);
void cursor_free(struct cursor *cursor);

/* NULL on failure. The bytes last until the cursor's next use. */
const uint8_t *cursor_take(struct cursor *cursor, uint64_t size);
void cursor_skip(struct cursor *cursor, uint64_t size);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* Steps past a NUL, and keeps what fits of the text before it. */
void cursor_string(struct cursor *cursor, char *text, size_t room);
/* Steps over `size` bytes only if they are these. */
bool cursor_accept(struct cursor *cursor, const char *expected, size_t size);
/* `size` bytes with a NUL added, for the caller to free. Empty on failure. */
char *cursor_text(struct cursor *cursor, uint64_t size);

static inline uint64_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->end - cursor->offset;
}
