#pragma once

/* Writes protobuf's wire format. Each function takes where to write, and returns the end. */

#include "render/out.h"
#include "source/perfetto/fields.h"
#include "source/perfetto/values.h"

#define LONGEST_VARINT 10
/* A tag, with a number or a length. */
#define LONGEST_FIELD (2 + LONGEST_VARINT)
#define LONGEST_TEXT 1024
#define LONGEST_TEXT_FIELD (LONGEST_FIELD + LONGEST_TEXT)
#define PADDED_LENGTH_BYTES 4

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* For values whose length varies, which would defeat branch prediction. */
static inline uint8_t *put_uneven_varint(uint8_t *at, uint64_t value)
{
    if (unlikely(value >> 28))
        return put_varint(at, value);
    unsigned more = (unsigned)(31 - __builtin_clz((uint32_t)value | 1)) * 37 >> 8;
    uint64_t word = (value & 0x3fff) | (value >> 14) << 16;
    word = (word & 0x007f007f) | (word & 0x3f803f80) << 1 | 0x808080U >> (24 - 8 * more);
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(word >> 8 * i);
    return at + more + 1;
}

static inline uint8_t *put_number(uint8_t *at, unsigned field, int64_t value)
{
    return put_varint(put_varint(at, VARINT_TAG(field)), (uint64_t)value);
}

static inline uint8_t *put_bytes(uint8_t *at, unsigned field, const void *bytes, size_t size)
{
    at = put_varint(put_varint(at, BYTES_TAG(field)), size);
    memcpy(at, bytes, size);
    return at + size;
}

/* Cuts the text to LONGEST_TEXT bytes. */
static inline uint8_t *put_text(uint8_t *at, unsigned field, const char *text)
{
    return put_bytes(at, field, text, strnlen(text, LONGEST_TEXT));
}

/* A message of under 128 bytes. The first returns where its fields go, which the second takes. */
static inline uint8_t *begin_short(uint8_t *at, unsigned field)
{
    return put_varint(at, BYTES_TAG(field)) + 1;
}

static inline uint8_t *end_short(uint8_t *start, uint8_t *end)
{
    start[-1] = (uint8_t)(end - start);
    return end;
}

/* The same for a longer one. Its length is padded, as Perfetto's own writer does it. */
static inline uint8_t *begin_message(uint8_t *at, unsigned field)
{
    return put_varint(at, BYTES_TAG(field)) + PADDED_LENGTH_BYTES;
}

static inline uint8_t *end_message(uint8_t *start, uint8_t *end)
{
    size_t size = (size_t)(end - start);
    for (int i = -PADDED_LENGTH_BYTES; i < 0; i++, size >>= 7)
        start[i] = (uint8_t)((size & 0x7f) | (i < -1 ? 0x80 : 0));
    return end;
}

/* A trace's packets come from several writers, and loss on one says nothing of the others. */
enum packet_sequence {
    SEQUENCE_FACTS = 1,
    SEQUENCE_FTRACE,
    SEQUENCE_GAPS,
    SEQUENCE_TRACKS,
};

/* Makes room for a packet of up to `size` bytes, and returns where its fields go. */
static inline uint8_t *begin_packet(struct out *out, size_t size)
{
    return begin_message((uint8_t *)out_room(out, size + 4 * (size_t)LONGEST_FIELD), TRACE_PACKET);
}

static inline void end_packet(struct out *out, enum packet_sequence sequence, uint8_t *end)
{
    uint8_t *start = (uint8_t *)out->at + 1 + PADDED_LENGTH_BYTES;
    out->at = (char *)end_message(start, put_number(end, PACKET_SEQUENCE_ID, sequence));
}
