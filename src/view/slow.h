#pragma once

#include "trace/wait.h"

#define DEFAULT_SLOW_NS (10 * NS_PER_MS)
#define DEFAULT_REALTIME_SLOW_NS NS_PER_MS

/* `slow_ns` is what --slow gave, or TIME_UNKNOWN. */
static inline bool wait_is_slow(const struct wait *wait, int64_t slow_ns)
{
    if (slow_ns == TIME_UNKNOWN)
        slow_ns = prio_is_realtime(wait->task->prio) ? DEFAULT_REALTIME_SLOW_NS : DEFAULT_SLOW_NS;
    return wait->delay_ns > slow_ns;
}
