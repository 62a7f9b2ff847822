#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_exit(void *allocation)
{
    if (!allocation) {
        fputs("schedwhy: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocation;
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(MAX(size, 1)));
}

void *xmalloc_aligned(size_t alignment, size_t size)
{
    return or_exit(aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment));
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    size_t total;
    return or_exit(__builtin_mul_overflow(count, size, &total) ? NULL
                                                               : realloc(old, MAX(total, 1)));
}

char *xstrdup(const char *text)
{
    return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
    return or_exit(strndup(text, most));
}

char *xformat(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_exit(length < 0 ? NULL : text);
}

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX(needed, MAX(4, *capacity * 2));
    return xrealloc(items, *capacity, item_size);
}
