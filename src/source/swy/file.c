#include "source/swy/file.h"

#include <errno.h>

#include "base/file.h"
#include "source/swy/index.h"
#include "source/swy/stored_facts.h"

/* Keyframes take about one part in this many. */
#define BYTES_PER_KEYFRAME_BYTE 32
#define LEAST_KEYFRAME_SIZE 1024

struct swy_file {
    int fd, write_errno;
    const struct trace_facts *facts;
    struct wire written_facts, payload;
    struct swy_packer packer;
    struct swy_index index;
    uint32_t sequence;
    uint64_t size, keyframe_offset, keyframe_size;
};

static void write_bytes(struct swy_file *file, const void *bytes, size_t size)
{
    if (!file->write_errno && !write_all(file->fd, bytes, size))
        file->write_errno = errno;
    if (!file->write_errno)
        file->size += size;
}

static void write_chunk(struct swy_file *file, struct swy_chunk chunk)
{
    swy_index_add(&file->index, &chunk, file->size);
    chunk.sequence = file->sequence;
    file->sequence += chunk.kind == SWY_EVENTS;
    uint8_t header[SWY_HEADER_SIZE];
    swy_header_store(&chunk, header);
    write_bytes(file, header, sizeof header);
    write_bytes(file, chunk.packed, chunk.packed_size);
}

static void write_payload(struct swy_file *file, enum swy_chunk_kind kind)
{
    struct swy_chunk chunk = {.kind = (uint8_t)kind, .span = SWY_NO_SPAN};
    swy_pack(&file->packer, &file->payload, 1, &chunk);
    write_chunk(file, chunk);
}

static void write_facts(struct swy_file *file, bool even_if_unchanged)
{
    struct wire *facts = &file->payload, *written = &file->written_facts;
    facts->count = 0;
    swy_put_facts(facts, file->facts);
    if (!even_if_unchanged && facts->count == written->count &&
        memcmp(facts->items, written->items, facts->count) == 0)
        return;
    write_payload(file, SWY_FACTS);
    written->count = 0;
    put_bytes(written, facts->items, facts->count);
}

struct swy_file *swy_file_new(int fd, const struct trace_facts *facts)
{
    struct swy_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    file->facts = facts;
    write_facts(file, true);
    return file;
}

void swy_file_free(struct swy_file *file)
{
    if (!file)
        return;
    free(file->written_facts.items);
    free(file->payload.items);
    free(file->index.segments.items);
    swy_packer_free(&file->packer);
    free(file);
}

static void put_chunk(void *self, const struct swy_chunk *chunk)
{
    struct swy_file *file = self;
    if (chunk->kind == SWY_KEYFRAME)
        file->keyframe_offset = file->size;
    /* The copy beside each keyframe stands in for a first one that is damaged or cut off. */
    write_facts(file, chunk->kind == SWY_KEYFRAME);
    write_chunk(file, *chunk);
    if (chunk->kind != SWY_EVENTS)
        file->keyframe_size = file->size - file->keyframe_offset;
}

struct swy_sink swy_file_sink(struct swy_file *file)
{
    return (struct swy_sink){file, put_chunk};
}

bool swy_file_check(const struct swy_file *file, struct error *error)
{
    errno = file->write_errno;
    return !file->write_errno || fail_errno(error, "cannot write the recording");
}

bool swy_file_finish(struct swy_file *file, struct error *error)
{
    write_facts(file, true);
    uint8_t index_offset[SWY_END_SIZE];
    store_le(index_offset, file->size, sizeof index_offset);
    file->payload.count = 0;
    swy_index_put(&file->index, &file->payload);
    write_payload(file, SWY_INDEX);
    write_chunk(file, (struct swy_chunk){.kind = SWY_END,
                                         .span = SWY_NO_SPAN,
                                         .packed = index_offset,
                                         .packed_size = sizeof index_offset,
                                         .size = sizeof index_offset});
    return swy_file_check(file, error);
}

uint64_t swy_file_size(const struct swy_file *file)
{
    return file->size;
}

bool swy_file_wants_keyframe(const struct swy_file *file)
{
    return file->size - file->keyframe_offset >=
           MAX(file->keyframe_size, LEAST_KEYFRAME_SIZE) * BYTES_PER_KEYFRAME_BYTE;
}
