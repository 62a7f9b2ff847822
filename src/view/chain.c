#include "view/chain.h"

#include "view/shares.h"

/* Shorter waits are not worth looking for a culprit. */
#define EXPLAINED_HOP_NS (50 * NS_PER_US)

struct ancestry {
    struct chain active;  /* since its last wakeup; the last hop is its own */
    struct chain pending; /* those who have woken it since */
    int64_t pending_ns;   /* when they did */
};

struct chain_tracker {
    struct engine *engine;
    size_t slot;
    struct cause_shares shares;
};

static struct ancestry **slot_of(const struct chain_tracker *tracker, const struct thread *thread)
{
    return thread_slot(thread, tracker->slot);
}

static struct ancestry *ancestry_of(const struct chain_tracker *tracker,
                                    const struct thread *thread)
{
    struct ancestry **slot = slot_of(tracker, thread);
    if (!*slot) {
        *slot = xcalloc(1, sizeof **slot);
        (*slot)->pending_ns = TIME_UNKNOWN;
    }
    return *slot;
}

/* These threads run softirqs on purpose, so they are wakers and not bystanders. */
static bool runs_softirqs(const struct task_id *task)
{
    return strncmp(task->comm.text, "ktimers/", 8) == 0 ||
           strncmp(task->comm.text, "ksoftirqd/", 10) == 0;
}

static void copy_wakers(struct chain *into, const struct chain *from)
{
    size_t skipped = from->count == MOST_HOPS;
    into->count = from->count - skipped;
    into->cut = from->cut || skipped;
    memcpy(into->hops, from->hops + skipped, into->count * sizeof *into->hops);
}

static void on_event(void *self, const struct event *event)
{
    struct chain_tracker *tracker = self;
    if (event->type != EVENT_WAKING && event->type != EVENT_WAKEUP &&
        event->type != EVENT_WAKEUP_NEW)
        return;
    const struct thread *woken = engine_thread(tracker->engine, event->tid);
    if (!woken || woken->wakeup.time_ns != event->time_ns)
        return;
    const struct wakeup *wakeup = &woken->wakeup;
    bool by_thread = wakeup_waker(wakeup) ||
                     (wakeup->context == CONTEXT_SOFTIRQ && runs_softirqs(&wakeup->current));
    const struct thread *waker =
        by_thread ? engine_thread(tracker->engine, wakeup->current.tid) : NULL;
    struct ancestry *ancestry = ancestry_of(tracker, woken);
    ancestry->pending_ns = event->time_ns;
    ancestry->pending.count = 0;
    ancestry->pending.cut = false;
    if (!waker || waker == woken || !ancestry_of(tracker, waker)->active.count)
        return;
    copy_wakers(&ancestry->pending, &ancestry_of(tracker, waker)->active);
    struct hop *hop = &ancestry->pending.hops[ancestry->pending.count - 1];
    hop->end_ns = event->time_ns;
    /* It may have called exec since it was woken. */
    hop->task = waker->id;
}

static const struct chain *wakers_of(const struct chain_tracker *tracker, const struct wait *wait)
{
    static const struct chain none;
    const struct ancestry *ancestry = *slot_of(tracker, wait->thread);
    bool matches =
        ancestry && wait->kind != WAIT_PREEMPT && ancestry->pending_ns == wait->wakeup.time_ns;
    return matches ? &ancestry->pending : &none;
}

static void add_wait(struct chain_tracker *tracker, struct hop *hop, const struct wait *wait)
{
    hop->queued_ns = add_ns(hop->queued_ns, wait->delay_ns);
    hop->end_ns = wait->start_ns + wait->delay_ns;
    if (wait->delay_ns < EXPLAINED_HOP_NS || wait->delay_ns <= hop->cause_ns)
        return;
    cause_shares_clear(&tracker->shares);
    /* A sample would name a culprit by chance, so behind a long queue none is named. */
    if (!causes_estimate(tracker->engine, wait, TIME_MAX, cause_shares_add, &tracker->shares))
        return;
    cause_shares_sort(&tracker->shares);
    const struct cause_share *largest = tracker->shares.list.items;
    if (largest->ns > hop->cause_ns) {
        hop->cause = largest->cause;
        hop->inferred = largest->inferred;
        hop->culprit = largest->culprit;
        hop->cause_ns = largest->ns;
    }
}

static void begin_chain(struct chain_tracker *tracker, struct chain *chain, const struct wait *wait)
{
    copy_wakers(chain, wakers_of(tracker, wait));
    struct hop *hop = &chain->hops[chain->count++];
    *hop = (struct hop){.task = *wait->task,
                        .serial = wait->thread->serial,
                        .woken_ns = wait->start_ns,
                        .woken_in = wait->wakeup.context,
                        .cause = CAUSE_UNKNOWN,
                        .culprit = TASK_UNKNOWN};
    add_wait(tracker, hop, wait);
}

static void on_slice_begin(void *self, const struct slice *slice)
{
    struct chain_tracker *tracker = self;
    if (slice->thread->id.tid == IDLE_TID)
        return;
    struct chain *active = &ancestry_of(tracker, slice->thread)->active;
    if (slice->wait.kind == WAIT_NONE)
        active->count = 0;
    else if (slice->wait.kind == WAIT_PREEMPT && active->count)
        add_wait(tracker, &active->hops[active->count - 1], &slice->wait);
    else
        begin_chain(tracker, active, &slice->wait);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct ancestry **slot = slot_of(self, thread);
    free(*slot);
    *slot = NULL;
}

struct chain_tracker *chain_tracker_new(struct engine *engine)
{
    struct chain_tracker *tracker = xcalloc(1, sizeof *tracker);
    tracker->engine = engine;
    tracker->slot = engine_reserve_slot(engine, sizeof(struct ancestry *));
    engine_observe(engine, &(struct observer){.self = tracker,
                                              .event = on_event,
                                              .slice_begin = on_slice_begin,
                                              .thread_end = on_thread_end});
    return tracker;
}

void chain_tracker_free(struct chain_tracker *tracker)
{
    if (tracker)
        cause_shares_free(&tracker->shares);
    free(tracker);
}

int64_t chain_queued_before_ns(const struct chain_tracker *tracker, const struct wait *wait)
{
    const struct chain *wakers = wakers_of(tracker, wait);
    int64_t queued_ns = 0;
    for (size_t i = 0; i < wakers->count; i++)
        queued_ns = add_ns(queued_ns, wakers->hops[i].queued_ns);
    return queued_ns;
}

struct chain chain_ending_in(struct chain_tracker *tracker, const struct wait *wait)
{
    struct chain chain = {0};
    begin_chain(tracker, &chain, wait);
    return chain;
}
