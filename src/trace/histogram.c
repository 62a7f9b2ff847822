#include "trace/histogram.h"

#include <string.h>

#include "base/memory.h"
#include "base/units.h"

#define MOST_LISTED 128

static void cover(struct histogram *histogram, unsigned bucket)
{
    unsigned first = bucket / BUCKETS_PER_DOUBLING * BUCKETS_PER_DOUBLING;
    unsigned end = first + BUCKETS_PER_DOUBLING;
    if (histogram->counts) {
        first = MIN(first, histogram->first);
        end = MAX(end, (unsigned)histogram->first + histogram->width);
    }
    uint64_t *counts = xcalloc(end - first, sizeof *counts);
    if (histogram->counts)
        memcpy(counts + (histogram->first - first), histogram->counts,
               histogram->width * sizeof *counts);
    free(histogram->counts);
    histogram->counts = counts;
    histogram->first = (uint16_t)first;
    histogram->width = (uint16_t)(end - first);
}

static inline void count_in(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    if (unlikely(bucket - histogram->first >= histogram->width))
        cover(histogram, bucket);
    histogram->counts[bucket - histogram->first] += count;
}

void histogram_make_room(struct histogram *histogram)
{
    if (histogram->listed_room < MOST_LISTED) {
        histogram->listed_room = (uint16_t)MAX(8, histogram->listed_room * 2);
        histogram->listed = xrealloc(histogram->listed, histogram->listed_room, sizeof(uint16_t));
        return;
    }
    for (unsigned i = 0; i < MOST_LISTED; i++)
        count_in(histogram, histogram->listed[i], 1);
    histogram->listed_count = 0;
}

void histogram_add_bucket(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    histogram->count += count;
    if (count != 1 || histogram->counts) {
        count_in(histogram, bucket, count);
        return;
    }
    if (histogram->listed_count == histogram->listed_room)
        histogram_make_room(histogram);
    histogram->listed[histogram->listed_count++] = (uint16_t)bucket;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (unsigned i = 0; i < from->listed_count; i++)
        histogram_add_bucket(into, from->listed[i], 1);
    for (unsigned i = 0; i < from->width; i++)
        if (from->counts[i])
            histogram_add_bucket(into, from->first + i, from->counts[i]);
    into->total_ns = add_ns(into->total_ns, from->total_ns);
    into->max_ns = MAX(into->max_ns, from->max_ns);
}

static unsigned bucket_at_rank(const struct histogram *histogram, uint64_t rank)
{
    uint8_t listed[BUCKET_COUNT] = {0};
    unsigned bucket = histogram->width ? histogram->first : BUCKET_COUNT;
    for (unsigned i = 0; i < histogram->listed_count; i++) {
        listed[histogram->listed[i]]++;
        bucket = MIN(bucket, histogram->listed[i]);
    }
    for (uint64_t seen = 0; bucket < BUCKET_COUNT - 1; bucket++) {
        unsigned at = bucket - histogram->first;
        seen += listed[bucket] + (at < histogram->width ? histogram->counts[at] : 0);
        if (seen >= rank)
            break;
    }
    return bucket;
}

int64_t histogram_percentile_ns(const struct histogram *histogram, double fraction)
{
    if (!histogram->count)
        return TIME_UNKNOWN;
    /* Nearest rank. The slack keeps 0.99 * 100 from rounding up to 100. */
    uint64_t rank = MAX(1, (uint64_t)(fraction * (double)histogram->count + 1 - 1e-6));
    if (rank >= histogram->count)
        return histogram->max_ns;
    unsigned bucket = bucket_at_rank(histogram, rank);
    uint64_t low_ns = bucket_low_ns(bucket);
    uint64_t width_ns = bucket_low_ns(bucket + 1) - low_ns;
    return MIN((int64_t)(low_ns + width_ns / 2), histogram->max_ns);
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->counts);
    free(histogram->listed);
    *histogram = (struct histogram){0};
}
