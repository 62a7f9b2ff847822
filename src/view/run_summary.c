#include "view/run_summary.h"

#include <math.h>

#include "base/idmap.h"
#include "view/lengths.h"
#include "view/sorter.h"

struct thread_tally {
    struct thread_summary summary;
    int64_t cpu_changes;
    unsigned idle_cpus; /* that it left idle, and that still are: it may have died since */
    bool ended;
};

struct cpu_tally {
    struct cpu_summary summary;
    bool ever_ran;
    struct thread *idled_by; /* held */
    const char *idle_callchain;
    struct idmap chains; /* by the address of the callchain */
};

struct run_summary {
    struct engine *engine;
    size_t slot;
    struct summary_totals totals;
    int64_t first_switch_ns, last_switch_ns;
    ARRAY(struct cpu_tally) cpus;
    struct sorter *threads;
};

/* An unfinished length is only a lower bound, so it cannot lower the minimum. */
static inline void stats_add(struct length_stats *stats, int64_t length_ns, bool finished)
{
    if (!stats->count++ || (finished && length_ns < stats->min_ns))
        stats->min_ns = length_ns;
    stats->max_ns = MAX(stats->max_ns, length_ns);
    stats->total_ns = add_lengths(stats->total_ns, length_ns);
    stats->sum_of_squares += (double)length_ns * (double)length_ns;
}

int64_t stats_mean_ns(const struct length_stats *stats)
{
    return stats->count ? stats->total_ns / stats->count : TIME_UNKNOWN;
}

double stats_error_percent(const struct length_stats *stats)
{
    if (stats->count < 2 || !stats->total_ns)
        return 0;
    double count = (double)stats->count;
    double mean = (double)stats->total_ns / count;
    double variance = (stats->sum_of_squares - mean * mean * count) / (count - 1);
    return variance > 0 ? 100 * sqrt(variance / count) / mean : 0;
}

static struct thread_tally *tally_of(const struct run_summary *summary, const struct thread *thread)
{
    return thread_slot(thread, summary->slot);
}

static struct cpu_tally *cpu_at(struct run_summary *summary, unsigned cpu)
{
    while (unlikely(summary->cpus.count <= cpu))
        *ARRAY_PUSH(summary->cpus) = (struct cpu_tally){0};
    return &summary->cpus.items[cpu];
}

static void file_if_done(struct run_summary *summary, const struct thread *thread)
{
    struct thread_tally *tally = tally_of(summary, thread);
    struct thread_summary *row = &tally->summary;
    if (!tally->ended || tally->idle_cpus || !row->count)
        return;
    row->id = thread->id;
    row->parent_tid = thread->parent_tid;
    row->serial = thread->serial;
    if (!engine_totals(summary->engine)->migrations &&
        !engine_facts(summary->engine)->observes_migrations)
        row->migrations = tally->cpu_changes;
    summary->totals.threads++;
    summary->totals.total_ns = add_lengths(summary->totals.total_ns, row->lengths.total_ns);
    sorter_add(summary->threads, row);
}

static void on_thread_end(void *self, struct thread *thread)
{
    tally_of(self, thread)->ended = true;
    file_if_done(self, thread);
}

static inline void add_run(struct thread_summary *row, const struct timehist_run *run)
{
    row->count++;
    if (likely(run->run_ns != TIME_UNKNOWN))
        stats_add(&row->lengths, run->run_ns, run->ending == RUN_SWITCHED_OUT);
    row->delay_ns = add_lengths(row->delay_ns, MAX(run->delay_ns, 0));
    char state = run->slice->prev_end_state;
    int64_t *off_cpu_ns = state == 'R'   ? &row->preempt_ns
                          : state == 'D' ? &row->iowait_ns
                                         : &row->sleep_ns;
    *off_cpu_ns = add_lengths(*off_cpu_ns, MAX(run->off_cpu_ns, 0));
}

static void add_to_chain(struct cpu_tally *cpu, int64_t idle_ns)
{
    struct idle_chain *chain = idmap_get(&cpu->chains, (uintptr_t)cpu->idle_callchain);
    if (!chain) {
        chain = xcalloc(1, sizeof *chain);
        chain->callchain = cpu->idle_callchain;
        idmap_put(&cpu->chains, (uintptr_t)chain->callchain, chain);
        *ARRAY_PUSH(cpu->summary.chains) = chain;
    }
    chain->idle_ns = add_lengths(chain->idle_ns, idle_ns);
    chain->count++;
}

static void add_idle(struct run_summary *summary, struct cpu_tally *cpu,
                     const struct timehist_run *run)
{
    if (run->ending == RUN_UNFINISHED) {
        cpu->summary.last_idle_ns = run->run_ns;
        cpu->summary.last_callchain = cpu->idle_callchain;
        return;
    }
    if (run->run_ns == TIME_UNKNOWN)
        return;
    cpu->summary.idle_ns = add_lengths(cpu->summary.idle_ns, run->run_ns);
    cpu->summary.idle_count++;
    if (cpu->idled_by)
        add_run(&tally_of(summary, cpu->idled_by)->summary, run);
    if (cpu->idle_callchain)
        add_to_chain(cpu, run->run_ns);
}

static void add_first_idle(struct run_summary *summary, struct cpu_tally *cpu,
                           const struct slice *slice)
{
    const struct engine_totals *totals = engine_totals(summary->engine);
    struct window covered = engine_covered(summary->engine);
    if (slice->start_ns == TIME_UNKNOWN && slice->next && !totals->gaps &&
        !engine_facts(summary->engine)->some_tasks_missing)
        cpu->summary.first_idle_ns = covered.end_ns - covered.start_ns;
}

/* Without schedwhy's own polling, the CPU would have stayed idle. */
static bool counts_as_idle(const struct run_summary *summary, const struct thread *thread)
{
    return thread && (thread->id.tid == IDLE_TID ||
                      (thread->id.pid != ID_UNKNOWN &&
                       thread->id.pid == engine_facts(summary->engine)->recorder_pid));
}

static void pass_idle_on(struct run_summary *summary, struct cpu_tally *cpu,
                         const struct timehist_run *run, bool picked)
{
    const struct slice *slice = run->slice;
    if (counts_as_idle(summary, slice->thread) && counts_as_idle(summary, slice->next) &&
        cpu->idled_by)
        return;
    if (cpu->idled_by) {
        tally_of(summary, cpu->idled_by)->idle_cpus--;
        file_if_done(summary, cpu->idled_by);
        thread_release(cpu->idled_by);
    }
    bool enters_idle =
        picked && counts_as_idle(summary, slice->next) && slice->thread->id.tid != IDLE_TID;
    cpu->idled_by = enters_idle ? thread_hold(slice->thread) : NULL;
    cpu->idle_callchain = enters_idle ? run->callchain : NULL;
    if (enters_idle)
        tally_of(summary, slice->thread)->idle_cpus++;
}

static void extend_span(struct run_summary *summary, const struct slice *slice)
{
    if (unlikely(summary->first_switch_ns == TIME_MAX))
        summary->first_switch_ns = slice->end_ns;
    /* A snapshot gives slices that begin before any switch. */
    if (unlikely(slice->start_ns < summary->first_switch_ns) && slice->start_ns != TIME_UNKNOWN)
        summary->first_switch_ns = slice->start_ns;
    summary->last_switch_ns = slice->end_ns;
}

void run_summary_add(struct run_summary *summary, const struct timehist_run *run, bool in_view,
                     bool picked)
{
    const struct slice *slice = run->slice;
    struct cpu_tally *cpu = cpu_at(summary, (unsigned)slice->cpu);
    bool is_idle = slice->thread->id.tid == IDLE_TID;
    if (likely(slice->next))
        extend_span(summary, slice);
    if (unlikely(!cpu->ever_ran) && is_idle)
        add_first_idle(summary, cpu, slice);
    cpu->ever_ran = true;
    if (in_view) {
        cpu->summary.has_slices = true;
        summary->totals.switches += picked && run->time_ns == slice->end_ns;
        struct thread_tally *tally = tally_of(summary, slice->thread);
        tally->cpu_changes += run->off_cpu_ns != TIME_UNKNOWN && slice->prev_cpu != slice->cpu;
        if (is_idle)
            add_idle(summary, cpu, run);
        else if (picked && !summary->totals.of_idle_time)
            add_run(&tally->summary, run);
    }
    if (summary->totals.of_idle_time)
        pass_idle_on(summary, cpu, run, picked);
}

void run_summary_add_migration(struct run_summary *summary, struct thread *thread)
{
    tally_of(summary, thread)->summary.migrations++;
}

static int by_total(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct thread_summary *a = left;
    const struct thread_summary *b = right;
    int order = COMPARE(b->lengths.total_ns, a->lengths.total_ns);
    return order ? order : COMPARE(a->serial, b->serial);
}

struct run_summary *run_summary_new(struct engine *engine, bool of_idle_time)
{
    struct run_summary *summary = xmalloc(sizeof *summary);
    *summary = (struct run_summary){
        .engine = engine,
        .slot = engine_reserve_slot(engine, sizeof(struct thread_tally)),
        .totals.of_idle_time = of_idle_time,
        .first_switch_ns = TIME_MAX,
        .threads = sorter_new(sizeof(struct thread_summary), SORTER_MEMORY, by_total, NULL),
    };
    engine_observe(
        engine,
        &(struct observer){.self = summary, .thread_end = on_thread_end, .ignores_wakers = true});
    return summary;
}

void run_summary_free(struct run_summary *summary)
{
    if (!summary)
        return;
    for (size_t i = 0; i < summary->cpus.count; i++) {
        struct cpu_tally *cpu = &summary->cpus.items[i];
        thread_release(cpu->idled_by);
        idmap_free(&cpu->chains, free);
        free(cpu->summary.chains.items);
    }
    free(summary->cpus.items);
    sorter_free(summary->threads);
    free(summary);
}

static int by_idle_time(const void *left, const void *right)
{
    const struct idle_chain *a = *(const struct idle_chain *const *)left;
    const struct idle_chain *b = *(const struct idle_chain *const *)right;
    int order = COMPARE(b->idle_ns, a->idle_ns);
    return order ? order : strcmp(a->callchain, b->callchain);
}

const struct summary_totals *run_summary_finish(struct run_summary *summary)
{
    const struct engine_totals *totals = engine_totals(summary->engine);
    struct window window = engine_covered(summary->engine);
    int64_t end_ns = totals->last_ns > window.end_ns ? window.end_ns : summary->last_switch_ns;
    summary->totals.span_ns = wait_delay_ns(MAX(window.start_ns, summary->first_switch_ns), end_ns);
    summary->totals.cpu_count =
        MIN(MAX(totals->cpu_count, engine_facts(summary->engine)->cpu_count), CPU_LIMIT);
    for (unsigned i = 0; i < summary->totals.cpu_count; i++) {
        struct cpu_summary *cpu = &cpu_at(summary, i)->summary;
        ARRAY_SORT(cpu->chains, by_idle_time);
    }
    return &summary->totals;
}

const struct thread_summary *run_summary_next_thread(struct run_summary *summary)
{
    return sorter_next(summary->threads);
}

const struct cpu_summary *run_summary_cpu(const struct run_summary *summary, unsigned cpu)
{
    const struct trace_facts *facts = engine_facts(summary->engine);
    bool recorded = !facts->some_cpus_missing || cpu_mask_has(&facts->recorded_cpus, cpu);
    bool chosen = selection_has_cpu(engine_selection(summary->engine), (int)cpu);
    return recorded && chosen ? &summary->cpus.items[cpu].summary : NULL;
}

const struct error *run_summary_error(const struct run_summary *summary)
{
    return sorter_error(summary->threads);
}
