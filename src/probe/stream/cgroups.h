#pragma once

/* Turns notes about cgroups into their paths, limits and spans of throttling. */

#include "base/idmap.h"
#include "probe/stream/batch.h"

/* Start it zeroed, with `v1` set. */
struct live_cgroups {
    bool v1;
    struct idmap by_id;
    ARRAY(char *) old_paths; /* events may still point to them */
};

void live_cgroups_free(struct live_cgroups *cgroups);
/* Call it when the last batch is no longer in use. */
void live_cgroups_next_batch(struct live_cgroups *cgroups);

/* Call it as the note arrives: another CPU may rely on it with an earlier time. */
void live_cgroups_learn(struct live_cgroups *cgroups, const struct cgroup_note *note);
/* Describes the cgroup and its ancestors, where there is news. False if it is not known. */
bool live_cgroups_announce(struct live_cgroups *cgroups, uint64_t id, struct batch *batch);
void live_cgroups_remove(struct live_cgroups *cgroups, uint64_t id, struct batch *batch);
void live_cgroups_throttle(struct live_cgroups *cgroups, const struct throttle_note *note,
                           struct batch *batch);

/* After a gap: each is announced anew once the probe has confirmed it. */
void live_cgroups_doubt(struct live_cgroups *cgroups);
/* The id of one that has not been confirmed since, or NO_CGROUP. */
uint64_t live_cgroups_doubted(const struct live_cgroups *cgroups);

/* Each that has been learnt, from a cursor of 0, and then NO_CGROUP. */
uint64_t live_cgroups_next(const struct live_cgroups *cgroups, size_t *cursor);
/* Empty for the root, and NULL if it is not known. The caller frees it. */
char *live_cgroups_path(const struct live_cgroups *cgroups, uint64_t id);
