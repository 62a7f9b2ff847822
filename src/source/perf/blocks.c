#include "source/perf/blocks.h"

#include <unistd.h>

#include "base/file.h"

size_t home_read(struct home home, uint64_t offset, void *buffer, size_t size)
{
    return home.input ? input_read_at(home.input, offset, buffer, size)
                      : read_all_at(home.fd, offset, buffer, size);
}

static bool place_in_spool(struct blocks *blocks, struct block *block, struct error *error)
{
    if (!blocks->has_spool && (blocks->spool_fd = temporary_file(error)) < 0)
        return false;
    blocks->has_spool = block->spooled = true;
    block->home.fd = blocks->spool_fd;
    if (blocks->spare_offsets.count) {
        block->offset = blocks->spare_offsets.items[--blocks->spare_offsets.count];
    } else {
        block->offset = blocks->spool_size;
        blocks->spool_size += BLOCK_SIZE;
    }
    return true;
}

struct block *block_in_memory(struct blocks *blocks)
{
    if (!blocks->spare_buffers.count) {
        blocks->buffer_count++;
        *ARRAY_PUSH(blocks->spare_buffers) = xmalloc(BLOCK_SIZE);
    }
    struct block *block = xmalloc(sizeof *block);
    *block = (struct block){blocks->spare_buffers.items[--blocks->spare_buffers.count], .users = 1};
    return block;
}

struct block *block_new(struct blocks *blocks, const struct home *home, uint64_t offset,
                        struct error *error)
{
    if (blocks_have_memory(blocks))
        return block_in_memory(blocks);
    struct block *block = xcalloc(1, sizeof *block);
    block->users = 1;
    if (home) {
        block->home = *home;
        block->offset = offset;
    } else if (!place_in_spool(blocks, block, error)) {
        free(block);
        return NULL;
    }
    return block;
}

bool block_save(struct block *block, const uint8_t *buffer, size_t begin, size_t end,
                struct error *error)
{
    if (!block->spooled || (lseek(block->home.fd, (off_t)(block->offset + begin), SEEK_SET) >= 0 &&
                            write_all(block->home.fd, buffer + begin, end - begin)))
        return true;
    return fail_errno(error,
                      "cannot keep records in a temporary file (TMPDIR names another place)");
}

void block_release(struct blocks *blocks, struct block *block)
{
    if (!block || --block->users)
        return;
    if (block->bytes)
        *ARRAY_PUSH(blocks->spare_buffers) = block->bytes;
    if (block->spooled)
        *ARRAY_PUSH(blocks->spare_offsets) = block->offset;
    free(block);
}

void blocks_free(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->spare_buffers.count; i++)
        free(blocks->spare_buffers.items[i]);
    free(blocks->spare_buffers.items);
    free(blocks->spare_offsets.items);
    if (blocks->has_spool)
        close(blocks->spool_fd);
}
