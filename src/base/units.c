#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

static int64_t unit_named(const char *name)
{
    static const struct {
        const char *name;
        int64_t unit_ns;
    } units[] = {
        {"ns", 1},       {"us", NS_PER_US},    {"µs", NS_PER_US},      {"ms", NS_PER_MS},
        {"s", NS_PER_S}, {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(name, units[i].name) == 0)
            return units[i].unit_ns;
    return 0;
}

/* In integers, because a double cannot hold a timestamp to the nanosecond. */
bool parse_duration(const char *text, int64_t bare_unit_ns, int64_t *duration_ns)
{
    const char *suffix = text + strspn(text, "0123456789.");
    int64_t unit_ns = *suffix ? unit_named(suffix) : bare_unit_ns;
    if (!unit_ns || !strpbrk(text, "0123456789"))
        return false;
    int64_t whole = 0;
    for (; isdigit((unsigned char)*text); text++) {
        if (whole > TIME_MAX / 10)
            return false;
        whole = whole * 10 + (*text - '0');
    }
    if (whole >= TIME_MAX / unit_ns)
        return false;
    int64_t total_ns = whole * unit_ns;
    if (*text == '.')
        for (text++; isdigit((unsigned char)*text); text++) {
            unit_ns /= 10;
            total_ns += (*text - '0') * unit_ns;
        }
    *duration_ns = total_ns;
    return text == suffix;
}

bool parse_count(const char *text, int64_t most, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno && *value <= most;
}

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t monotonic_now_ns(void)
{
    return now_ns(CLOCK_MONOTONIC);
}

int64_t wall_now_ns(void)
{
    return now_ns(CLOCK_REALTIME);
}
