#include "view/top.h"

#include <stdio.h>

#include "view/cgroup_name.h"

/* For each unit. The least troubled of the rest are forgotten, so that churn costs no memory. */
#define MOST_DEAD_ROWS 500
/* In one interval; a wait that is the interval's longest so far is explained regardless. */
#define EXPLANATIONS_PER_INTERVAL 200U
#define ALWAYS_WORTH_EXPLAINING_NS NS_PER_MS

/* What a thread has gathered since it was last added to its rows. */
struct gathered {
    struct histogram waits;
    struct sampler causes;
    int64_t in_interval_ns;
};

struct top_slot {
    struct gathered *gathered;
    struct explanation *worst;
    int64_t explained_ns;
    unsigned row_count; /* of which it is the sufferer */
};

struct top_view {
    struct engine *engine;
    size_t slot;
    struct idmap rows[TOP_UNIT_COUNT];
    ARRAY(struct thread *) waiters; /* held: those that have gathered something */
    ARRAY(struct top_cpu) cpus;
    ARRAY(struct top_row *) listed;
    uint64_t interval;
    bool started;
    int64_t since_ns, interval_start_ns, window_end_ns;
    unsigned explained;
    int64_t longest_in_interval_ns;
};

static struct top_slot *slot_of(const struct top_view *view, const struct thread *thread)
{
    return thread_slot(thread, view->slot);
}

static void history_add(struct top_history *history, uint64_t interval, double value)
{
    for (uint64_t at = MAX(history->last_interval, interval - MIN(interval, TOP_HISTORY));
         at < interval;)
        history->values[++at % TOP_HISTORY] = 0;
    history->last_interval = interval;
    history->values[interval % TOP_HISTORY] += (float)value;
}

double top_history_at(const struct top_history *history, uint64_t interval, unsigned age)
{
    bool kept = age < MIN(interval, TOP_HISTORY) && interval - age <= history->last_interval;
    return kept ? history->values[(interval - age) % TOP_HISTORY] : 0;
}

static struct top_cpu *cpu_of(struct top_view *view, int cpu)
{
    while (view->cpus.count <= (size_t)cpu)
        *ARRAY_PUSH(view->cpus) = (struct top_cpu){.busy = -1};
    return &view->cpus.items[cpu];
}

/* Only the first event fixes the window. */
static void start_first_interval(struct top_view *view)
{
    view->started = true;
    view->since_ns = view->interval_start_ns = engine_covered(view->engine).start_ns;
    view->window_end_ns = engine_window(view->engine).end_ns;
}

/* The part of a span that lies in the interval under way. */
static inline int64_t in_interval_ns(struct top_view *view, int64_t start_ns, int64_t end_ns)
{
    if (unlikely(!view->started))
        start_first_interval(view);
    return wait_delay_ns(MAX(start_ns, view->interval_start_ns), MIN(end_ns, view->window_end_ns));
}

static void explain_if_affordable(struct top_view *view, struct top_slot *slot,
                                  const struct wait *wait)
{
    unsigned allowance =
        EXPLANATIONS_PER_INTERVAL / (wait->delay_ns < ALWAYS_WORTH_EXPLAINING_NS ? 2U : 1U);
    if (view->explained >= allowance && wait->delay_ns <= view->longest_in_interval_ns)
        return;
    view->explained++;
    /* A queue that keeps growing must not make every wait the longest. */
    view->longest_in_interval_ns =
        MAX(view->longest_in_interval_ns, wait->delay_ns + wait->delay_ns / 8);
    explanation_free(slot->worst);
    slot->worst = explanation_new(view->engine, wait);
    slot->explained_ns = wait->delay_ns;
}

static inline struct gathered *gather(struct top_view *view, const struct wait *wait)
{
    struct top_slot *slot = slot_of(view, wait->thread);
    if (unlikely(!slot->gathered)) {
        slot->gathered = xcalloc(1, sizeof *slot->gathered);
        *ARRAY_PUSH(view->waiters) = thread_hold(wait->thread);
    }
    if (unlikely(wait->delay_ns > slot->explained_ns))
        explain_if_affordable(view, slot, wait);
    /* What came before this interval was counted then, as an open wait. */
    int64_t recent_ns = in_interval_ns(view, wait->start_ns, wait->start_ns + wait->delay_ns);
    struct top_cpu *cpu = cpu_of(view, wait->cpu);
    slot->gathered->in_interval_ns = add_ns(slot->gathered->in_interval_ns, recent_ns);
    cpu->waited_ns = add_ns(cpu->waited_ns, recent_ns);
    return slot->gathered;
}

static void on_wait(void *self, const struct wait *wait)
{
    struct top_view *view = self;
    struct gathered *gathered = gather(view, wait);
    histogram_add(&gathered->waits, wait->delay_ns);
    sampler_add(&gathered->causes, view->engine, wait);
}

static void count_slice(struct top_view *view, const struct slice *slice, int64_t end_ns)
{
    struct top_cpu *cpu = cpu_of(view, slice->cpu);
    int64_t length_ns = in_interval_ns(view, slice->start_ns, end_ns);
    cpu->known_ns = add_ns(cpu->known_ns, length_ns);
    cpu->busy_ns = add_ns(cpu->busy_ns, slice->thread->id.tid == IDLE_TID ? 0 : length_ns);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    if (slice->duration_ns != TIME_UNKNOWN)
        count_slice(self, slice, slice->start_ns + slice->duration_ns);
}

struct top_view *top_view_new(struct engine *engine)
{
    struct top_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->slot = engine_reserve_slot(engine, sizeof(struct top_slot));
    engine_observe(engine,
                   &(struct observer){.self = view, .wait = on_wait, .slice_end = on_slice_end});
    return view;
}

/* A thread's explanation lives as long as some row shows it, or it may still join one. */
static void drop_unshown_explanation(struct top_slot *slot)
{
    if (slot->row_count || slot->gathered)
        return;
    explanation_free(slot->worst);
    slot->worst = NULL;
    slot->explained_ns = 0;
}

static void set_sufferer(struct top_view *view, struct top_row *row, struct thread *thread)
{
    if (thread)
        slot_of(view, thread_hold(thread))->row_count++;
    if (row->sufferer) {
        slot_of(view, row->sufferer)->row_count--;
        drop_unshown_explanation(slot_of(view, row->sufferer));
        thread_release(row->sufferer);
    }
    row->sufferer = thread;
}

static void free_row(struct top_view *view, struct top_row *row)
{
    set_sufferer(view, row, NULL);
    histogram_free(&row->waits);
    evidence_free(&row->evidence);
    free(row);
}

static struct top_row *row_for(struct top_view *view, enum top_unit unit,
                               const struct thread *thread)
{
    bool by_process = unit == TOP_PROCESSES && thread->id.pid != ID_UNKNOWN;
    uint64_t key = by_process ? (uint64_t)thread->id.pid << 1 | 1 : thread->serial << 1;
    if (unit == TOP_CGROUPS)
        key = thread->cgroup ? thread->cgroup->settings.id : NO_CGROUP;
    struct top_row *row = idmap_get(&view->rows[unit], key);
    if (!row) {
        idmap_put(&view->rows[unit], key, row = xcalloc(1, sizeof *row));
        row->key = key;
        row->task = TASK_UNKNOWN;
    }
    const struct thread *leader = by_process ? engine_thread(view->engine, thread->id.pid) : thread;
    if (unit != TOP_CGROUPS && ((leader && leader->id.named) || !row->task.named))
        row->task = leader && leader->id.named ? leader->id : thread->id;
    if (by_process)
        row->task.tid = row->task.pid = thread->id.pid;
    return row;
}

static void empty_gathered(struct top_view *view, struct thread *thread)
{
    struct top_slot *slot = slot_of(view, thread);
    histogram_free(&slot->gathered->waits);
    sampler_free(&slot->gathered->causes);
    free(slot->gathered);
    slot->gathered = NULL;
    drop_unshown_explanation(slot);
    thread_release(thread);
}

/* Once the trace has gone past the window, the engine's open waits are those of a later time. */
static bool is_waiting(const struct top_view *view, struct thread *thread, struct wait *open)
{
    return engine_totals(view->engine)->last_ns <= view->window_end_ns &&
           engine_open_wait(view->engine, thread, open) &&
           selection_has_cpu(engine_selection(view->engine), open->cpu);
}

static void add_to_rows(struct top_view *view, struct thread *thread, double interval_ns)
{
    struct gathered *gathered = slot_of(view, thread)->gathered;
    struct wait open;
    int64_t open_ns = is_waiting(view, thread, &open) ? open.delay_ns : 0;
    const struct evidence *evidence = sampler_settle(&gathered->causes);
    for (enum top_unit unit = 0; unit < TOP_UNIT_COUNT; unit++) {
        struct top_row *row = row_for(view, unit, thread);
        if (!row->sufferer || MAX(gathered->waits.max_ns, open_ns) > top_row_max_ns(row))
            set_sufferer(view, row, thread);
        histogram_merge(&row->waits, &gathered->waits);
        if (evidence)
            evidence_merge(&row->evidence, evidence);
        history_add(&row->waiting, view->interval, (double)gathered->in_interval_ns / interval_ns);
        row->open_ns = MAX(row->open_ns, open_ns);
        row->open_total_ns = add_ns(row->open_total_ns, open_ns);
    }
    empty_gathered(view, thread);
}

static int largest_first(const void *left, const void *right)
{
    const struct top_row *a = *(struct top_row *const *)left, *b = *(struct top_row *const *)right;
    if (a->sort_ns != b->sort_ns)
        return COMPARE(b->sort_ns, a->sort_ns);
    return top_row_total_ns(a) != top_row_total_ns(b)
               ? COMPARE(top_row_total_ns(b), top_row_total_ns(a))
               : COMPARE(a->key, b->key);
}

static bool is_dead(const struct top_view *view, enum top_unit unit, const struct top_row *row)
{
    if (unit == TOP_CGROUPS)
        return row->key != NO_CGROUP && !engine_cgroup(view->engine, row->key);
    return row->sufferer->state == THREAD_DEAD &&
           (unit == TOP_THREADS || !engine_thread(view->engine, row->task.tid));
}

static void retire_rows(struct top_view *view, enum top_unit unit)
{
    view->listed.count = 0;
    size_t cursor = 0;
    for (struct top_row *row; (row = idmap_next(&view->rows[unit], &cursor));) {
        row->sort_ns = row->open_ns = row->open_total_ns = 0;
        if (is_dead(view, unit, row))
            *ARRAY_PUSH(view->listed) = row;
    }
    if (view->listed.count > MOST_DEAD_ROWS)
        ARRAY_SORT(view->listed, largest_first);
    for (size_t i = MOST_DEAD_ROWS; i < view->listed.count; i++)
        free_row(view, idmap_remove(&view->rows[unit], view->listed.items[i]->key));
}

static void end_cpu_intervals(struct top_view *view, int64_t end_ns, double interval_ns)
{
    for (unsigned number = 0; number < engine_totals(view->engine)->cpu_count; number++) {
        const struct slice *running = engine_running(view->engine, number);
        if (running && running->start_ns != TIME_UNKNOWN)
            count_slice(view, running, end_ns);
        struct top_cpu *cpu = cpu_of(view, (int)number);
        history_add(&cpu->waiting, view->interval, (double)cpu->waited_ns / interval_ns);
        cpu->busy = cpu->known_ns ? (double)cpu->busy_ns / (double)cpu->known_ns : -1;
        cpu->waited_ns = cpu->busy_ns = cpu->known_ns = 0;
    }
}

void top_view_end_interval(struct top_view *view, int64_t end_ns)
{
    if (!view->started)
        start_first_interval(view);
    view->interval++;
    double interval_ns = (double)MAX(end_ns - view->interval_start_ns, 1);
    size_t cursor = 0;
    struct wait open;
    for (struct thread *thread; (thread = engine_next_thread(view->engine, &cursor));)
        if (thread->selected && is_waiting(view, thread, &open) && open.delay_ns)
            gather(view, &open);
    for (enum top_unit unit = 0; unit < TOP_UNIT_COUNT; unit++)
        retire_rows(view, unit);
    for (size_t i = 0; i < view->waiters.count; i++)
        add_to_rows(view, view->waiters.items[i], interval_ns);
    view->waiters.count = 0;
    end_cpu_intervals(view, end_ns, interval_ns);
    view->interval_start_ns = end_ns;
    view->explained = 0;
    view->longest_in_interval_ns = 0;
}

void top_view_reset(struct top_view *view)
{
    for (enum top_unit unit = 0; unit < TOP_UNIT_COUNT; unit++) {
        size_t cursor = 0;
        for (struct top_row *row; (row = idmap_next(&view->rows[unit], &cursor));)
            free_row(view, row);
        idmap_free(&view->rows[unit], NULL);
    }
    view->since_ns = view->interval_start_ns;
}

void top_view_free(struct top_view *view)
{
    if (!view)
        return;
    top_view_reset(view);
    for (size_t i = 0; i < view->waiters.count; i++)
        empty_gathered(view, view->waiters.items[i]);
    free(view->waiters.items);
    free(view->cpus.items);
    free(view->listed.items);
    free(view);
}

static bool matches(const struct top_row *row, const char *filter)
{
    char id[16];
    snprintf(id, sizeof id, "%d", (int)row->task.tid);
    if (!*filter || strcasestr(row->task.comm.text, filter) ||
        (row->task.tid != ID_UNKNOWN && !strcmp(id, filter)))
        return true;
    char *cgroup =
        row->sufferer->cgroup ? cgroup_readable_name(row->sufferer->cgroup->settings.path) : NULL;
    bool found = cgroup && strcasestr(cgroup, filter);
    free(cgroup);
    return found;
}

static int64_t sort_key_ns(const struct top_view *view, const struct top_row *row,
                           enum top_order order)
{
    if (order == TOP_BY_NOW)
        return (int64_t)(MIN(top_history_at(&row->waiting, view->interval, 0), 1e9) * NS_PER_S);
    if (order == TOP_BY_P99)
        return histogram_percentile_ns(&row->waits, 0.99);
    return order == TOP_BY_MAX ? top_row_max_ns(row) : top_row_total_ns(row);
}

struct top_table top_view_table(struct top_view *view, enum top_unit unit, enum top_order order,
                                const char *filter)
{
    view->listed.count = 0;
    size_t cursor = 0;
    for (struct top_row *row; (row = idmap_next(&view->rows[unit], &cursor));)
        if (matches(row, filter)) {
            row->sort_ns = sort_key_ns(view, row, order);
            *ARRAY_PUSH(view->listed) = row;
        }
    ARRAY_SORT(view->listed, largest_first);
    return (struct top_table){unit,
                              order,
                              view->listed.items,
                              view->listed.count,
                              view->cpus.items,
                              view->cpus.count,
                              view->interval,
                              view->since_ns,
                              view->interval_start_ns};
}

const struct explanation *top_view_explanation(const struct top_view *view,
                                               const struct top_row *row)
{
    return slot_of(view, row->sufferer)->worst;
}

struct judgement top_view_judge(const struct top_view *view, const struct top_row *row,
                                struct string_pool *strings)
{
    const struct explanation *worst = top_view_explanation(view, row);
    if (worst && row->open_ns > row->waits.total_ns)
        return worst->judgement;
    return judge(&row->evidence, row->sufferer, strings);
}
