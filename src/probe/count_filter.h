#pragma once

/* Hands a selection to count mode's BPF programs. */

#include "probe/count_skeleton.h"
#include "trace/selection.h"

struct count_filter;

/* Before loading: fills in the configuration and sizes the maps. */
struct count_filter *count_filter_new(const struct selection *selection, struct count_bpf *bpf,
                                      struct error *error);
/* After loading: fills the maps. */
bool count_filter_install(const struct count_filter *filter, struct count_bpf *bpf,
                          struct error *error);
void count_filter_free(struct count_filter *filter);
