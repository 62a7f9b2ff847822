#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* One sentence for the user: what failed and, where there is one, the cure. */
struct error {
    char message[640];
    bool wrong_usage;
};

/* Each returns false, so that a caller can `return fail(...)`. */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool fail_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool fail_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2);
