#include "view/report/marked_wait.h"

/* Walks may take this many steps, and one more for each switch. */
#define FREE_STEPS 1000000

static void take_step(void *self, const struct segment *segment)
{
    struct wait_marker *marker = self;
    marker->steps++;
    cause_shares_add(&marker->shares, segment);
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
    cause_shares_clear(&marker->shares);
    if (marker->steps < FREE_STEPS + engine_totals(engine)->switches)
        causes_walk(engine, wait, take_step, marker);
    else
        marked->sampled = !causes_estimate(engine, wait, 0, cause_shares_add, &marker->shares);
    cause_shares_sort(&marker->shares);
    marked->share_count = marker->shares.list.count;
    for (size_t i = 0; i < MIN(marked->share_count, MOST_MARKED_SHARES); i++) {
        struct cause_share *share = &marked->shares[i];
        *share = marker->shares.list.items[i];
        if (share->detail)
            share->detail =
                (char *)string_pool_intern(&marker->strings, share->detail, strlen(share->detail));
    }
}

void wait_marker_free(struct wait_marker *marker)
{
    cause_shares_free(&marker->shares);
    string_pool_free(&marker->strings);
}
