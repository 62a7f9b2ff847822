#include "source/swy/index.h"

/* Later keyframes are not indexed, which keeps the index within one chunk. */
#define MOST_SEGMENTS (SWY_PAYLOAD_LIMIT / (4 * VARINT_MOST_BYTES))

void swy_index_add(struct swy_index *index, const struct swy_chunk *chunk, uint64_t offset)
{
    if (chunk->kind == SWY_FACTS)
        index->facts_offset = offset;
    if (chunk->span.first_ns != TIME_UNKNOWN &&
        (!index->segments.count ||
         (chunk->kind == SWY_KEYFRAME && index->segments.count < MOST_SEGMENTS)))
        *ARRAY_PUSH(index->segments) =
            (struct swy_segment){offset, chunk->span.first_ns, chunk->span.first_ns};
    if (index->segments.count) {
        struct swy_segment *last = &index->segments.items[index->segments.count - 1];
        last->reach_ns = earlier_known(last->reach_ns, chunk->span.reach_ns);
    }
}

void swy_index_put(const struct swy_index *index, struct wire *wire)
{
    put_varint(wire, index->facts_offset);
    put_varint(wire, index->segments.count);
    struct swy_segment before = {0};
    for (size_t i = 0; i < index->segments.count; i++) {
        const struct swy_segment *segment = &index->segments.items[i];
        put_varint(wire, segment->offset - before.offset);
        put_signed(wire, segment->start_ns - before.start_ns);
        put_signed(wire, segment->reach_ns - segment->start_ns);
        before = *segment;
    }
}

bool swy_index_get(struct swy_index *index, struct cursor payload)
{
    index->facts_offset = get_varint(&payload);
    index->segments.count = 0;
    struct swy_segment segment = {0};
    for (size_t left = get_count(&payload, MOST_SEGMENTS); left && !payload.bad; left--) {
        segment.offset += get_varint(&payload);
        segment.start_ns =
            checked(&payload, wrapping_add(segment.start_ns, get_signed(&payload)), 0, TIME_MAX);
        segment.reach_ns =
            checked(&payload, wrapping_add(segment.start_ns, get_signed(&payload)), 0, TIME_MAX);
        *ARRAY_PUSH(index->segments) = segment;
    }
    return !payload.bad;
}

struct swy_range swy_index_range(const struct swy_index *index, int64_t start_ns, int64_t end_ns)
{
    const struct swy_segment *segments = index->segments.items;
    struct swy_range range = {0, UINT64_MAX};
    int64_t reach_ns = TIME_MAX; /* of all that can end from the window's start on */
    bool before_window = false;
    for (size_t i = index->segments.count; i-- > 1 && !range.start;) {
        if (!before_window)
            reach_ns = MIN(reach_ns, segments[i].reach_ns);
        before_window |= segments[i].start_ns < start_ns;
        if (!before_window && reach_ns > end_ns)
            range.end = segments[i].offset;
        if (before_window && segments[i].start_ns < reach_ns)
            range.start = segments[i].offset;
    }
    return range;
}
