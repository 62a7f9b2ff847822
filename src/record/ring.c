#include "record/ring.h"

static size_t size_of(const struct swy_chunk *chunk)
{
    return sizeof(struct kept_chunk) + chunk->packed_size;
}

struct kept_chunk *ring_add(struct ring *ring, const struct swy_chunk *chunk)
{
    struct kept_chunk *kept = xmalloc(size_of(chunk));
    *kept = (struct kept_chunk){.chunk = *chunk};
    kept->chunk.packed = memcpy(kept->packed, chunk->packed, chunk->packed_size);
    if (chunk->kind == SWY_KEYFRAME && ring->oldest && !ring->second_start)
        ring->second_start = kept;
    *(ring->newest ? &ring->newest->next : &ring->oldest) = kept;
    ring->newest = kept;
    ring->bytes += size_of(chunk);
    ring->bytes_since_keyframe =
        chunk->kind == SWY_EVENTS ? ring->bytes_since_keyframe + size_of(chunk) : 0;
    return kept;
}

static struct kept_chunk *next_keyframe(struct kept_chunk *kept)
{
    do
        kept = kept->next;
    while (kept && kept->chunk.kind != SWY_KEYFRAME);
    return kept;
}

static void drop_up_to(struct ring *ring, const struct kept_chunk *first_kept)
{
    while (ring->oldest != first_kept) {
        struct kept_chunk *dropped = ring->oldest;
        ring->oldest = dropped->next;
        ring->bytes -= size_of(&dropped->chunk);
        free(dropped);
    }
}

void ring_drop_segment(struct ring *ring)
{
    drop_up_to(ring, ring->second_start);
    ring->second_start = next_keyframe(ring->second_start);
}

struct kept_chunk *ring_start_before(const struct ring *ring, int64_t time_ns)
{
    struct kept_chunk *start = ring->oldest;
    for (struct kept_chunk *later = ring->second_start;
         later && later->chunk.span.first_ns < time_ns; later = next_keyframe(later))
        start = later;
    return start;
}

void ring_free(struct ring *ring)
{
    drop_up_to(ring, NULL);
    *ring = (struct ring){0};
}
