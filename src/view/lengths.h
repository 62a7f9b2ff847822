#pragma once

#include "base/memory.h"
#include "base/units.h"

/* Both are from 0 to TIME_MAX, and so is the result: absurd timestamps must not overflow a total.
 */
static inline int64_t add_lengths(int64_t a_ns, int64_t b_ns)
{
    return MIN(a_ns + b_ns, TIME_MAX);
}
