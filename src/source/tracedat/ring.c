#include "source/tracedat/ring.h"

#include <inttypes.h>

#define PAGE_SIZE_LIMIT ((size_t)16 << 20)
/* Shared among the rings whose pages are not compressed. */
#define READ_MEMORY ((size_t)4 << 20)
#define READ_MOST ((size_t)64 << 10)
/* Each ring holds one expanded chunk. Together they may take this, plus a multiple of the file. */
#define MEMORY_ALLOWANCE ((uint64_t)48 << 20)
#define MEMORY_PER_FILE_BYTE 64

/* In a page's `commit` field. */
#define COMMIT_LENGTH_MASK ((UINT32_C(1) << 27) - 1)
#define COMMIT_AFTER_GAP (UINT32_C(1) << 31)
#define COMMIT_HAS_LOST_COUNT (UINT32_C(1) << 30)

#define DELTA_BITS 27
#define STAMP_MASK ((UINT64_C(1) << 59) - 1)

enum {
    TYPE_LONG = 0,
    TYPE_PADDING = 29,
    TYPE_TIME_EXTEND = 30,
    TYPE_TIME_STAMP = 31
};

static const char cut_short[] = "are cut short", damaged[] = "are damaged";

static const struct trace_buffer *buffer_of(const struct ring *ring)
{
    return &ring->pool->layout->buffers.items[ring->extent->buffer];
}

/* Ends the ring after the pages that are being loaded. */
static void ring_fail(struct ring *ring, const char *damage)
{
    if (!ring->damage) {
        ring->damage = damage;
        ring->damage_offset = ring->offset;
    }
}

static bool read_next(struct ring *ring, void *into, size_t size)
{
    if (input_read_at(ring->pool->layout->input, ring->offset, into, size) < size) {
        ring_fail(ring, cut_short);
        return false;
    }
    ring->offset += size;
    return true;
}

struct ring ring_open(struct ring_pool *pool, const struct extent *extent)
{
    struct ring ring = {.pool = pool, .extent = extent, .offset = extent->offset};
    uint32_t page_size = buffer_of(&ring)->page_size;
    uint8_t count[4];
    if (page_size <= pool->layout->tracing.page_data.offset || page_size > PAGE_SIZE_LIMIT)
        ring_fail(&ring, "have a page size that is damaged, or over the limit of 16 MiB");
    else if (buffer_of(&ring)->compressed && read_next(&ring, count, sizeof count))
        ring.chunks_left = load_u32(count);
    return ring;
}

void ring_close(struct ring *ring)
{
    ring->pool->allocated -= ring->capacity;
    free(ring->pages);
    ring->pages = NULL;
    ring->capacity = 0;
}

static bool reserve(struct ring *ring, size_t size)
{
    if (size <= ring->capacity)
        return true;
    struct ring_pool *pool = ring->pool;
    ring_close(ring);
    if (size > PAGE_SIZE_LIMIT ||
        pool->allocated + size >
            MEMORY_ALLOWANCE + MEMORY_PER_FILE_BYTE * input_size(pool->layout->input)) {
        ring_fail(ring, "expand past the limit (16 MiB a chunk, 64 times the file in all)");
        return false;
    }
    ring->pages = xmalloc(size);
    ring->capacity = size;
    pool->allocated += size;
    return true;
}

static size_t load_chunk(struct ring *ring)
{
    struct ring_pool *pool = ring->pool;
    uint8_t head[8];
    if (!ring->chunks_left || !read_next(ring, head, sizeof head))
        return 0;
    ring->chunks_left--;
    size_t packed = load_u32(head), size = load_u32(head + 4);
    /* An extent's size leaves out its count of chunks. */
    if (!packed || !size || ring->offset + packed > ring->extent->offset + 4 + ring->extent->size) {
        ring_fail(ring, damaged);
        return 0;
    }
    if (ring->offset + packed > input_size(pool->layout->input)) {
        ring_fail(ring, cut_short);
        return 0;
    }
    if (!reserve(ring, size))
        return 0;
    ARRAY_RESERVE(pool->compressed, packed);
    if (!read_next(ring, pool->compressed.items, packed))
        return 0;
    const char *fault =
        tracedat_expand(pool->layout, (struct decompress_buffers){pool->compressed.items, packed,
                                                                  ring->pages, size});
    if (!fault)
        return size;
    ring->offset -= packed;
    ring_fail(ring, damaged);
    facts_note(pool->layout->facts, "the chunk at byte %" PRIu64 " %s", ring->offset, fault);
    return 0;
}

static size_t load_plain(struct ring *ring)
{
    const struct tracedat_layout *layout = ring->pool->layout;
    size_t page_size = buffer_of(ring)->page_size;
    size_t pages = MAX(MIN(READ_MEMORY / layout->extents.count, READ_MOST) / page_size, 1);
    uint64_t left = ring->extent->offset + ring->extent->size - ring->offset;
    size_t size = (size_t)MIN(pages * page_size, left);
    if (!size || !reserve(ring, size))
        return 0;
    ring->pages_offset = ring->offset;
    size_t got = input_read_at(layout->input, ring->offset, ring->pages, size);
    ring->offset += got;
    if (got == size)
        return got;
    ring_fail(ring, cut_short);
    return got - got % page_size;
}

/* Leaves out the rest of the page. Those that follow stand on their own. */
static void skip_damage(struct ring *ring)
{
    ring->at = ring->end;
    ring->after_gap = true;
    ring->pool->layout->facts->truncated = true;
    facts_note(ring->pool->layout->facts, "CPU %u has damaged pages, which were left out",
               ring->extent->cpu);
}

static bool next_page(struct ring *ring)
{
    if (ring->next_page >= ring->filled) {
        ring->at = ring->end = NULL;
        ring->next_page = ring->filled = 0;
        if (!ring->damage)
            ring->filled = buffer_of(ring)->compressed ? load_chunk(ring) : load_plain(ring);
        if (!ring->filled)
            return false;
    }
    const struct tracing_data *tracing = &ring->pool->layout->tracing;
    const uint8_t *page = ring->pages + ring->next_page;
    size_t size = MIN(buffer_of(ring)->page_size, ring->filled - ring->next_page);
    ring->next_page += size;
    size_t header_size = tracing->page_data.offset;
    uint32_t commit = size >= header_size ? load_u32(page + tracing->page_commit.offset) : 0;
    size_t length = commit & COMMIT_LENGTH_MASK;
    if (header_size + length > size || length % 4) {
        skip_damage(ring);
        return true;
    }
    ring->ticks = load_u64(page);
    ring->at = page + header_size;
    ring->end = ring->at + length;
    ring->after_gap |= (commit & COMMIT_AFTER_GAP) != 0;
    if ((commit & COMMIT_AFTER_GAP) && (commit & COMMIT_HAS_LOST_COUNT) &&
        header_size + length + 4 <= size)
        ring->lost_count += load_u32(ring->end);
    return true;
}

/* An absolute stamp lacks the top bits of the time. */
static uint64_t complete_stamp(uint64_t stamp, uint64_t before)
{
    uint64_t top = before & ~STAMP_MASK;
    return (stamp | top) + (top && (stamp | top) < before ? STAMP_MASK + 1 : 0);
}

bool ring_step_slowly(struct ring *ring)
{
    for (;;) {
        while (ring->at == ring->end)
            if (!next_page(ring))
                return false;
        size_t left = (size_t)(ring->end - ring->at);
        uint32_t header = load_u32(ring->at), word = left >= 8 ? load_u32(ring->at + 4) : 0;
        uint32_t type = header % (1U << RING_TYPE_BITS), delta = header >> RING_TYPE_BITS;
        if (type == TYPE_PADDING && (!delta || left < 8)) {
            ring->at = ring->end;
            continue;
        }
        uint64_t wide_delta = (uint64_t)word << DELTA_BITS | delta;
        uint64_t size = type == TYPE_LONG || type == TYPE_PADDING ? (word + UINT64_C(3)) / 4 * 4
                        : type > TYPE_PADDING                     ? 4
                                                                  : 4 * type;
        if (size >= left || size < (type == TYPE_LONG ? 8 : 4)) {
            skip_damage(ring);
            continue;
        }
        size_t prefix = type == TYPE_LONG ? 4 : 0;
        ring->record = ring->at + 4 + prefix;
        ring->record_size = (size_t)size - prefix;
        ring->at += 4 + size;
        if (type == TYPE_TIME_STAMP)
            ring->ticks = complete_stamp(wide_delta, ring->ticks);
        else
            ring->ticks += type == TYPE_TIME_EXTEND ? wide_delta : delta;
        if (type <= RING_LONGEST_SHORT_TYPE)
            return true;
    }
}
