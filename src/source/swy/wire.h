#pragma once

/* The format's integers and strings, written to a growing buffer and read with a bound. */

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define VARINT_MOST_BYTES 10

/* Start it zeroed, and free `items`. */
struct wire {
    uint8_t *items;
    size_t count, capacity;
};

/* A read past `end` gives zero and sets `bad`. */
struct cursor {
    const uint8_t *at, *end;
    bool bad;
};

static inline uint64_t little_endian(uint64_t value)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return value;
}

static inline uint64_t load_le(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return little_endian(value);
}

static inline void store_le(uint8_t *at, uint64_t value, size_t size)
{
    value = little_endian(value);
    memcpy(at, &value, size);
}

static inline unsigned load_le16(const uint8_t *at)
{
    return at[0] | (unsigned)at[1] << 8;
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (0 - ((uint64_t)value >> 63));
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

static inline void put_bytes(struct wire *wire, const void *bytes, size_t size)
{
    ARRAY_RESERVE(*wire, wire->count + size + 1);
    if (size)
        memcpy(wire->items + wire->count, bytes, size);
    wire->count += size;
}

static inline void put_byte(struct wire *wire, unsigned value)
{
    *ARRAY_PUSH(*wire) = (uint8_t)value;
}

static inline void put_varint(struct wire *wire, uint64_t value)
{
    ARRAY_RESERVE(*wire, wire->count + VARINT_MOST_BYTES);
    uint8_t *at = wire->items + wire->count;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    wire->count = (size_t)(at - wire->items);
}

static inline void put_signed(struct wire *wire, int64_t value)
{
    put_varint(wire, zigzag(value));
}

static inline void put_block(struct wire *wire, const void *bytes, size_t size)
{
    put_varint(wire, size);
    put_bytes(wire, bytes, size);
}

/* With its NUL, so that a reader can point at it. NULL is an empty block. */
static inline void put_text(struct wire *wire, const char *text, size_t most)
{
    size_t length = text ? strnlen(text, most) : 0;
    put_varint(wire, text ? length + 1 : 0);
    if (text) {
        put_bytes(wire, text, length);
        put_byte(wire, 0);
    }
}

static inline bool has_more(const struct cursor *cursor)
{
    return cursor->at < cursor->end && !cursor->bad;
}

static inline uint64_t get_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->bad = true;
    return 0;
}

static inline int64_t get_signed(struct cursor *cursor)
{
    return unzigzag(get_varint(cursor));
}

static inline int64_t checked(struct cursor *cursor, int64_t value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        return value;
    cursor->bad = true;
    return least;
}

static inline int64_t get_between(struct cursor *cursor, int64_t least, int64_t most)
{
    return checked(cursor, get_signed(cursor), least, most);
}

static inline size_t get_count(struct cursor *cursor, size_t most)
{
    return (size_t)checked(cursor, (int64_t)get_varint(cursor), 0, (int64_t)most);
}

static inline struct cursor get_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->bad = true;
        size = 0;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, false};
}

static inline struct cursor get_block(struct cursor *cursor)
{
    return get_bytes(cursor, get_varint(cursor));
}

static inline const char *get_text(struct cursor *cursor, size_t most)
{
    struct cursor text = get_block(cursor);
    if (text.at == text.end)
        return NULL;
    if (text.end[-1] == 0 && (size_t)(text.end - text.at) <= most + 1)
        return (const char *)text.at;
    cursor->bad = true;
    return NULL;
}

/* Wraps, so that a hostile difference cannot overflow. */
static inline int64_t wrapping_add(int64_t base, int64_t difference)
{
    return (int64_t)((uint64_t)base + (uint64_t)difference);
}
