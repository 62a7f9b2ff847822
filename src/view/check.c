#include "view/check.h"

#include "view/slow.h"

#define AFFECTED_SHARE_DIVISOR 10

struct victim {
    struct histogram waits;
    struct sampler quick, slow;
    uint64_t slow_count;
    int64_t runtime_ns, sleep_ns;
    int64_t open_ns, max_ended_ns;
};

struct cpu_time {
    int64_t known_ns, busy_ns;
};

/* A thread that ended early: whether its share of the time matters is only known at the end. */
struct candidate {
    struct finding finding;
    struct judgement of_all_waits;
};

struct check_view {
    struct engine *engine;
    size_t slot;
    struct check_result result;
    struct limits limits;
    struct string_pool strings;
    struct idmap spending;
    ARRAY(struct candidate) candidates;
    ARRAY(struct finding) findings;
    ARRAY(struct cpu_time) cpus;
    double *busy;
    int64_t most_waited_ns; /* by any thread, for the limit on the share */
    struct task_id most_waited;
};

static void on_wait(void *self, const struct wait *wait)
{
    struct check_view *view = self;
    struct victim *victim = thread_slot(wait->thread, view->slot);
    bool slow = wait_is_slow(wait, view->result.slow_ns);
    victim->slow_count += slow;
    if (wait->end_ns == TIME_UNKNOWN) {
        victim->open_ns = wait->delay_ns;
        victim->max_ended_ns = victim->waits.max_ns;
    }
    if (wait->kind == WAIT_WAKEUP && wait->thread->last_end_ns != TIME_UNKNOWN)
        victim->sleep_ns =
            add_ns(victim->sleep_ns, wait_delay_ns(wait->thread->last_end_ns, wait->start_ns));
    histogram_add(&victim->waits, wait->delay_ns);
    sampler_add(slow ? &victim->slow : &victim->quick, view->engine, wait);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct check_view *view = self;
    while (unlikely(view->cpus.count <= (size_t)slice->cpu))
        *ARRAY_PUSH(view->cpus) = (struct cpu_time){0};
    int64_t length_ns = engine_slice_in_window_ns(view->engine, slice);
    struct cpu_time *cpu = &view->cpus.items[slice->cpu];
    struct victim *victim = thread_slot(slice->thread, view->slot);
    victim->runtime_ns = add_ns(victim->runtime_ns, length_ns);
    /* Whoever leaves at a CPU's first switch has held it since the trace began. */
    if (unlikely(slice->start_ns == TIME_UNKNOWN) && !cpu->known_ns &&
        !engine_totals(view->engine)->gaps)
        length_ns = wait_delay_ns(engine_covered(view->engine).start_ns,
                                  MIN(slice->end_ns, engine_window(view->engine).end_ns));
    cpu->known_ns = add_ns(cpu->known_ns, length_ns);
    cpu->busy_ns = add_ns(cpu->busy_ns, slice->thread->id.tid == IDLE_TID ? 0 : length_ns);
}

static void note_spending(struct check_view *view, const struct thread *thread, int64_t runtime_ns)
{
    for (const struct cgroup *cgroup = thread->cgroup; cgroup && runtime_ns;
         cgroup = cgroup->parent) {
        if (cgroup->settings.quota_ns <= 0)
            continue;
        struct spending *spending = idmap_get(&view->spending, cgroup->settings.id);
        if (!spending)
            idmap_put(&view->spending, cgroup->settings.id,
                      spending = xcalloc(1, sizeof *spending));
        spending->total_ns = add_ns(spending->total_ns, runtime_ns);
        struct spender spender = {thread->id, runtime_ns};
        for (size_t i = 0; i < COUNT_OF(spending->top); i++)
            if (spender.ns > spending->top[i].ns) {
                struct spender displaced = spending->top[i];
                spending->top[i] = spender;
                spender = displaced;
            }
    }
}

static int64_t covered_ns(const struct check_view *view)
{
    struct window covered = engine_covered(view->engine);
    return covered.end_ns - covered.start_ns;
}

static void add_candidate(struct check_view *view, const struct thread *thread,
                          struct victim *victim)
{
    struct candidate *candidate = ARRAY_PUSH(view->candidates);
    bool long_open =
        victim->slow_count && victim->open_ns > covered_ns(view) / AFFECTED_SHARE_DIVISOR;
    candidate->finding = (struct finding){
        .serial = thread->serial,
        .count = victim->waits.count,
        .slow_count = victim->slow_count,
        .total_ns = victim->waits.total_ns,
        .max_ns = victim->waits.max_ns,
        .p50_ns = histogram_percentile_ns(&victim->waits, 0.5),
        .p99_ns = histogram_percentile_ns(&victim->waits, 0.99),
        .runtime_ns = victim->runtime_ns,
        .open_ns = victim->open_ns ? victim->open_ns : TIME_UNKNOWN,
        .starved = long_open && victim->open_ns / 2 > victim->max_ended_ns,
        .background = victim->runtime_ns > victim->sleep_ns || is_kernel_thread(&thread->id),
    };
    struct evidence *slow = victim->slow.evidence, *quick = victim->quick.evidence;
    if (slow)
        candidate->finding.judgement = judge(slow, thread, &view->strings);
    if (slow && quick)
        evidence_merge(slow, quick);
    candidate->of_all_waits = judge(slow ? slow : quick, thread, &view->strings);
}

static void add_to_totals(struct check_view *view, const struct thread *thread,
                          struct victim *victim)
{
    struct check_result *result = &view->result;
    result->waits += victim->waits.count;
    result->total_ns = add_ns(result->total_ns, victim->waits.total_ns);
    const struct evidence *evidence[] = {sampler_settle(&victim->quick),
                                         sampler_settle(&victim->slow)};
    for (size_t i = 0; i < COUNT_OF(evidence); i++)
        result->recorder_ns =
            add_ns(result->recorder_ns, evidence[i] ? evidence[i]->recorder_ns : 0);
    result->untroubled_threads++;
    if (victim->waits.max_ns > result->max_ns) {
        result->max_ns = victim->waits.max_ns;
        result->max_task = thread->id;
    }
    if (victim->waits.total_ns > view->most_waited_ns) {
        view->most_waited_ns = victim->waits.total_ns;
        view->most_waited = thread->id;
    }
    limits_test_waits(&view->limits, &victim->waits, &thread->id);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct check_view *view = self;
    struct victim *victim = thread_slot(thread, view->slot);
    int32_t recorder_pid = engine_facts(view->engine)->recorder_pid;
    bool is_recorder = recorder_pid != ID_UNKNOWN && thread->id.pid == recorder_pid &&
                       !selection_filters_threads(engine_selection(view->engine));
    note_spending(view, thread, victim->runtime_ns);

    if (victim->waits.count && !is_recorder) {
        add_to_totals(view, thread, victim);
        if (victim->slow_count ||
            victim->waits.total_ns > covered_ns(view) / AFFECTED_SHARE_DIVISOR)
            add_candidate(view, thread, victim);
    }
    histogram_free(&victim->waits);
    sampler_free(&victim->quick);
    sampler_free(&victim->slow);
}

struct check_view *check_view_new(struct engine *engine, int64_t slow_ns,
                                  const struct limits *limits)
{
    struct check_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->slot = engine_reserve_slot(engine, sizeof(struct victim));
    view->result.slow_ns = slow_ns;
    view->result.max_task = TASK_UNKNOWN;
    if (limits)
        view->limits = *limits;
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .thread_end = on_thread_end,
                                              .ignores_wakers = true});
    return view;
}

void check_view_free(struct check_view *view)
{
    if (!view)
        return;
    string_pool_free(&view->strings);
    idmap_free(&view->spending, free);
    free(view->candidates.items);
    free(view->findings.items);
    free(view->cpus.items);
    free(view->busy);
    free(view);
}

static int worst_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->starved != b->starved)
        return COMPARE(b->starved, a->starved);
    if (a->leads != b->leads)
        return COMPARE(b->leads, a->leads);
    if (a->background != b->background)
        return COMPARE(a->background, b->background);
    if (a->judgement.judged_ns != b->judgement.judged_ns)
        return COMPARE(b->judgement.judged_ns, a->judgement.judged_ns);
    return COMPARE(a->serial, b->serial);
}

static void settle_candidates(struct check_view *view)
{
    for (size_t i = 0; i < view->candidates.count; i++) {
        struct finding finding = view->candidates.items[i].finding;
        bool waits_much = finding.total_ns > view->result.span_ns / AFFECTED_SHARE_DIVISOR;
        if (waits_much)
            finding.judgement = view->candidates.items[i].of_all_waits;
        else if (!finding.slow_count)
            continue;
        enum verdict verdict = finding.judgement.verdict;
        finding.background |= verdict == VERDICT_UNKNOWN;
        finding.leads = waits_much && !finding.background;
        finding.background &=
            !finding.starved && verdict != VERDICT_QUOTA && verdict != VERDICT_PINNED;
        *ARRAY_PUSH(view->findings) = finding;
    }
    ARRAY_SORT(view->findings, worst_first);
}

const struct check_result *check_view_result(struct check_view *view)
{
    struct check_result *result = &view->result;
    if (view->busy)
        return result;
    result->span_ns = covered_ns(view);
    settle_candidates(view);
    limits_test(&view->limits, METRIC_SHARE,
                share_in_percent_units(view->most_waited_ns, result->span_ns), &view->most_waited);
    result->findings = view->findings.items;
    result->finding_count = view->findings.count;
    result->untroubled_threads -= view->findings.count;
    result->dropped_waits = engine_totals(view->engine)->dropped_waits;
    result->facts = engine_facts(view->engine);
    result->cpu_count = MAX(result->facts->cpu_count, engine_totals(view->engine)->cpu_count);
    result->busy = view->busy = xcalloc(result->cpu_count, sizeof *view->busy);
    for (unsigned i = 0; i < result->cpu_count; i++) {
        struct cpu_time cpu = i < view->cpus.count ? view->cpus.items[i] : (struct cpu_time){0};
        view->busy[i] = cpu.known_ns ? (double)cpu.busy_ns / (double)cpu.known_ns : -1;
    }
    result->spending = &view->spending;
    result->limits = &view->limits;
    return result;
}
