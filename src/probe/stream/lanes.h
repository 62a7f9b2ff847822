#pragma once

/* The reading end of the lanes: their records, merged in time order. */

#include "probe/stream/decode.h"
#include "source/merge.h"

struct lane_readers {
    struct lane_reader *readers;
    unsigned count;
    struct merge merge;
    int64_t now_ns; /* roughly: records hold only the low bits of their time */
    bool met_gap;
};

/* Times here are on BPF's clock. Lane n belongs to CPU n % `cpu_count`. */
void lanes_init(struct lane_readers *lanes, struct lane *shared, unsigned count, unsigned cpu_count,
                const struct record *records);
void lanes_free(struct lane_readers *lanes);

/* The time before which every hook has finished, given that those not yet begun are past `now_ns`.
 */
int64_t lanes_settled_ns(const struct lane_readers *lanes, int64_t now_ns);
/* Looks for new records. */
void lanes_refresh(struct lane_readers *lanes, int64_t now_ns);
/* Decodes records from before `end_ns`. False if it stopped because the batch reached `full`. */
bool lanes_decode(struct lane_readers *lanes, int64_t end_ns, struct decoder *decoder,
                  struct batch *batch, const struct event *full);
/* Gives the writers the space of all that was decoded. */
void lanes_release(struct lane_readers *lanes);
/* Events that were lost and are in no EVENT_LOST so far. */
uint64_t lanes_unreported_losses(const struct lane_readers *lanes);
