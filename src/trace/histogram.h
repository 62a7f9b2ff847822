#pragma once

#include <stdint.h>

#include "base/units.h"
#include "trace/bucket.h"

/*
 * Delays in the buckets of bucket.h. Start it zeroed. New ones are only listed, and are counted in
 * bursts: so one of few delays stays small, and many in use at once stay out of the cache's way.
 */
struct histogram {
    uint64_t count;
    int64_t total_ns, max_ns;
    uint16_t *listed; /* the bucket of each delay that is not in `counts` yet */
    uint16_t listed_count, listed_room;
    uint16_t first, width;
    uint64_t *counts; /* of `width` buckets from `first` */
};

void histogram_make_room(struct histogram *histogram);

static inline void histogram_add(struct histogram *histogram, int64_t delay_ns)
{
    if (histogram->listed_count == histogram->listed_room)
        histogram_make_room(histogram);
    histogram->listed[histogram->listed_count++] = (uint16_t)bucket_of((uint64_t)delay_ns);
    histogram->count++;
    histogram->total_ns = add_ns(histogram->total_ns, delay_ns);
    histogram->max_ns = delay_ns > histogram->max_ns ? delay_ns : histogram->max_ns;
}

/* For delays counted elsewhere. The caller adds to `total_ns` and `max_ns`. */
void histogram_add_bucket(struct histogram *histogram, unsigned bucket, uint64_t count);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The delay that `fraction` (0 to 1) of them do not exceed; TIME_UNKNOWN if there are none. */
int64_t histogram_percentile_ns(const struct histogram *histogram, double fraction);
/* Leaves it empty and usable. */
void histogram_free(struct histogram *histogram);

/* What gets a histogram of its own. */
enum wait_grouping {
    GROUP_NONE,
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_PID_NAMESPACE,
};
