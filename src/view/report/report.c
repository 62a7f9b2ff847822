#include "view/report/report.h"

#include "view/slow.h"

#define MOST_VICTIMS 200
#define MOST_MARKED 4000
#define MOST_ENDED_THREADS 8192
/* A sleeper's worst wait is what a verdict points to, though CPU-bound threads wait for longer. */
#define SLEEPER_WEIGHT 16
/* Half the share that makes a victim, since the trace is not over yet. */
#define BUSY_WAITER_DIVISOR 20

struct waiter {
    struct histogram waits;
    struct marked_wait *worst; /* may be NULL */
    uint64_t serial;
    bool had_slow_wait;
};

struct report_view {
    struct engine *engine;
    size_t slot; /* points to a waiter */
    int64_t slow_ns;
    struct check_view *check;
    struct blame_view *blame;
    struct wait_marker marker;
    struct best slow, quick; /* marked waits */
    struct best waiters;
    struct marked_wait *spare;
    struct cpu_mask switched_cpus;
    struct report report;
};

static struct waiter **waiter_of(const struct report_view *view, const struct thread *thread)
{
    return thread_slot(thread, view->slot);
}

static void waiter_free(void *item)
{
    struct waiter *waiter = item;
    if (!waiter)
        return;
    histogram_free(&waiter->waits);
    free(waiter->worst);
    free(waiter);
}

/* With no slow wait, a thread can be a victim only by waiting for much of the time. */
static bool may_be_victim(const struct waiter *waiter, bool slow, struct window covered)
{
    return slow ||
           waiter->waits.total_ns > (covered.end_ns - covered.start_ns) / BUSY_WAITER_DIVISOR;
}

static void keep_wait(struct report_view *view, const struct wait *wait, bool slow,
                      struct waiter *record_holder)
{
    struct marked_wait *marked = view->spare ? view->spare : xmalloc(sizeof *marked);
    mark_wait(&view->marker, view->engine, wait, slow, marked);
    if (record_holder && !record_holder->worst)
        record_holder->worst = xmalloc(sizeof *marked);
    if (record_holder)
        *record_holder->worst = *marked;
    view->spare = best_offer(slow ? &view->slow : &view->quick, wait->delay_ns, marked);
    int64_t weight = record_holder && slow && wait->kind == WAIT_WAKEUP ? SLEEPER_WEIGHT : 1;
    close_ups_claim(view->report.close_ups, wait,
                    MIN(wait->delay_ns, TIME_MAX / SLEEPER_WEIGHT) * weight);
}

static bool is_recorder(const struct engine *engine, const struct thread *thread)
{
    return thread->id.pid != ID_UNKNOWN && thread->id.pid == engine_facts(engine)->recorder_pid &&
           !selection_filters_threads(engine_selection(engine));
}

static void on_wait(void *self, const struct wait *wait)
{
    struct report_view *view = self;
    struct report *report = &view->report;
    if (unlikely(is_recorder(view->engine, wait->thread)))
        return;
    struct waiter **waiter = waiter_of(view, wait->thread);
    if (unlikely(!*waiter))
        *waiter = xcalloc(1, sizeof **waiter);
    bool slow = wait_is_slow(wait, view->slow_ns);
    bool is_record = wait->delay_ns > (*waiter)->waits.max_ns;
    struct window covered = engine_covered(view->engine);
    histogram_add(&(*waiter)->waits, wait->delay_ns);
    is_record = is_record && may_be_victim(*waiter, slow, covered);
    if (unlikely(is_record || best_admits(slow ? &view->slow : &view->quick, wait->delay_ns)))
        keep_wait(view, wait, slow, is_record ? *waiter : NULL);
    report->slow_waits += slow;
    (*waiter)->had_slow_wait |= slow;
    histogram_add(&report->by_kind[wait->kind], wait->delay_ns);
    int64_t end_ns = MIN(wait->start_ns + wait->delay_ns, covered.end_ns);
    overview_add_wait(&report->overview, wait_delay_ns(covered.start_ns, end_ns), wait->delay_ns);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct report_view *view = self;
    unsigned cpu = (unsigned)slice->cpu;
    struct window covered = engine_covered(view->engine);
    struct kept_slice kept = {slice->start_ns, slice->start_ns + slice->duration_ns,
                              slice->thread->id};
    bool is_first = !cpu_mask_has(&view->switched_cpus, cpu);
    cpu_mask_add(&view->switched_cpus, cpu);
    if (unlikely(slice->duration_ns == TIME_UNKNOWN)) {
        /* Whoever leaves at a CPU's first switch has held it since the trace began. */
        if (!is_first || slice->start_ns != TIME_UNKNOWN || engine_totals(view->engine)->gaps)
            return;
        kept.end_ns = slice->end_ns;
    }
    kept.start_ns = MAX(kept.start_ns, covered.start_ns);
    kept.end_ns = MIN(kept.end_ns, covered.end_ns);
    if (kept.start_ns >= kept.end_ns)
        return;
    overview_add_slice(&view->report.overview, cpu, kept.start_ns - covered.start_ns,
                       kept.end_ns - covered.start_ns, kept.task.tid != IDLE_TID);
    close_ups_add_slice(view->report.close_ups, cpu, &kept);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct report_view *view = self;
    struct waiter **waiter = waiter_of(view, thread);
    if (!*waiter)
        return;
    (*waiter)->serial = thread->serial;
    int64_t score = (*waiter)->waits.total_ns + ((*waiter)->had_slow_wait ? TIME_MAX : 0);
    waiter_free(best_offer(&view->waiters, score, *waiter));
    *waiter = NULL;
}

struct report_view *report_view_new(struct engine *engine, int64_t slow_ns)
{
    struct report_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->slot = engine_reserve_slot(engine, sizeof(struct waiter *));
    view->slow_ns = slow_ns;
    view->check = check_view_new(engine, slow_ns, NULL);
    view->blame = blame_view_new(engine, BLAME_THREADS, slow_ns);
    view->marker = NEW_WAIT_MARKER;
    view->slow.most = MOST_MARKED;
    view->quick.most = MOST_EXPLAINED;
    view->waiters.most = MOST_ENDED_THREADS;
    view->report.close_ups = close_ups_new();
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .thread_end = on_thread_end});
    return view;
}

void report_view_free(struct report_view *view)
{
    if (!view)
        return;
    struct report *report = &view->report;
    check_view_free(view->check);
    blame_view_free(view->blame);
    wait_marker_free(&view->marker);
    best_free(&view->slow, free);
    best_free(&view->quick, free);
    best_free(&view->waiters, waiter_free);
    free(view->spare);
    free(report->victims.items);
    free(report->marked.items);
    histogram_free(&report->all_waits);
    for (size_t kind = 0; kind < COUNT_OF(report->by_kind); kind++)
        histogram_free(&report->by_kind[kind]);
    overview_free(&report->overview);
    close_ups_free(report->close_ups);
    free(view);
}

static void list_victim(struct report_view *view, const struct finding *finding)
{
    struct report_victim *victim = ARRAY_PUSH(view->report.victims);
    *victim = (struct report_victim){.finding = finding};
    for (size_t i = 0; i < view->waiters.list.count && !victim->waits; i++) {
        const struct waiter *waiter = view->waiters.list.items[i].item;
        if (waiter->serial == finding->serial)
            *victim = (struct report_victim){finding, &waiter->waits, waiter->worst};
    }
    if (victim->worst)
        *ARRAY_PUSH(view->report.marked) = victim->worst;
}

/* Past the limit, a verdict that has not come up yet still gets its first victim. */
static void list_victims(struct report_view *view)
{
    const struct check_result *check = view->report.check;
    unsigned verdicts = 0;
    for (size_t i = 0; i < check->finding_count; i++) {
        unsigned verdict = 1U << check->findings[i].judgement.verdict;
        if (i < MOST_VICTIMS || !(verdicts & verdict))
            list_victim(view, &check->findings[i]);
        verdicts |= verdict;
    }
}

static void list_marked(struct report *report, struct best *waits, size_t most)
{
    best_sort(waits);
    for (size_t i = 0; i < waits->list.count && report->marked.count < most; i++) {
        const struct marked_wait *wait = waits->list.items[i].item;
        bool listed = false;
        for (size_t j = 0; j < report->victims.count; j++) {
            const struct marked_wait *worst = report->victims.items[j].worst;
            listed |= worst && worst->serial == wait->serial && worst->start_ns == wait->start_ns;
        }
        if (!listed)
            *ARRAY_PUSH(report->marked) = wait;
    }
}

const struct report *report_view_result(struct report_view *view)
{
    struct report *report = &view->report;
    report->covered = engine_covered(view->engine);
    report->check = check_view_result(view->check);
    report->blame = blame_view_result(view->blame);
    report->explanations = &view->marker.explanations;
    list_victims(view);
    list_marked(report, &view->slow, SIZE_MAX);
    list_marked(report, &view->quick, MOST_EXPLAINED);
    for (size_t kind = 0; kind < COUNT_OF(report->by_kind); kind++)
        histogram_merge(&report->all_waits, &report->by_kind[kind]);
    report->column_count =
        overview_reach(&report->overview, report->covered.end_ns - report->covered.start_ns) + 1;
    close_ups_finish(report->close_ups);
    return report;
}
