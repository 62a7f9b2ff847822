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
    DECOMPRESS_TOO_LARGE, /* its window */
    DECOMPRESS_TOO_DENSE, /* all the streams so far, by expands_too_far() */
};

/* Such as "is corrupt"; NULL for the first two. */
const char *decompress_fault(enum decompress_status status);
/* No trace packs this well, and a small file must not fill a disk or take hours. */
bool expands_too_far(uint64_t packed_size, uint64_t size);

struct decompressor *decompressor_new(enum compression compression);
void decompressor_free(struct decompressor *decompressor);
/* Forgets a stream that was left in the middle. */
void decompressor_reset(struct decompressor *decompressor);
/* Moves both buffers past what it used. */
enum decompress_status decompress(struct decompressor *decompressor,
                                  struct decompress_buffers *buffers);
