#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void set_message(struct error *error, bool wrong_usage,
                                                              const char *format, va_list args)
{
    /* The old message may be one of the arguments. */
    struct error fresh = {.wrong_usage = wrong_usage};
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    *error = fresh;
}

bool fail(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(error, false, format, args);
    va_end(args);
    return false;
}

bool fail_errno(struct error *error, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    set_message(error, false, format, args);
    va_end(args);
    return fail(error, "%s: %s", error->message, strerror(cause));
}

bool fail_usage(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(error, true, format, args);
    va_end(args);
    return false;
}
