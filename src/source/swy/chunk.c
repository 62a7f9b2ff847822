#include "source/swy/chunk.h"

#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#define CHECKSUM_AT (SWY_HEADER_SIZE - 4)
/* A smaller part would not earn back a block's header and code table. */
#define OWN_BLOCK_FROM 128

void swy_header_store(const struct swy_chunk *chunk, uint8_t header[SWY_HEADER_SIZE])
{
    store_le(header, load_le((const uint8_t *)SWY_MAGIC, SWY_MAGIC_SIZE), SWY_MAGIC_SIZE);
    header[4] = SWY_MAJOR;
    header[5] = SWY_MINOR;
    store_le(header + 6, chunk->kind, 2);
    store_le(header + 8, chunk->sequence, 4);
    store_le(header + 12, chunk->packed_size, 4);
    store_le(header + 16, (uint64_t)chunk->span.first_ns, 8);
    store_le(header + 24, (uint64_t)chunk->span.last_ns, 8);
    store_le(header + 32, (uint64_t)chunk->span.reach_ns, 8);
    store_le(header + 40, chunk->size, 4);
    store_le(header + CHECKSUM_AT, crc32(0, header, CHECKSUM_AT), 4);
}

static bool is_time(int64_t time_ns)
{
    return time_ns >= TIME_UNKNOWN && time_ns <= TIME_MAX;
}

bool swy_header_load(const uint8_t header[SWY_HEADER_SIZE], struct swy_chunk *chunk)
{
    if (memcmp(header, SWY_MAGIC, SWY_MAGIC_SIZE) != 0 || header[4] != SWY_MAJOR ||
        load_le(header + CHECKSUM_AT, 4) != crc32(0, header, CHECKSUM_AT))
        return false;
    *chunk = (struct swy_chunk){
        .kind = header[6],
        .sequence = (uint32_t)load_le(header + 8, 4),
        .packed_size = (uint32_t)load_le(header + 12, 4),
        .span.first_ns = (int64_t)load_le(header + 16, 8),
        .span.last_ns = (int64_t)load_le(header + 24, 8),
        .span.reach_ns = (int64_t)load_le(header + 32, 8),
        .size = (uint32_t)load_le(header + 40, 4),
    };
    return chunk->packed_size <= SWY_PAYLOAD_LIMIT && chunk->size <= SWY_PAYLOAD_LIMIT &&
           is_time(chunk->span.first_ns) && is_time(chunk->span.last_ns) &&
           is_time(chunk->span.reach_ns);
}

/* With room for the worst case, zstd fails only for want of memory. */
static void need(bool enough_memory)
{
    if (enough_memory)
        return;
    fputs("schedwhy: out of memory for zstd\n", stderr);
    exit(EXIT_FAILURE);
}

static ZSTD_CCtx *new_context(void)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    need(context);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    /* In columns of few distinct bytes, short matches are chance: they cost space and time. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 10);
    return context;
}

void swy_pack(struct swy_packer *packer, const struct wire *parts, size_t part_count,
              struct swy_chunk *chunk)
{
    if (!packer->context)
        packer->context = new_context();
    size_t size = 0, room = 0;
    for (size_t i = 0; i < part_count; i++) {
        size += parts[i].count;
        room += ZSTD_compressBound(parts[i].count);
    }
    ARRAY_RESERVE(packer->packed, room);
    ZSTD_CCtx_setPledgedSrcSize(packer->context, size);
    ZSTD_outBuffer out = {packer->packed.items, packer->packed.capacity, 0};
    for (size_t i = 0; i < part_count; i++) {
        ZSTD_inBuffer in = {parts[i].items, parts[i].count, 0};
        ZSTD_EndDirective then = i + 1 == part_count         ? ZSTD_e_end
                                 : in.size >= OWN_BLOCK_FROM ? ZSTD_e_flush
                                                             : ZSTD_e_continue;
        need(!ZSTD_isError(ZSTD_compressStream2(packer->context, &out, &in, then)));
    }
    chunk->size = (uint32_t)size;
    chunk->packed_size = (uint32_t)out.pos;
    chunk->packed = packer->packed.items;
}

void swy_packer_free(struct swy_packer *packer)
{
    ZSTD_freeCCtx(packer->context);
    free(packer->packed.items);
}

struct cursor swy_unpack(struct swy_unpacker *unpacker, const struct swy_chunk *chunk)
{
    if (!unpacker->context)
        need((unpacker->context = ZSTD_createDCtx()));
    ARRAY_RESERVE(unpacker->payload, (size_t)chunk->size + SWY_PAYLOAD_SLACK);
    uint8_t *payload = unpacker->payload.items;
    size_t size = ZSTD_decompressDCtx(unpacker->context, payload, chunk->size, chunk->packed,
                                      chunk->packed_size);
    if (size != chunk->size)
        return (struct cursor){payload, payload, true};
    memset(payload + size, 0, SWY_PAYLOAD_SLACK);
    return (struct cursor){payload, payload + size, false};
}

void swy_unpacker_free(struct swy_unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->context);
    free(unpacker->payload.items);
}
