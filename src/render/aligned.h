#pragma once

/* Right-aligned numbers for tables of millions of rows: table look-ups, and hardly a branch. */

#include "render/out.h"

#define ALIGNED_WIDTH_LIMIT 48

/* The numbers below 1000, three characters each: "007" and "  7". */
extern const char zero_padded_triples[], space_padded_triples[];

/* As out_fixed(), with 0, 3 or 6 decimals and a positive width. */
static inline __attribute__((always_inline)) void out_aligned(struct out *out, int64_t value,
                                                              int decimals, int width)
{
    static const uint64_t thousands[] = {0, 1000, 1000000, 1000000000, 1000000000000};
    uint64_t rest = (uint64_t)value;
    unsigned triples = (unsigned)(width - (decimals > 0)) / 3;
    if (unlikely(width > ALIGNED_WIDTH_LIMIT || width < decimals + 4 ||
                 rest >= thousands[MIN(triples, COUNT_OF(thousands) - 1)])) {
        out_fixed(out, value, decimals, width);
        return;
    }
    char *at = out_room(out, ALIGNED_WIDTH_LIMIT);
    memset(at, ' ', ALIGNED_WIDTH_LIMIT);
    out->at = at += width;
    for (int done = 0; done < decimals; done += 3, rest /= 1000)
        memcpy(at -= 3, zero_padded_triples + rest % 1000 * 3, 3);
    if (decimals)
        *--at = '.';
    for (; rest >= 1000; rest /= 1000)
        memcpy(at -= 3, zero_padded_triples + rest % 1000 * 3, 3);
    memcpy(at - 3, space_padded_triples + rest * 3, 3);
}

/* As out_repeat() of spaces, for a count that is not negative. */
static inline void out_spaces(struct out *out, int count)
{
    if (unlikely(count > ALIGNED_WIDTH_LIMIT)) {
        out_repeat(out, ' ', count);
        return;
    }
    memset(out_room(out, ALIGNED_WIDTH_LIMIT), ' ', ALIGNED_WIDTH_LIMIT);
    out->at += count;
}
