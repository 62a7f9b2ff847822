#pragma once

/* A recording is a row of chunks, each readable alone. docs/swy-format.md has the layout. */

#include "base/units.h"
#include "source/swy/wire.h"

#define SWY_MAGIC "\x89SWY"
#define SWY_MAGIC_SIZE 4
#define SWY_MAJOR 1
#define SWY_MINOR 0
#define SWY_HEADER_SIZE 48
/* The last chunk holds only the offset of the index, not packed. */
#define SWY_END_SIZE 8
/* Of a chunk's payload, packed or not. */
#define SWY_PAYLOAD_LIMIT ((size_t)16 << 20)
/* Decoders check their bounds once a batch, so this many readable bytes follow a payload. */
#define SWY_PAYLOAD_SLACK 4096

enum swy_chunk_kind {
    SWY_FACTS = 1,
    SWY_EVENTS = 2,
    SWY_KEYFRAME = 3,
    SWY_KEYFRAME_MORE = 4, /* the rest of a keyframe that does not fit one chunk */
    SWY_INDEX = 5,
    SWY_END = 6,
};

struct swy_span {
    int64_t first_ns; /* of the first event; these are TIME_UNKNOWN if there is none */
    int64_t last_ns;  /* the latest of any */
    int64_t reach_ns; /* how far back a reader must start to get what ends here right */
};

#define SWY_NO_SPAN ((struct swy_span){TIME_UNKNOWN, TIME_UNKNOWN, TIME_UNKNOWN})

static inline int64_t earlier_known(int64_t a_ns, int64_t b_ns)
{
    return (int64_t)MIN((uint64_t)a_ns, (uint64_t)b_ns);
}

struct swy_chunk {
    uint8_t kind;      /* enum swy_chunk_kind */
    uint32_t sequence; /* how many SWY_EVENTS chunks precede it in the file */
    uint32_t packed_size, size;
    struct swy_span span;
    const uint8_t *packed;
};

/* Where finished chunks go. The chunk lasts only for the call. */
struct swy_sink {
    void *self;
    void (*put)(void *self, const struct swy_chunk *chunk);
};

void swy_header_store(const struct swy_chunk *chunk, uint8_t header[SWY_HEADER_SIZE]);
/* False if it is not a sound header. Leaves `packed` NULL. */
bool swy_header_load(const uint8_t header[SWY_HEADER_SIZE], struct swy_chunk *chunk);

/* Start it zeroed. */
struct swy_packer {
    struct ZSTD_CCtx_s *context;
    struct wire packed;
};

/* Fills in the chunk's payload, which lasts until the next call. Each part is coded apart. */
void swy_pack(struct swy_packer *packer, const struct wire *parts, size_t part_count,
              struct swy_chunk *chunk);
void swy_packer_free(struct swy_packer *packer);

/* Start it zeroed. */
struct swy_unpacker {
    struct ZSTD_DCtx_s *context;
    struct wire payload;
};

/* The payload, until the next call; `bad` if it is damaged. */
struct cursor swy_unpack(struct swy_unpacker *unpacker, const struct swy_chunk *chunk);
void swy_unpacker_free(struct swy_unpacker *unpacker);
