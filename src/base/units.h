#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* A time or a length that the trace does not give. Known ones are never negative. */
#define TIME_UNKNOWN INT64_C(-1)
/* Sources refuse later times, so that a sum of two cannot overflow. */
#define TIME_MAX (INT64_MAX / 2)

/* For totals, which an absurd trace could otherwise overflow. */
static inline int64_t add_ns(int64_t a_ns, int64_t b_ns)
{
    /* Capping the sum instead makes gcc add in memory and read that back, which stalls. */
    return (a_ns < TIME_MAX - b_ns ? a_ns : TIME_MAX - b_ns) + b_ns;
}

/* "1.5s", "20ms", "100us", "5m", "2h". A bare number is in `bare_unit_ns`; 0 demands a unit. */
bool parse_duration(const char *text, int64_t bare_unit_ns, int64_t *duration_ns);
/* A whole decimal number from 0 to `most`. */
bool parse_count(const char *text, int64_t most, int64_t *value);

int64_t monotonic_now_ns(void);
int64_t wall_now_ns(void);
