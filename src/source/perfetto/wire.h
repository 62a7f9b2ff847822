#pragma once

/*
 * Protobuf's wire format. Reads run up to WIRE_SLACK bytes past a message's end before they are
 * checked, so that many must be readable there.
 */

#include <stdbool.h>

#include "base/bytes.h"
#include "base/memory.h"

#define WIRE_SLACK 32
#define WIRE_INLINE static inline __attribute__((always_inline))

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

#define VARINT_TAG(number) ((number) << 3 | WIRE_VARINT)
#define BYTES_TAG(number) ((number) << 3 | WIRE_BYTES)

/* The unread part of a message. */
struct wire {
    const uint8_t *at, *end;
};

struct field {
    uint64_t tag;
    uint64_t value;    /* of a varint; the size of anything else */
    struct wire bytes; /* empty for a varint */
};

static inline size_t wire_size(struct wire wire)
{
    return (size_t)(wire.end - wire.at);
}

WIRE_INLINE uint64_t wire_word(const uint8_t *at)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return __builtin_bswap64(load_u64(at));
#else
    return load_u64(at);
#endif
}

/* Joins the low seven bits of each byte. */
WIRE_INLINE uint64_t wire_squeeze(uint64_t word)
{
    word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
    return (word & 0x0fffffffU) | (word >> 32) << 28;
}

/* For values whose length varies, which would defeat branch prediction. It stops at ten bytes. */
WIRE_INLINE uint64_t wire_long_varint(const uint8_t **at)
{
    const uint8_t *start = *at;
    uint64_t word = wire_word(start);
    uint64_t ends = ~word & 0x8080808080808080U;
    if (likely(ends)) {
        *at += (unsigned)__builtin_ctzll(ends) / 8 + 1;
        return wire_squeeze(word & (ends ^ (ends - 1)));
    }
    uint64_t value = wire_squeeze(word) | (uint64_t)(start[8] & 0x7f) << 56;
    *at += start[8] & 0x80 ? 10 : 9;
    return start[8] & 0x80 ? value | (uint64_t)start[9] << 63 : value;
}

/* The same with less work, for values that mostly fit in four bytes: ids and steps of time. */
WIRE_INLINE uint64_t wire_medium_varint(const uint8_t **at)
{
    uint32_t word = (uint32_t)wire_word(*at), ends = ~word & 0x80808080U;
    if (unlikely(!ends))
        return wire_long_varint(at);
    *at += (unsigned)__builtin_ctz(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007fU) | (word & 0x7f007f00U) >> 1;
    return (word & 0xffff) | (word >> 16) << 14;
}

/* For values that mostly fit in two bytes, and seldom the same number of them. */
WIRE_INLINE uint64_t wire_short_varint(const uint8_t **at)
{
    unsigned low = (*at)[0], high = (*at)[1], more = low >> 7;
    if (unlikely(low & high & 0x80))
        return wire_medium_varint(at);
    *at += 1 + more;
    return (low & 0x7f) | (high << 7 & -more);
}

/* For values that mostly fit in one byte. */
WIRE_INLINE uint64_t wire_varint(const uint8_t **at)
{
    return likely(**at < 0x80) ? *(*at)++ : wire_long_varint(at);
}

/* False at the end, or at a malformed field: then the message is left unfinished. */
WIRE_INLINE bool wire_next(struct wire *wire, struct field *field)
{
    if (wire->at == wire->end)
        return false;
    const uint8_t *at = wire->at;
    /* A short message with a one-byte tag is by far the commonest field. */
    if (likely((load_u16(at) & load_u16("\x87\x80")) == load_u16("\x02") && *at >= BYTES_TAG(1) &&
               at[1] + 2 <= wire->end - at)) {
        *field = (struct field){*at, at[1], {at + 2, at + 2 + at[1]}};
        wire->at = field->bytes.end;
        return true;
    }
    field->tag = wire_varint(&at);
    unsigned type = field->tag & 7;
    if (type == WIRE_VARINT || type == WIRE_BYTES)
        field->value = wire_varint(&at);
    else if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        field->value = type == WIRE_FIXED64 ? 8 : 4;
    else
        return false;
    uint64_t size = type == WIRE_VARINT ? 0 : field->value;
    if (unlikely(field->tag < VARINT_TAG(1) || at > wire->end || size > (size_t)(wire->end - at)))
        return false;
    field->bytes = (struct wire){at, at + size};
    wire->at = field->bytes.end;
    return true;
}

static inline bool wire_finished(struct wire wire)
{
    return wire.at == wire.end;
}

/* The first such field; for messages that are read seldom. */
static inline bool wire_find(struct wire message, uint64_t tag, struct field *field)
{
    while (wire_next(&message, field))
        if (field->tag == tag)
            return true;
    return false;
}

static inline uint64_t wire_number(struct wire message, unsigned number, uint64_t when_absent)
{
    struct field field;
    return wire_find(message, VARINT_TAG(number), &field) ? field.value : when_absent;
}

/* `at` is NULL when it is absent. */
static inline struct wire wire_bytes(struct wire message, unsigned number)
{
    struct field field;
    return wire_find(message, BYTES_TAG(number), &field) ? field.bytes : (struct wire){0};
}
