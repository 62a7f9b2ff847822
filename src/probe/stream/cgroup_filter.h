#pragma once

/*
 * The stream gives cgroups the host's paths, and the engine compares paths. So what was typed for
 * --cgroup, which may be any mount's directory in any cgroup namespace, is put in those terms.
 */

#include "probe/live.h"
#include "probe/stream/cgroups.h"

/* Start it zeroed. */
struct cgroup_filter {
    struct selection *selection;
    ARRAY(struct translation {
        size_t index;
        const char *typed;
    })
    translations;
};

/* Changes the selection. `cgroups` must have learnt from a snapshot. */
bool cgroup_filter_translate(struct cgroup_filter *filter, const struct live_options *options,
                             const struct live_cgroups *cgroups, struct error *error);
/* Puts back what was typed. */
void cgroup_filter_restore(struct cgroup_filter *filter);
