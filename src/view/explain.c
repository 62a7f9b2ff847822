#include "view/explain.h"

#define MOST_SIMILAR_KEPT 128
/* Times are printed in microseconds, cut short, and --at takes them back. */
#define AT_SLACK_NS NS_PER_US

struct notable {
    int64_t end_ns, delay_ns;
};

struct explain_slot {
    int64_t waited_ns;
    uint32_t last_stack;
    unsigned explained; /* how many of the view's explanations are about it */
    struct inversion inversion;
    ARRAY(struct notable) longest;
    int64_t shortest_kept_ns; /* once `longest` is full */
};

struct explain_view {
    struct engine *engine;
    struct explain_options options;
    size_t slot;
    struct chain_tracker *chains;
    ARRAY(struct explanation *) worst; /* in order */
};

struct stack_search {
    size_t slot;
    struct explanation *explanation;
};

static void find_culprit_stack(void *self, const struct segment *segment)
{
    const struct stack_search *search = self;
    if (segment->culprit &&
        segment->culprit->id.tid == search->explanation->judgement.culprit.id.tid)
        search->explanation->culprit_stack =
            ((struct explain_slot *)thread_slot(segment->culprit, search->slot))->last_stack;
}

static struct explanation *explain(struct explain_view *view, const struct wait *wait,
                                   int64_t score_ns)
{
    struct explanation *explanation = explanation_new(view->engine, wait);
    struct explain_slot *slot = thread_slot(wait->thread, view->slot);
    explanation->score_ns = score_ns;
    if (slot->inversion.since_ns > 0 && wait->kind != WAIT_PREEMPT)
        explanation->inversion = slot->inversion;
    causes_walk(view->engine, wait, find_culprit_stack,
                &(struct stack_search){view->slot, explanation});
    if (view->chains) {
        explanation->chain = xmalloc(sizeof *explanation->chain);
        *explanation->chain = chain_ending_in(view->chains, wait);
    }
    slot->explained++;
    return explanation;
}

struct culprit_sum {
    int32_t id;
    int64_t ns;
};

static void add_culprit(void *self, const struct segment *segment)
{
    struct culprit_sum *sum = self;
    if (segment->culprit &&
        (segment->culprit->id.tid == sum->id || segment->culprit->id.pid == sum->id))
        sum->ns += segment->length_ns;
}

/* What a wait must exceed to be among the worst. */
static int64_t bar_ns(const struct explain_view *view)
{
    return view->worst.count < view->options.count
               ? -1
               : view->worst.items[view->worst.count - 1]->score_ns;
}

/* By its wakers' queueing, or by the owner of a lock that it lent its priority to. */
static int64_t held_up_before_ns(const struct explain_view *view, const struct wait *wait)
{
    const struct explain_slot *slot = thread_slot(wait->thread, view->slot);
    int64_t queued_ns = chain_queued_before_ns(view->chains, wait);
    if (slot->inversion.since_ns <= 0 || wait->kind == WAIT_PREEMPT)
        return queued_ns;
    return MAX(queued_ns, wait_delay_ns(slot->inversion.since_ns, wait->start_ns));
}

static int64_t score_of(struct explain_view *view, const struct wait *wait)
{
    const struct explain_options *options = &view->options;
    if (options->at_ns != TIME_UNKNOWN &&
        (options->at_ns + AT_SLACK_NS <= wait->start_ns ||
         options->at_ns - AT_SLACK_NS >= wait->start_ns + wait->delay_ns))
        return -1;
    if (options->culprit == ID_UNKNOWN)
        return add_ns(wait->delay_ns, view->chains ? held_up_before_ns(view, wait) : 0);
    struct culprit_sum sum = {options->culprit, 0};
    if (wait->delay_ns > bar_ns(view))
        causes_walk(view->engine, wait, add_culprit, &sum);
    return sum.ns ? sum.ns : -1;
}

static void remember_length(struct explain_slot *slot, const struct wait *wait)
{
    struct notable notable = {wait->start_ns + wait->delay_ns, wait->delay_ns};
    if (slot->longest.count < MOST_SIMILAR_KEPT) {
        *ARRAY_PUSH(slot->longest) = notable;
        return;
    }
    struct notable *shortest = slot->longest.items;
    for (struct notable *kept = shortest; kept < slot->longest.items + slot->longest.count; kept++)
        shortest = kept->delay_ns < shortest->delay_ns ? kept : shortest;
    slot->shortest_kept_ns = MIN(shortest->delay_ns, notable.delay_ns);
    if (notable.delay_ns > shortest->delay_ns)
        *shortest = notable;
}

static void on_wait(void *self, const struct wait *wait)
{
    struct explain_view *view = self;
    struct explain_slot *slot = thread_slot(wait->thread, view->slot);
    slot->waited_ns = add_ns(slot->waited_ns, wait->delay_ns);
    if (wait->delay_ns > slot->shortest_kept_ns &&
        (view->chains || wait->delay_ns >= bar_ns(view) / 2))
        remember_length(slot, wait);
    int64_t score_ns = score_of(view, wait);
    if (unlikely(score_ns > bar_ns(view))) {
        if (view->worst.count == view->options.count)
            explanation_free(view->worst.items[--view->worst.count]);
        size_t at = view->worst.count;
        *ARRAY_PUSH(view->worst) = NULL;
        for (; at && view->worst.items[at - 1]->score_ns < score_ns; at--)
            view->worst.items[at] = view->worst.items[at - 1];
        view->worst.items[at] = explain(view, wait, score_ns);
    }
    if (wait->kind != WAIT_PREEMPT)
        slot->inversion.since_ns = TIME_UNKNOWN;
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct explain_view *view = self;
    ((struct explain_slot *)thread_slot(slice->thread, view->slot))->last_stack = slice->end_stack;
}

static void on_event(void *self, const struct event *event)
{
    struct explain_view *view = self;
    if (likely(event->type != EVENT_BOOST) || event->boost.new_prio >= event->boost.old_prio)
        return;
    const struct thread *owner = engine_thread(view->engine, event->tid);
    const struct thread *donor = engine_thread(view->engine, event->boost.donor_tid);
    struct explain_slot *slot =
        donor && owner && donor != owner ? thread_slot(donor, view->slot) : NULL;
    /* The first is the lock's owner. Any more are those whom that one is blocked on. */
    if (slot && slot->inversion.since_ns <= MAX(donor->last_end_ns, 0)) {
        slot->inversion = (struct inversion){event->time_ns, owner->id};
        slot->inversion.owner.prio = event->boost.old_prio;
    }
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* The median gap, if at least half of all gaps are within a fifth of it. */
static int64_t usual_gap_ns(int64_t *ends_ns, size_t count)
{
    if (count < 3)
        return TIME_UNKNOWN;
    qsort(ends_ns, count, sizeof *ends_ns, ascending);
    int64_t *gaps_ns = ends_ns;
    for (size_t i = 1; i < count; i++)
        gaps_ns[i - 1] = ends_ns[i] - ends_ns[i - 1];
    qsort(gaps_ns, --count, sizeof *gaps_ns, ascending);
    int64_t median_ns = gaps_ns[count / 2];
    size_t near = 0;
    for (size_t i = 0; i < count; i++)
        near += llabs(gaps_ns[i] - median_ns) <= median_ns / 5;
    return near > count / 2 ? median_ns : TIME_UNKNOWN;
}

static struct pattern find_pattern(const struct explain_slot *slot, int64_t delay_ns)
{
    struct pattern pattern = {.waited_ns = slot->waited_ns,
                              .more =
                                  slot->shortest_kept_ns && slot->shortest_kept_ns >= delay_ns / 2};
    int64_t ends_ns[MOST_SIMILAR_KEPT];
    for (size_t i = 0; i < slot->longest.count; i++) {
        struct notable notable = slot->longest.items[i];
        if (notable.delay_ns >= delay_ns / 2 && notable.delay_ns / 2 <= delay_ns) {
            ends_ns[pattern.count++] = notable.end_ns;
            pattern.similar_ns = add_ns(pattern.similar_ns, notable.delay_ns);
        }
    }
    pattern.usual_gap_ns = pattern.more ? TIME_UNKNOWN : usual_gap_ns(ends_ns, pattern.count);
    return pattern;
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct explain_view *view = self;
    struct explain_slot *slot = thread_slot(thread, view->slot);
    for (size_t i = 0; slot->explained && i < view->worst.count; i++)
        if (view->worst.items[i]->serial == thread->serial)
            view->worst.items[i]->pattern = find_pattern(slot, view->worst.items[i]->wait.delay_ns);
    free(slot->longest.items);
    slot->longest.items = NULL;
}

struct explain_view *explain_view_new(struct engine *engine, const struct explain_options *options)
{
    struct explain_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->options = *options;
    view->slot = engine_reserve_slot(engine, sizeof(struct explain_slot));
    view->chains = options->chain ? chain_tracker_new(engine) : NULL;
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .event = on_event,
                                              .thread_end = on_thread_end});
    return view;
}

void explain_view_free(struct explain_view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->worst.count; i++)
        explanation_free(view->worst.items[i]);
    free(view->worst.items);
    chain_tracker_free(view->chains);
    free(view);
}

size_t explain_view_result(struct explain_view *view, struct explanation *const **explanations)
{
    *explanations = view->worst.items;
    return view->worst.count;
}
