#include "view/wait_causes.h"

/* Behind a queue of n threads each wait has n segments, so walking them all is quadratic. */
#define FREE_SEGMENTS 1000000
#define SEGMENTS_PER_SWITCH 4
/* causes_estimate() takes 8 samples of a wait that is an eighth of all waiting so far. */
#define SAMPLE_THINNING 8

static void add_walked(void *self, const struct segment *segment)
{
    struct wait_causes *causes = self;
    causes->segments_walked++;
    cause_shares_add(&causes->shares, segment);
}

static void merge_small_shares(struct cause_shares *shares)
{
    struct cause_share rests[CAUSE_COUNT] = {0};
    while (shares->list.count > MOST_NAMED_SHARES) {
        const struct cause_share *share = &shares->list.items[--shares->list.count];
        rests[share->cause].ns += share->ns;
        rests[share->cause].runs += share->runs;
        rests[share->cause].inferred |= share->inferred;
        free(share->detail);
    }
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        rests[cause].cause = cause;
        rests[cause].culprit = TASK_UNKNOWN;
        if (rests[cause].ns)
            *ARRAY_PUSH(shares->list) = rests[cause];
    }
}

void wait_causes_find(struct wait_causes *causes, struct engine *engine, const struct wait *wait)
{
    cause_shares_clear(&causes->shares);
    causes->exact = true;
    if (causes->segments_walked <
        FREE_SEGMENTS + SEGMENTS_PER_SWITCH * engine_totals(engine)->switches) {
        causes_walk(engine, wait, add_walked, causes);
    } else {
        int64_t waited_ns = MIN(wait->delay_ns, TIME_MAX / SAMPLE_THINNING) * SAMPLE_THINNING;
        causes->exact = causes_estimate(engine, wait, waited_ns, cause_shares_add, &causes->shares);
        causes->sampled_waits += !causes->exact;
    }
    cause_shares_sort(&causes->shares);
    if (causes->shares.list.count > MOST_NAMED_SHARES)
        merge_small_shares(&causes->shares);
}

void wait_causes_free(struct wait_causes *causes)
{
    cause_shares_free(&causes->shares);
}
