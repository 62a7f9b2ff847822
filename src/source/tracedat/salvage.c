#include "source/tracedat/salvage.h"

/* Cuts the extent back to its first `count` records. False if they do not end with a page. */
static bool measure(struct ring_pool *pool, struct extent *extent, uint64_t count)
{
    struct ring ring = ring_open(pool, extent);
    while (count && ring_step(&ring))
        count--;
    bool sound = count ? ring.damage != NULL : ring.at == ring.end;
    if (!count && pool->layout->buffers.items[extent->buffer].compressed) {
        sound = sound && !ring.chunks_left && ring.next_page == ring.filled;
        extent->size = ring.offset - extent->offset;
    } else if (!count) {
        extent->size = ring.pages_offset + ring.next_page - extent->offset;
    }
    ring_close(&ring);
    return sound;
}

void salvage_extents(struct ring_pool *pool)
{
    struct tracedat_layout *layout = pool->layout;
    unsigned last = (unsigned)layout->buffers.count - 1;
    const struct trace_buffer *buffer = &layout->buffers.items[last];
    uint64_t page_size = buffer->page_size, file_size = input_size(layout->input);
    uint64_t offset = layout->unindexed_offset;
    for (size_t i = 0; i < layout->record_counts.count; i++) {
        const struct cpu_records *records = &layout->record_counts.items[i];
        if (strcmp(records->buffer_name, buffer->name) != 0)
            continue;
        offset = MIN((offset + page_size - 1) / page_size * page_size, file_size);
        /* It reaches past the end of the file, so that its ring says that it is cut short. */
        struct extent *extent = ARRAY_PUSH(layout->extents);
        *extent = (struct extent){last, records->cpu, offset, file_size - offset + page_size};
        if (!measure(pool, extent, records->count))
            extent->offset = file_size;
        offset = extent->offset + extent->size;
    }
}
