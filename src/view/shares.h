#pragma once

/* Adds segments up by cause and culprit. */

#include "base/idmap.h"
#include "engine/causes.h"

struct cause_share {
    enum cause cause;
    bool inferred;
    int64_t ns;
    uint64_t runs;
    struct task_id culprit; /* unknown unless the cause is CAUSE_TASK; with its priority then */
    uint64_t culprit_serial;
    char *detail; /* untrusted: the handler, or the cgroup whose quota ran out; may be NULL */
    uint64_t key;
};

/* Start it zeroed. */
struct cause_shares {
    ARRAY(struct cause_share) list;
    struct idmap places; /* only for a long list */
};

/* Equal for segments that belong to one share. */
uint64_t segment_key(const struct segment *segment);
const char *segment_detail(const struct segment *segment);

/* A segment_visitor. */
void cause_shares_add(void *self, const struct segment *segment);
/* Largest first. Add no more before clearing. */
void cause_shares_sort(struct cause_shares *shares);
void cause_shares_clear(struct cause_shares *shares);
void cause_shares_free(struct cause_shares *shares);
