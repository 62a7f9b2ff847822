#pragma once

/* Buffered output. Everything but out_printf() is quick enough for a row per event. */

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

struct out {
    char *start, *at, *end;
    int fd;          /* -1 keeps everything in memory */
    int write_errno; /* of the first failed write; later output is discarded */
    uint64_t flushed_bytes;
    int text_width; /* of the terminal that it is for; 0 if there is none */
};

struct out *out_to_fd(int fd);
struct out *out_to_memory(void);
/* False once any write has failed. */
bool out_flush(struct out *out);
/* Does not flush, and leaves the descriptor open. */
void out_free(struct out *out);
/* Frees a memory writer, and returns what it held as a string that the caller frees. */
char *out_take_text(struct out *out);

void out_make_room(struct out *out, size_t size);

/* Where to write up to `size` bytes. The caller then moves `at`. */
static inline char *out_room(struct out *out, size_t size)
{
    if (unlikely((size_t)(out->end - out->at) < size))
        out_make_room(out, size);
    return out->at;
}

static inline void out_bytes(struct out *out, const void *bytes, size_t size)
{
    memcpy(out_room(out, size), bytes, size);
    out->at += size;
}

/* For the program's own text. Names from a trace go through render/escape.h. */
static inline void out_text(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text));
}

static inline void out_char(struct out *out, char character)
{
    *out_room(out, 1) = character;
    out->at++;
}

/* A count below one writes nothing. */
void out_repeat(struct out *out, char character, int count);
void out_printf(struct out *out, const char *format, ...) PRINTF_LIKE(2);

/* Widths are as in printf: they never cut, and a negative one aligns to the left. */
void out_int(struct out *out, int64_t value, int width);
/* Writes value / 10^decimals: (1500, 3) gives "1.500". */
void out_fixed(struct out *out, int64_t value, int decimals, int width);
/* Milliseconds, rounded to three decimals. */
void out_ms(struct out *out, int64_t duration_ns, int width);
/* Seconds, cut to six decimals, as perf prints a timestamp. */
void out_seconds(struct out *out, int64_t time_ns, int width);
