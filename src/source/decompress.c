#include "source/decompress.h"

#include <limits.h>
#include <lzma.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"

#define XZ_MEMORY_LIMIT (UINT64_C(129) << 20)
#define FREE_EXPANSION (UINT64_C(64) << 20)
#define EXPANSION_LIMIT 1000

struct decompressor {
    enum compression compression;
    bool at_boundary;
    uint64_t used, produced;
    z_stream zlib;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
};

enum compression compression_of(const uint8_t *head, size_t size)
{
    if (size < COMPRESSION_MAGIC_SIZE)
        return COMPRESSION_NONE;
    if (memcmp(head, "\x1f\x8b\x08", 3) == 0)
        return COMPRESSION_GZIP;
    if (memcmp(head,
               "\xfd"
               "7zXZ",
               6) == 0)
        return COMPRESSION_XZ;
    /* pzstd starts with a skippable frame. */
    if (memcmp(head, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(head, "\x50\x2a\x4d\x18", 4) == 0)
        return COMPRESSION_ZSTD;
    return COMPRESSION_NONE;
}

const char *compression_name(enum compression compression)
{
    static const char *const names[] = {"plain", "gzip", "zlib", "xz", "zstd"};
    return names[compression];
}

const char *decompress_fault(enum decompress_status status)
{
    static const char *const faults[] = {
        [DECOMPRESS_CORRUPT] = "is corrupt",
        [DECOMPRESS_TOO_LARGE] = "needs a window over the limit of 128 MiB",
        [DECOMPRESS_TOO_DENSE] = "expands past the limit of 1000 times its size",
    };
    return faults[status];
}

bool expands_too_far(uint64_t packed_size, uint64_t size)
{
    return size > FREE_EXPANSION && (size - FREE_EXPANSION) / EXPANSION_LIMIT > packed_size;
}

struct decompressor *decompressor_new(enum compression compression)
{
    struct decompressor *decompressor = xcalloc(1, sizeof *decompressor);
    decompressor->compression = compression;
    decompressor->at_boundary = true;
    /* A library that could not start fails its first step. */
    if (compression == COMPRESSION_ZSTD)
        decompressor->zstd = ZSTD_createDCtx();
    else if (compression != COMPRESSION_XZ)
        inflateInit2(&decompressor->zlib, MAX_WBITS + (compression == COMPRESSION_GZIP ? 16 : 0));
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    inflateEnd(&decompressor->zlib);
    lzma_end(&decompressor->xz);
    ZSTD_freeDCtx(decompressor->zstd);
    free(decompressor);
}

void decompressor_reset(struct decompressor *decompressor)
{
    decompressor->at_boundary = true;
}

static void advance(struct decompress_buffers *buffers, size_t used, size_t produced)
{
    buffers->in += used;
    buffers->in_size -= used;
    buffers->out += produced;
    buffers->out_size -= produced;
}

static enum decompress_status step_zlib(z_stream *zlib, bool restart,
                                        struct decompress_buffers *buffers)
{
    if (restart)
        inflateReset(zlib);
    zlib->next_in = buffers->in;
    zlib->avail_in = (uInt)MIN(buffers->in_size, UINT_MAX);
    zlib->next_out = buffers->out;
    zlib->avail_out = (uInt)MIN(buffers->out_size, UINT_MAX);
    int result = inflate(zlib, Z_NO_FLUSH);
    advance(buffers, (size_t)(zlib->next_in - buffers->in),
            (size_t)(zlib->next_out - buffers->out));
    if (result == Z_STREAM_END)
        return DECOMPRESS_BOUNDARY;
    return result == Z_OK || result == Z_BUF_ERROR ? DECOMPRESS_MORE : DECOMPRESS_CORRUPT;
}

static enum decompress_status step_xz(lzma_stream *xz, bool restart,
                                      struct decompress_buffers *buffers)
{
    if (restart && lzma_stream_decoder(xz, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return DECOMPRESS_CORRUPT;
    xz->next_in = buffers->in;
    xz->avail_in = buffers->in_size;
    xz->next_out = buffers->out;
    xz->avail_out = buffers->out_size;
    lzma_ret result = lzma_code(xz, LZMA_RUN);
    advance(buffers, buffers->in_size - xz->avail_in, buffers->out_size - xz->avail_out);
    if (result == LZMA_STREAM_END)
        return DECOMPRESS_BOUNDARY;
    if (result == LZMA_MEMLIMIT_ERROR)
        return DECOMPRESS_TOO_LARGE;
    return result == LZMA_OK || result == LZMA_BUF_ERROR ? DECOMPRESS_MORE : DECOMPRESS_CORRUPT;
}

static enum decompress_status step_zstd(ZSTD_DCtx *zstd, bool restart,
                                        struct decompress_buffers *buffers)
{
    if (!zstd)
        return DECOMPRESS_CORRUPT;
    if (restart)
        ZSTD_DCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_inBuffer in = {buffers->in, buffers->in_size, 0};
    ZSTD_outBuffer out = {buffers->out, buffers->out_size, 0};
    size_t result = ZSTD_decompressStream(zstd, &out, &in);
    advance(buffers, in.pos, out.pos);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return DECOMPRESS_TOO_LARGE;
    if (ZSTD_isError(result))
        return DECOMPRESS_CORRUPT;
    return result ? DECOMPRESS_MORE : DECOMPRESS_BOUNDARY;
}

enum decompress_status decompress(struct decompressor *decompressor,
                                  struct decompress_buffers *buffers)
{
    bool restart = decompressor->at_boundary;
    if (restart && !buffers->in_size)
        return DECOMPRESS_BOUNDARY;
    const struct decompress_buffers before = *buffers;
    enum decompress_status status;
    if (decompressor->compression == COMPRESSION_ZSTD)
        status = step_zstd(decompressor->zstd, restart, buffers);
    else if (decompressor->compression == COMPRESSION_XZ)
        status = step_xz(&decompressor->xz, restart, buffers);
    else
        status = step_zlib(&decompressor->zlib, restart, buffers);
    decompressor->at_boundary = status == DECOMPRESS_BOUNDARY;
    decompressor->used += before.in_size - buffers->in_size;
    decompressor->produced += before.out_size - buffers->out_size;
    return expands_too_far(decompressor->used, decompressor->produced) ? DECOMPRESS_TOO_DENSE
                                                                       : status;
}
