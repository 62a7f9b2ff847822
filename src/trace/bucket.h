#pragma once

/*
 * Histogram buckets. The engine and the BPF probe both compile this, so it includes nothing.
 *
 * Delays are scaled to 1/1024 us, and each doubling is cut in 32, so a bucket's middle is within
 * 1.6% of its ends. The last cut is moved from 62/64 to 61/64: 1000 is 512 * (1 + 61/64), so powers
 * of two in milliseconds fall on an edge just as those in microseconds do.
 */

#define BUCKETS_PER_DOUBLING 32
#define BUCKET_EXACT_BELOW 64
/* The last bucket is open-ended, from about 19 hours. */
#define BUCKET_LAST_BIT 45
#define BUCKET_COUNT (BUCKET_EXACT_BELOW + (BUCKET_LAST_BIT - 5) * BUCKETS_PER_DOUBLING)

static inline __attribute__((always_inline)) unsigned highest_bit(unsigned long long value)
{
#ifdef __bpf__
    /* BPF has no instruction for it. Without branches, the verifier has one path to check. */
    unsigned bit = 0;
#pragma unroll
    for (unsigned step = 32; step; step /= 2) {
        unsigned long long negated = 0 - (value >> step);
        /* Or the compiler sees a comparison here, and branches after all. */
        __asm__("" : "+r"(negated));
        unsigned long long shift = (negated >> 63) * step;
        value >>= shift;
        bit += shift;
    }
    return bit;
#else
    return 63 - (unsigned)__builtin_clzll(value);
#endif
}

static inline __attribute__((always_inline)) unsigned bucket_of(unsigned long long delay_ns)
{
    if (delay_ns >= (125ULL << (BUCKET_LAST_BIT + 1)) / 128)
        return BUCKET_COUNT - 1;
    unsigned long long scaled = delay_ns * 128 / 125;
    if (scaled < BUCKET_EXACT_BELOW)
        return (unsigned)scaled;
    unsigned doubling = highest_bit(scaled) - 6;
    unsigned sixty_fourths = (unsigned)(scaled >> doubling) & 63;
    return BUCKET_EXACT_BELOW + doubling * BUCKETS_PER_DOUBLING + sixty_fourths / 2 +
           (sixty_fourths == 61);
}

/* The shortest delay in the bucket. BUCKET_COUNT gives the nominal end of the last. */
static inline __attribute__((always_inline)) unsigned long long bucket_low_ns(unsigned bucket)
{
    unsigned long long scaled = bucket;
    if (bucket >= BUCKET_EXACT_BELOW) {
        unsigned step = (bucket - BUCKET_EXACT_BELOW) % BUCKETS_PER_DOUBLING;
        scaled = (64ULL + (step == 31 ? 61 : step * 2))
                 << ((bucket - BUCKET_EXACT_BELOW) / BUCKETS_PER_DOUBLING);
    }
    return (scaled * 125 + 127) / 128;
}
