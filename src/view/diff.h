#pragma once

/* Two traces' waiting side by side, each over its own duration. */

#include "view/limits.h"
#include "view/profile.h"

enum side {
    BEFORE,
    AFTER,
};

struct diff_pair {
    const char *name, *cgroup;     /* the cgroup is NULL if either trace has none */
    struct profile_group sides[2]; /* without threads where that trace does not have it */
    int64_t rate_ns[2];            /* waiting in each second */
};

struct diff {
    int64_t span_ns[2];
    ARRAY(struct diff_pair) pairs; /* the largest change first */
};

static inline bool diff_pair_matched(const struct diff_pair *pair)
{
    return pair->sides[BEFORE].threads && pair->sides[AFTER].threads;
}

/* How much of something there is in each second of a trace. */
int64_t per_second(int64_t amount, int64_t span_ns);

/* Borrows the profiles' strings. */
struct diff diff_profiles(const struct profile profiles[2]);
/* Limits on waits apply to the second trace, and growth to what is in both. */
void diff_test_limits(const struct diff *diff, struct limits *limits);
void diff_free(struct diff *diff);
