/* When a waiter was throttled: as the live probe observed it, or as a foreign trace suggests. */

#include "engine/history.h"

/* Nearly every quota has the kernel's default period, and other steps prove too little. */
#define PERIOD_NS (100 * NS_PER_MS)
#define MOST_PERIODS_APART 20
/* On an idle CPU the thread runs as soon as the period ends. On a busy one it may need a tick. */
#define TIGHT_STEP_NS (500 * NS_PER_US)
#define LOOSE_STEP_NS (4500 * NS_PER_US)
/* A fair scheduler lets no thread keep an equal waiting for this long. */
#define UNFAIR_HOLD_NS (20 * NS_PER_MS)
/* A wakeup takes a moment to reach the queue, and the CPU may go idle meanwhile. */
#define WAKEUP_IN_FLIGHT_NS (200 * NS_PER_US)

struct throttle_history {
    struct idmap spans_by_cpu;
};

static void free_spans(void *spans)
{
    free(((struct spans *)spans)->items);
    free(spans);
}

void throttle_history_free(struct throttle_history *throttles)
{
    if (throttles)
        idmap_free(&throttles->spans_by_cpu, free_spans);
    free(throttles);
}

void throttle_observe(struct engine *engine, const struct event *event)
{
    struct cgroup *cgroup = engine_cgroup(engine, event->throttle.cgroup_id);
    if (!cgroup)
        return;
    if (!cgroup->throttles)
        cgroup->throttles = xcalloc(1, sizeof *cgroup->throttles);
    struct spans *spans = idmap_get(&cgroup->throttles->spans_by_cpu, event->cpu);
    if (!spans)
        idmap_put(&cgroup->throttles->spans_by_cpu, event->cpu, spans = xcalloc(1, sizeof *spans));
    struct span span = {event->throttle.start_ns, event->throttle.end_ns};
    if (span.end_ns == TIME_UNKNOWN)
        span.end_ns = TIME_MAX;
    struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    /* News of the span that is open replaces it, or ends it if a later one has begun. */
    if (last && last->end_ns == TIME_MAX) {
        if (span.start_ns <= last->start_ns)
            spans->count--;
        else
            last->end_ns = span.start_ns;
    }
    if (span.end_ns > span.start_ns)
        spans_add(engine, spans, span);
}

static void add_found(struct history *history, struct span span, const struct stay *stay,
                      struct cgroup *limiter)
{
    *ARRAY_PUSH(history->scratch) = (struct throttled_span){
        MAX(span.start_ns, stay->start_ns), MIN(span.end_ns, stay->end_ns), limiter};
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct throttled_span *)left)->start_ns,
                   ((const struct throttled_span *)right)->start_ns);
}

static void find_observed(struct history *history, struct cgroup *cgroup, const struct stay *stay)
{
    for (; cgroup; cgroup = cgroup->parent) {
        const struct spans *spans =
            cgroup->throttles ? idmap_get(&cgroup->throttles->spans_by_cpu, (uint64_t)stay->cpu)
                              : NULL;
        for (size_t i = spans ? spans->count : 0; i && spans->items[i - 1].end_ns > stay->start_ns;
             i--)
            if (spans->items[i - 1].start_ns < stay->end_ns)
                add_found(history, spans->items[i - 1], stay, cgroup);
    }
    ARRAY_SORT(history->scratch, by_start);
}

static bool whole_periods_apart(int64_t earlier_ns, int64_t later_ns, int64_t slack_ns)
{
    int64_t apart_ns = later_ns - earlier_ns + slack_ns;
    return earlier_ns > 0 && apart_ns >= 0 && apart_ns <= MOST_PERIODS_APART * PERIOD_NS &&
           apart_ns % PERIOD_NS <= 2 * slack_ns;
}

void throttle_follow_period(struct engine *engine, struct thread *thread, struct span wait)
{
    struct queue_history *queues = queues_of(thread);
    struct span last = queues->last_long_wait;
    bool on_idle_cpu = engine->history->logs.items[thread->cpu].long_idle_end_ns > wait.start_ns;
    if (!on_idle_cpu && wait.end_ns - wait.start_ns < UNFAIR_HOLD_NS)
        return;
    bool stepped = wait.end_ns - last.end_ns > LOOSE_STEP_NS &&
                   whole_periods_apart(last.end_ns, wait.end_ns, LOOSE_STEP_NS);
    queues->steps = stepped ? queues->steps + 1 : 0;
    queues->in_step = queues->steps >= 2 ||
                      (stepped && whole_periods_apart(last.end_ns, wait.end_ns, TIGHT_STEP_NS));
    queues->starts_in_step = whole_periods_apart(last.start_ns, wait.start_ns, TIGHT_STEP_NS);
    queues->last_long_wait = wait;
    if (on_idle_cpu && thread->marks.left_runnable && !queues->moved_unseen && !queues->moves.count)
        engine->history->throttle_end_ns = wait.end_ns;
}

static bool same_process(const struct thread *a, const struct thread *b)
{
    return a->id.pid != ID_UNKNOWN && a->id.pid == b->id.pid;
}

/* What a stay shows. */
struct signs {
    int64_t first_ns, last_ns; /* from the start of the first telling entry to the last's end */
    int64_t idle_ns;
    bool went_idle; /* with the thread already on its queue */
    int64_t lesser_ns, longest_equal_ns;
};

static void add_sign(struct signs *signs, struct span seen)
{
    signs->first_ns = MIN(signs->first_ns, seen.start_ns);
    signs->last_ns = seen.end_ns;
}

static struct signs read_signs(const struct cpu_log *log, const struct wait *wait,
                               const struct stay *stay)
{
    struct signs signs = {.first_ns = TIME_MAX};
    int prio = wait->task->prio;
    int64_t queued_ns =
        stay->start_ns +
        (wait->kind == WAIT_PREEMPT && stay->start_ns == wait->start_ns ? 0 : WAKEUP_IN_FLIGHT_NS);
    const struct entry *holder = NULL;
    int64_t held_ns = 0;
    bool lifted = false;
    for (size_t at = entry_at(log, stay->start_ns);
         at < log->entries.count && log->entries.items[at].start_ns < stay->end_ns; at++) {
        const struct entry *entry = &log->entries.items[at];
        struct span seen = {MAX(entry->start_ns, stay->start_ns),
                            MIN(entry_end_ns(log, at), stay->end_ns)};
        int64_t length_ns = seen.end_ns - seen.start_ns;
        if (entry->cause == CAUSE_IDLE) {
            signs.went_idle |= entry->start_ns >= queued_ns && at && entry[-1].cause == CAUSE_TASK;
            signs.idle_ns += length_ns;
            lifted = false;
            add_sign(&signs, seen);
        } else if (entry->cause == CAUSE_TASK && same_process(entry->thread, wait->thread)) {
            /* Its siblings share its quota, so what follows them is ordinary queueing. */
            lifted |= signs.last_ns - signs.first_ns >= TELLING_IDLE_NS;
        } else if (entry->cause == CAUSE_TASK && entry->prio >= MAX(prio, PRIO_FIRST_FAIR) &&
                   !lifted) {
            /* A kworker that cuts in for a moment does not end another thread's hold. */
            if (holder && holder->thread == entry->thread) {
                held_ns += length_ns;
            } else if (length_ns >= NS_PER_MS || !holder) {
                holder = entry;
                held_ns = length_ns;
            }
            signs.longest_equal_ns = MAX(signs.longest_equal_ns, held_ns);
            signs.lesser_ns += entry->prio > prio ? length_ns : 0;
            add_sign(&signs, seen);
        }
    }
    return signs;
}

static bool idle_shows_throttling(const struct history *history, const struct wait *wait,
                                  const struct signs *signs)
{
    const struct queue_history *queues = queues_of(wait->thread);
    if (signs->idle_ns < TELLING_IDLE_NS)
        return false;
    if (signs->went_idle)
        return true;
    /* Woken onto an idle CPU: a slow exit from idle looks the same, but keeps no period. */
    if (queues->in_step && (!queues->starts_in_step || signs->idle_ns >= TELLING_HOLD_NS))
        return true;
    return queues->ended && signs->idle_ns >= 2 * TELLING_IDLE_NS &&
           whole_periods_apart(history->throttle_end_ns, wait->end_ns, TIGHT_STEP_NS);
}

static bool work_shows_throttling(const struct wait *wait, const struct signs *signs)
{
    /* A woken thread can also be held up by lesser work that cannot be preempted. */
    int64_t enough_ns = prio_is_realtime(wait->task->prio) ? TELLING_HOLD_NS : UNFAIR_HOLD_NS;
    if (wait->kind == WAIT_PREEMPT && signs->lesser_ns >= enough_ns &&
        signs->longest_equal_ns >= enough_ns)
        return true;
    return queues_of(wait->thread)->in_step && signs->longest_equal_ns >= UNFAIR_HOLD_NS;
}

static void infer(struct history *history, const struct wait *wait, const struct stay *stay)
{
    const struct cpu_log *log = &history->logs.items[stay->cpu];
    const struct queue_history *queues = queues_of(wait->thread);
    bool worth_reading = log->long_idle_end_ns > stay->start_ns ||
                         log->long_hold_end_ns > stay->start_ns || queues->in_step ||
                         (!queues->ended && stay->end_ns - log->holder.start_ns >= TELLING_IDLE_NS);
    if (!worth_reading || !log->entries.count || queues->moved_unseen)
        return;
    struct signs signs = read_signs(log, wait, stay);
    if (idle_shows_throttling(history, wait, &signs) || work_shows_throttling(wait, &signs))
        add_found(history, (struct span){signs.first_ns, signs.last_ns}, stay, NULL);
}

void throttle_find(struct engine *engine, const struct wait *wait, const struct stay *stay)
{
    struct history *history = engine->history;
    history->scratch.count = 0;
    find_observed(history, wait->thread->cgroup, stay);
    if (!history->scratch.count && must_infer_throttling(engine, wait, *stay))
        infer(history, wait, stay);
}
