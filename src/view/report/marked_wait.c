#include "view/report/marked_wait.h"

/* Walking and explaining may each take this many steps, and one more for every few switches. */
#define FREE_STEPS 200000
#define SWITCHES_PER_STEP 4
/* An explanation goes over each segment several times. */
#define EXPLAINING_PASSES 3

static bool can_afford(const struct engine *engine, uint64_t steps)
{
    return steps < FREE_STEPS + engine_totals(engine)->switches / SWITCHES_PER_STEP;
}

/* It also skims what every CPU did meanwhile, for idle time. */
static uint64_t explaining_cost(const struct engine *engine, const struct explanation *explanation)
{
    const struct engine_totals *totals = engine_totals(engine);
    int64_t span_ns = MAX(totals->last_ns - totals->first_ns, explanation->wait.delay_ns) + 1;
    double switches =
        (double)totals->switches * (double)explanation->wait.delay_ns / (double)span_ns;
    uint64_t steps = (uint64_t)switches / 32 + totals->cpu_count / 8;
    for (size_t i = 0; i < explanation->causes.list.count; i++)
        steps += explanation->causes.list.items[i].runs * EXPLAINING_PASSES;
    return steps;
}

static const struct cause_shares *explained_causes(struct wait_marker *marker,
                                                   struct engine *engine, const struct wait *wait)
{
    struct explanation *explanation = explanation_new(engine, wait);
    marker->explaining_steps += explaining_cost(engine, explanation);
    struct explanation *displaced = best_offer(&marker->explanations, wait->delay_ns, explanation);
    if (displaced)
        explanation_free(displaced);
    return &explanation->causes;
}

static void take_step(void *self, const struct segment *segment)
{
    struct wait_marker *marker = self;
    marker->walking_steps++;
    cause_shares_add(&marker->shares, segment);
}

static const struct cause_shares *causes_of(struct wait_marker *marker, struct engine *engine,
                                            const struct wait *wait, bool *sampled)
{
    if (best_admits(&marker->explanations, wait->delay_ns) &&
        can_afford(engine, marker->explaining_steps))
        return explained_causes(marker, engine, wait);
    cause_shares_clear(&marker->shares);
    if (can_afford(engine, marker->walking_steps))
        causes_walk(engine, wait, take_step, marker);
    else
        *sampled = !causes_estimate(engine, wait, 0, cause_shares_add, &marker->shares);
    return &marker->shares;
}

static void keep_if_large(struct marked_wait *marked, const struct cause_share *share)
{
    size_t at = marked->share_count;
    if (at < MOST_MARKED_SHARES)
        marked->share_count++;
    else if (share->ns <= marked->shares[--at].ns)
        return;
    for (; at && marked->shares[at - 1].ns < share->ns; at--)
        marked->shares[at] = marked->shares[at - 1];
    marked->shares[at] = *share;
}

void mark_wait(struct wait_marker *marker, struct engine *engine, const struct wait *wait,
               bool slow, struct marked_wait *marked)
{
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    *marked = (struct marked_wait){
        .task = *wait->task,
        .waker = waker ? *waker : TASK_UNKNOWN,
        .serial = wait->thread->serial,
        .start_ns = wait->start_ns,
        .delay_ns = wait->delay_ns,
        .cpu = wait->cpu,
        .kind = wait->kind,
        .slow = slow,
        .open = wait->end_ns == TIME_UNKNOWN,
        .by_interrupt = wait->wakeup.context > CONTEXT_TASK,
    };
    const struct cause_shares *causes = causes_of(marker, engine, wait, &marked->sampled);
    for (size_t i = 0; i < causes->list.count; i++)
        keep_if_large(marked, &causes->list.items[i]);
    for (size_t i = 0; i < marked->share_count; i++) {
        struct cause_share *share = &marked->shares[i];
        if (share->detail)
            share->detail =
                (char *)string_pool_intern(&marker->strings, share->detail, strlen(share->detail));
    }
}

static void free_explanation(void *explanation)
{
    explanation_free(explanation);
}

void wait_marker_free(struct wait_marker *marker)
{
    best_free(&marker->explanations, free_explanation);
    cause_shares_free(&marker->shares);
    string_pool_free(&marker->strings);
}
