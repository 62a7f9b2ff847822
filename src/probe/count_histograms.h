#pragma once

/* Takes count mode's histograms out of the kernel. */

#include "probe/count.h"
#include "probe/count_skeleton.h"

/* Before loading: fills in the configuration and sizes the maps. */
void count_histograms_configure(struct count_bpf *bpf, enum wait_grouping grouping);
/* Has the kernel start afresh, and passes on what it had counted. */
bool count_histograms_take(struct count_bpf *bpf, const struct count_sink *sink,
                           struct error *error);
/* Passes on a wait that the kernel had no room to count. */
void count_histograms_pass_record(const struct count_record *record, const struct count_sink *sink);
