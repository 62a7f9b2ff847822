#pragma once

/* The byte in each ftrace record that tells what its CPU was executing. */

#include "trace/event.h"

enum common_flag {
    COMMON_IN_HARDIRQ = 0x08,
    COMMON_IN_SOFTIRQ = 0x10,
    /* Only beside the first: old real-time kernels used this bit for something else. */
    COMMON_IN_NMI = 0x40,
};

static inline uint8_t context_of_common_flags(uint64_t flags)
{
    /* By the bits from hardirq to NMI. */
    static const uint8_t contexts[16] = {
        CONTEXT_TASK, CONTEXT_HARDIRQ, CONTEXT_SOFTIRQ, CONTEXT_HARDIRQ,
        CONTEXT_TASK, CONTEXT_HARDIRQ, CONTEXT_SOFTIRQ, CONTEXT_HARDIRQ,
        CONTEXT_TASK, CONTEXT_NMI,     CONTEXT_SOFTIRQ, CONTEXT_NMI,
        CONTEXT_TASK, CONTEXT_NMI,     CONTEXT_SOFTIRQ, CONTEXT_NMI,
    };
    return contexts[flags / COMMON_IN_HARDIRQ % 16];
}

/* The reverse, for a known context. */
static inline uint8_t common_flags_of(uint8_t context)
{
    static const uint8_t flags[] = {[CONTEXT_SOFTIRQ] = COMMON_IN_SOFTIRQ,
                                    [CONTEXT_HARDIRQ] = COMMON_IN_HARDIRQ,
                                    [CONTEXT_NMI] = COMMON_IN_HARDIRQ | COMMON_IN_NMI};
    return flags[context];
}
