#pragma once

/* Builds protobuf messages by hand, with none of the product's code. */

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* Encoded fields. They live until free_messages(). */
struct pb {
    uint8_t *bytes;
    size_t size;
};

static ARRAY(void *) allocations;

static inline void free_messages(void)
{
    while (allocations.count)
        free(allocations.items[--allocations.count]);
}

static inline struct pb with_room(size_t room)
{
    return (struct pb){*ARRAY_PUSH(allocations) = xmalloc(room + 1), 0};
}

static inline void put_varint(struct pb *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        to->bytes[to->size++] = (uint8_t)(value | 0x80);
    to->bytes[to->size++] = (uint8_t)value;
}

static inline void put(struct pb *to, struct pb part)
{
    if (part.size)
        memcpy(to->bytes + to->size, part.bytes, part.size);
    to->size += part.size;
}

static inline struct pb join(const struct pb *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    struct pb whole = with_room(size);
    for (size_t i = 0; i < count; i++)
        put(&whole, parts[i]);
    return whole;
}

static inline struct pb number(uint64_t field, int64_t value)
{
    struct pb encoded = with_room(20);
    put_varint(&encoded, field << 3);
    put_varint(&encoded, (uint64_t)value);
    return encoded;
}

static inline struct pb nest(uint64_t field, struct pb inner)
{
    struct pb encoded = with_room(inner.size + 20);
    put_varint(&encoded, field << 3 | 2);
    put_varint(&encoded, inner.size);
    put(&encoded, inner);
    return encoded;
}

static inline struct pb text(uint64_t field, const char *value)
{
    return nest(field, (struct pb){(uint8_t *)value, strlen(value)});
}

static inline struct pb column(uint64_t field, const int64_t *values, size_t count)
{
    struct pb packed = with_room(10 * count);
    for (size_t i = 0; i < count; i++)
        put_varint(&packed, (uint64_t)values[i]);
    return nest(field, packed);
}

#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define JOIN(...) join(LIST(struct pb, __VA_ARGS__))
#define MESSAGE(field, ...) nest(field, JOIN(__VA_ARGS__))
#define COLUMN(field, ...) column(field, LIST(int64_t, __VA_ARGS__))
