#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZLIB,
    COMPRESSION_XZ,
    COMPRESSION_ZSTD,
};

#define COMPRESSION_MAGIC_SIZE 6

/* By magic number. A bare zlib stream has none. */
enum compression compression_of(const uint8_t *head, size_t size);
const char *compression_name(enum compression compression);

/* One interface over the three libraries. Streams may follow one another. */
struct decompressor;

struct decompress_buffers {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
};

enum decompress_status {
    DECOMPRESS_MORE,     /* in the middle of a stream */
    DECOMPRESS_BOUNDARY, /* a stream has ended, and all of it has been put out */
    DECOMPRESS_CORRUPT,
    DECOMPRESS_TOO_LARGE, /* it needs a window of over 128 MiB */
};

struct decompressor *decompressor_new(enum compression compression);
void decompressor_free(struct decompressor *decompressor);
/* Forgets a stream that was left in the middle. */
void decompressor_reset(struct decompressor *decompressor);
/* Moves both buffers past what it used. */
enum decompress_status decompress(struct decompressor *decompressor,
                                  struct decompress_buffers *buffers);
