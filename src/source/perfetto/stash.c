#include "source/perfetto/stash.h"

#include <string.h>

#define MOST_IN_MEMORY ((size_t)1 << 20)

static void file_tail(struct stash *stash)
{
    scratch_write(&stash->file, stash->filed, stash->tail.items, stash->tail.count);
    stash->filed += stash->tail.count;
    stash->tail.count = 0;
}

uint64_t stash_append(struct stash *stash, const void *bytes, size_t size)
{
    uint64_t offset = stash_size(stash);
    for (size_t done = 0, part; done < size; done += part) {
        if (stash->tail.count == MOST_IN_MEMORY)
            file_tail(stash);
        part = MIN(size - done, MOST_IN_MEMORY - stash->tail.count);
        ARRAY_RESERVE(stash->tail, stash->tail.count + part);
        memcpy(stash->tail.items + stash->tail.count, (const uint8_t *)bytes + done, part);
        stash->tail.count += part;
    }
    return offset;
}

void stash_read(struct stash *stash, uint64_t offset, void *buffer, size_t size)
{
    size_t filed = offset < stash->filed ? (size_t)MIN(size, stash->filed - offset) : 0;
    if (filed)
        scratch_read(&stash->file, offset, buffer, filed);
    if (stash->file.failed)
        memset(buffer, 0, size);
    else if (filed < size)
        memcpy((uint8_t *)buffer + filed, stash->tail.items + (offset + filed - stash->filed),
               size - filed);
}

void stash_free(struct stash *stash)
{
    scratch_close(&stash->file);
    free(stash->tail.items);
}
