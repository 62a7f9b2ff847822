#include "render/out.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/units.h"

#define FD_BUFFER_SIZE ((size_t)64 << 10)
#define LONGEST_NUMBER 24

static struct out *out_new(int fd, size_t size)
{
    struct out *out = xcalloc(1, sizeof *out);
    out->start = out->at = xmalloc(size);
    out->end = out->start + size;
    out->fd = fd;
    return out;
}

struct out *out_to_fd(int fd)
{
    struct out *out = out_new(fd, FD_BUFFER_SIZE);
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) == 0)
        out->text_width = size.ws_col;
    return out;
}

struct out *out_to_memory(void)
{
    return out_new(-1, 64);
}

bool out_flush(struct out *out)
{
    if (out->fd >= 0) {
        size_t size = (size_t)(out->at - out->start);
        if (!out->write_errno && !write_all(out->fd, out->start, size))
            out->write_errno = errno;
        out->flushed_bytes += size;
        out->at = out->start;
    }
    return !out->write_errno;
}

void out_free(struct out *out)
{
    if (out)
        free(out->start);
    free(out);
}

char *out_take_text(struct out *out)
{
    out_char(out, '\0');
    char *text = out->start;
    free(out);
    return text;
}

void out_make_room(struct out *out, size_t size)
{
    out_flush(out);
    size_t used = (size_t)(out->at - out->start), capacity = (size_t)(out->end - out->start);
    if (capacity - used >= size)
        return;
    out->start = array_grow(out->start, &capacity, used + size, 1);
    out->at = out->start + used;
    out->end = out->start + capacity;
}

void out_repeat(struct out *out, char character, int count)
{
    if (count <= 0)
        return;
    /* A fixed size compiles to two stores, and most runs are short. */
    if (count <= 32)
        memset(out_room(out, 32), character, 32);
    else
        memset(out_room(out, (size_t)count), character, (size_t)count);
    out->at += count;
}

void out_printf(struct out *out, const char *format, ...)
{
    for (size_t needed = 1;;) {
        char *at = out_room(out, needed);
        size_t room = (size_t)(out->end - at);
        va_list args;
        va_start(args, format);
        int length = vsnprintf(at, room, format, args);
        va_end(args);
        needed = (size_t)MAX(length, 0) + 1;
        if (needed <= room) {
            out->at += needed - 1;
            return;
        }
    }
}

static const uint64_t powers_of_ten[] = {1U,
                                         10U,
                                         100U,
                                         1000U,
                                         10000U,
                                         100000U,
                                         1000000U,
                                         10000000U,
                                         100000000U,
                                         1000000000U,
                                         10000000000U,
                                         100000000000U,
                                         1000000000000U,
                                         10000000000000U,
                                         100000000000000U,
                                         1000000000000000U,
                                         10000000000000000U,
                                         100000000000000000U,
                                         1000000000000000000U,
                                         10000000000000000000U};

static inline int digit_count(uint64_t value)
{
    /* 1233 / 4096 is log10(2). */
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + ((value | 1) >= powers_of_ten[guess]);
}

/* Writes the lowest `count` digits so that they end at `end`, and returns what is left. */
static inline uint64_t put_digits(char *end, uint64_t value, int count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; count >= 2; count -= 2, value /= 100) {
        end -= 2;
        memcpy(end, pairs + value % 100 * 2, 2);
    }
    if (count) {
        end[-1] = (char)('0' + value % 10);
        value /= 10;
    }
    return value;
}

static inline __attribute__((always_inline)) void put_number(struct out *out, int64_t value,
                                                             int decimals, int width)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    int whole_digits = MAX(digit_count(magnitude) - decimals, 1);
    int length = (value < 0) + whole_digits + (decimals ? decimals + 1 : 0);
    if (width > length)
        out_repeat(out, ' ', width - length);
    char *start = out_room(out, LONGEST_NUMBER);
    char *end = out->at = start + length;
    *start = '-';
    if (decimals) {
        magnitude = put_digits(end, magnitude, decimals);
        end -= decimals + 1;
        *end = '.';
    }
    put_digits(end, magnitude, whole_digits);
    if (-width > length)
        out_repeat(out, ' ', -width - length);
}

void out_int(struct out *out, int64_t value, int width)
{
    put_number(out, value, 0, width);
}

void out_fixed(struct out *out, int64_t value, int decimals, int width)
{
    put_number(out, value, decimals, width);
}

void out_ms(struct out *out, int64_t duration_ns, int width)
{
    put_number(out, duration_ns / NS_PER_US + duration_ns % NS_PER_US / (NS_PER_US / 2), 3, width);
}

void out_seconds(struct out *out, int64_t time_ns, int width)
{
    put_number(out, time_ns / NS_PER_US, 6, width);
}
