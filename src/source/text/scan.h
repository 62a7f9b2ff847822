#pragma once

/*
 * Reading text where it lies in the input's buffer. Each `take` moves `*at` only if it succeeds.
 * None passes a line's end or a NUL, but they load beyond: INPUT_SLACK makes that safe.
 */

#include <stdbool.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/bytes.h"
#include "base/memory.h"
#include "trace/task.h"

#define SCAN_INLINE static inline __attribute__((always_inline))
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))
#define WINDOW_SIZE 16
#define LONGEST_COMM 15

struct span {
    const char *start, *end;
};

SCAN_INLINE size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

SCAN_INLINE const char *span_find(struct span span, const char *text)
{
    return memmem(span.start, span_size(span), text, strlen(text));
}

SCAN_INLINE bool span_is(struct span span, const char *text)
{
    return span_size(span) == strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

SCAN_INLINE bool span_ends_with(struct span span, const char *text)
{
    size_t size = strlen(text);
    return span_size(span) >= size && memcmp(span.end - size, text, size) == 0;
}

/* The first byte is the lowest. */
SCAN_INLINE uint64_t load_word(const char *at)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return __builtin_bswap64(load_u64(at));
#else
    return load_u64(at);
#endif
}

/* Bit n is set if at[n] is `byte`, for the next WINDOW_SIZE bytes. */
SCAN_INLINE unsigned window_of(const char *at, char byte)
{
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((const void *)at);
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)));
#else
    unsigned mask = 0;
    for (unsigned half = 0; half < WINDOW_SIZE; half += 8) {
        uint64_t word = load_word(at + half) ^ EACH_BYTE(byte);
        uint64_t zeros = ~(((word & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | word) & EACH_BYTE(0x80);
        mask |= (unsigned)((zeros * UINT64_C(0x0002040810204081)) >> 56) << half;
    }
    return mask;
#endif
}

SCAN_INLINE unsigned first_bit(unsigned mask)
{
    return (unsigned)__builtin_ctz(mask);
}

SCAN_INLINE unsigned last_bit(unsigned mask)
{
    return 31 - (unsigned)__builtin_clz(mask);
}

SCAN_INLINE bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

SCAN_INLINE bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

SCAN_INLINE const char *skip_blanks(const char *at)
{
    for (;;) {
        at += first_bit(~window_of(at, ' '));
        if (likely(!is_blank(*at)))
            return at;
        at++;
    }
}

SCAN_INLINE const char *skip_blanks_back(const char *start, const char *at)
{
    if (likely(at - start >= WINDOW_SIZE))
        at -= __builtin_clz(~(window_of(at - WINDOW_SIZE, ' ') << WINDOW_SIZE));
    while (at > start && is_blank(at[-1]))
        at--;
    return at;
}

/* The next blank, line end or other control character. */
SCAN_INLINE const char *word_end(const char *at)
{
    for (;; at += 8) {
        uint64_t word = load_word(at);
        uint64_t low = (word - EACH_BYTE(' ' + 1)) & ~word & EACH_BYTE(0x80);
        if (low)
            return at + __builtin_ctzll(low) / 8;
    }
}

SCAN_INLINE bool take(const char **at, const char *text)
{
    if (memcmp(*at, text, strlen(text)) != 0)
        return false;
    *at += strlen(text);
    return true;
}

/* The top bit of each byte that is no digit. */
SCAN_INLINE uint64_t non_digits(uint64_t word)
{
    word ^= EACH_BYTE('0');
    return (((word & EACH_BYTE(0x7f)) + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
}

/* Reads up to eight digits without a branch, and returns how many there were. */
SCAN_INLINE unsigned leading_digits(const char *at, uint64_t *value)
{
    uint64_t word = load_word(at) ^ EACH_BYTE('0');
    uint64_t others = non_digits(load_word(at));
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    word <<= (64 - 8 * count) & 63;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *value = (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

SCAN_INLINE bool take_count(const char **at, uint64_t most, uint64_t *value)
{
    unsigned count = leading_digits(*at, value);
    const char *end = *at + count;
    if (unlikely(count == 8))
        for (; is_digit(*end); end++) {
            if (*value >= UINT64_MAX / 10)
                return false;
            *value = *value * 10 + (uint64_t)(*end - '0');
        }
    if (unlikely(!count || *value > most))
        return false;
    *at = end;
    return true;
}

/* Most CPUs and priorities have three digits. Guessing so lets what follows be read meanwhile. */
SCAN_INLINE bool take_three_digits(const char **at, uint64_t *value)
{
    uint64_t word = load_word(*at);
    if (unlikely((uint32_t)non_digits(word) != 0x80000000))
        return false;
    *value = (word & 0xf) * 100 + (word >> 8 & 0xf) * 10 + (word >> 16 & 0xf);
    *at += 3;
    return true;
}

SCAN_INLINE bool take_id(const char **at, int32_t *id)
{
    uint64_t value;
    bool taken = take_count(at, INT32_MAX, &value);
    *id = (int32_t)value;
    return taken;
}

SCAN_INLINE bool take_cpu(const char **at, int16_t *cpu)
{
    uint64_t value;
    bool taken = take_three_digits(at, &value) || take_count(at, CPU_LIMIT - 1, &value);
    *cpu = (int16_t)value;
    return taken;
}

static inline bool take_hex(const char **at, uint64_t *value)
{
    const char *start = *at, *end;
    take(&start, "0x");
    *value = 0;
    for (end = start; end - start < 16; end++) {
        int letter = *end | 0x20;
        if (!is_digit(*end) && (letter < 'a' || letter > 'f'))
            break;
        *value = *value << 4 | (uint64_t)(is_digit(*end) ? *end - '0' : letter - 'a' + 10);
    }
    if (end == start)
        return false;
    *at = end;
    return true;
}

/* comm_from() without its calls. `size` is at most LONGEST_COMM. */
SCAN_INLINE void copy_comm(struct comm *comm, const char *text, size_t size)
{
    static const char keep[2 * WINDOW_SIZE] = "\xff\xff\xff\xff\xff\xff\xff\xff"
                                              "\xff\xff\xff\xff\xff\xff\xff\xff";
    const char *mask = keep + WINDOW_SIZE - size;
    uint64_t words[] = {load_u64(text) & load_u64(mask), load_u64(text + 8) & load_u64(mask + 8)};
    memcpy(comm->text, words, sizeof words);
}
