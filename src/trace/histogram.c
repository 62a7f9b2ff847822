#include "trace/histogram.h"

#include <string.h>

#include "base/memory.h"
#include "base/units.h"

#define MOST_LISTED 256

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

static void count_in(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    if (unlikely(!histogram->counts || bucket - histogram->first >= histogram->width))
        cover(histogram, bucket);
    histogram->counts[bucket - histogram->first] += count;
}

void histogram_add_bucket(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    uint64_t held = histogram->count;
    histogram->count += count;
    if (!histogram->counts && count == 1 && held < MOST_LISTED) {
        if (held == 0 || (held >= 8 && (held & (held - 1)) == 0))
            histogram->listed = xrealloc(histogram->listed, MAX(8, held * 2), sizeof(uint16_t));
        histogram->listed[held] = (uint16_t)bucket;
        return;
    }
    if (unlikely(histogram->listed)) {
        for (uint64_t i = 0; i < held; i++)
            count_in(histogram, histogram->listed[i], 1);
        free(histogram->listed);
        histogram->listed = NULL;
    }
    count_in(histogram, bucket, count);
}

void histogram_add(struct histogram *histogram, int64_t delay_ns)
{
    histogram->total_ns = add_ns(histogram->total_ns, delay_ns);
    histogram->max_ns = MAX(histogram->max_ns, delay_ns);
    histogram_add_bucket(histogram, bucket_of((uint64_t)delay_ns), 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (uint64_t i = 0; from->listed && i < from->count; i++)
        histogram_add_bucket(into, from->listed[i], 1);
    for (unsigned i = 0; i < from->width; i++)
        if (from->counts[i])
            histogram_add_bucket(into, from->first + i, from->counts[i]);
    into->total_ns = add_ns(into->total_ns, from->total_ns);
    into->max_ns = MAX(into->max_ns, from->max_ns);
}

void histogram_expand(const struct histogram *histogram, uint64_t counts[BUCKET_COUNT])
{
    memset(counts, 0, BUCKET_COUNT * sizeof *counts);
    for (uint64_t i = 0; histogram->listed && i < histogram->count; i++)
        counts[histogram->listed[i]]++;
    if (histogram->counts)
        memcpy(counts + histogram->first, histogram->counts, histogram->width * sizeof *counts);
}

static unsigned counted_bucket_at(const struct histogram *histogram, uint64_t rank)
{
    unsigned at = 0;
    for (uint64_t seen = histogram->counts[0]; seen < rank;)
        seen += histogram->counts[++at];
    return histogram->first + at;
}

/* Bisects the buckets, which needs neither a sorted list nor a copy. */
static unsigned listed_bucket_at(const struct histogram *histogram, uint64_t rank)
{
    unsigned low = 0;
    for (unsigned high = BUCKET_COUNT - 1; low < high;) {
        unsigned middle = (low + high) / 2;
        uint64_t seen = 0;
        for (uint64_t i = 0; i < histogram->count; i++)
            seen += histogram->listed[i] <= middle;
        if (seen < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t histogram_percentile_ns(const struct histogram *histogram, double fraction)
{
    if (!histogram->count)
        return TIME_UNKNOWN;
    /* Nearest rank. The slack keeps 0.99 * 100 from rounding up to 100. */
    uint64_t rank = MAX(1, (uint64_t)(fraction * (double)histogram->count + 1 - 1e-6));
    if (rank >= histogram->count)
        return histogram->max_ns;
    unsigned bucket =
        histogram->counts ? counted_bucket_at(histogram, rank) : listed_bucket_at(histogram, rank);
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
