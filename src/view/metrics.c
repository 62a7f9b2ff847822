#include "view/metrics.h"

#include "base/idmap.h"
#include "view/cgroup_name.h"

#define SWEEP_NS NS_PER_S
/*
 * Finding causes costs as much as the rest of the engine. So after this many waits of a cgroup
 * between sweeps, its short ones are laid end to end, and one moment in each stride stands for it.
 */
#define UNTHINNED_WAITS 100
#define STRIDE_NS NS_PER_MS

const int64_t metric_edges_ns[METRIC_EDGE_COUNT] = {
    10 * NS_PER_US, 25 * NS_PER_US,   100 * NS_PER_US, 250 * NS_PER_US, 500 * NS_PER_US,
    NS_PER_MS,      2500 * NS_PER_US, 5 * NS_PER_MS,   10 * NS_PER_MS,  25 * NS_PER_MS,
    50 * NS_PER_MS, 100 * NS_PER_MS,  250 * NS_PER_MS, NS_PER_S,        10 * NS_PER_S,
};

/*
 * An expired series is hidden for as long again before it is forgotten. So whatever comes back
 * either carries on from its old values, or has been absent long enough to be a new series.
 */
struct series {
    struct wait_counters counters;
    int64_t recent_ns, recent_waits; /* since the last sweep */
    int64_t unsampled_ns;
    bool used, alive, shown;
    int64_t used_ns; /* the last sweep that found it used, or hid it */
    char *label, *name;
};

/* Saves working out a cgroup's label for every wait. */
struct binding {
    uint64_t cgroup_id;
    struct series *series;
    char *path; /* NULL for NO_CGROUP */
};

struct metrics_view {
    struct engine *engine;
    struct metrics_options options;
    struct idmap bindings;         /* by cgroup id */
    ARRAY(struct series *) series; /* in order of label */
    struct series *other;
    size_t shown_count; /* without `other` */
    size_t cgroups_in_other;
    struct wait_counters forgotten;
};

static void add_counters(struct wait_counters *sum, const struct wait_counters *part)
{
    for (size_t i = 0; i < COUNT_OF(sum->buckets); i++)
        sum->buckets[i] += part->buckets[i];
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        sum->cause_ns[i] = add_ns(sum->cause_ns[i], part->cause_ns[i]);
    sum->total_ns = add_ns(sum->total_ns, part->total_ns);
    sum->longest_open_ns = MAX(sum->longest_open_ns, part->longest_open_ns);
}

static size_t place_of(const struct metrics_view *view, const char *label)
{
    size_t low = 0, high = view->series.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(view->series.items[middle]->label, label) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct series *insert_series(struct metrics_view *view, size_t at, const char *path)
{
    struct series *series = xcalloc(1, sizeof *series);
    char *name = cgroup_readable_name(path);
    series->label = view->options.label_of(path);
    series->name = view->options.label_of(name);
    free(name);
    ARRAY_RESERVE(view->series, view->series.count + 1);
    struct series **place = &view->series.items[at];
    memmove(place + 1, place, (view->series.count++ - at) * sizeof *place);
    return *place = series;
}

static void free_series(struct series *series)
{
    free(series->label);
    free(series->name);
    free(series);
}

static bool has_room(const struct metrics_view *view)
{
    return view->shown_count < view->options.most_cgroups;
}

static struct series *series_at(struct metrics_view *view, const char *path)
{
    char *label = view->options.label_of(path);
    size_t at = place_of(view, label);
    struct series *series = at < view->series.count && !strcmp(view->series.items[at]->label, label)
                                ? view->series.items[at]
                                : NULL;
    free(label);
    if (series && series->shown)
        return series;
    if (!has_room(view))
        return view->other;
    series = series ? series : insert_series(view, at, path);
    series->shown = true;
    view->shown_count++;
    return series;
}

static __attribute__((noinline)) struct binding *bind_cgroup(struct metrics_view *view, uint64_t id,
                                                             const char *path)
{
    struct binding *binding = xmalloc(sizeof *binding);
    *binding =
        (struct binding){id, series_at(view, path ? path : "unknown"), path ? xstrdup(path) : NULL};
    view->cgroups_in_other += binding->series == view->other;
    idmap_put(&view->bindings, id, binding);
    return binding;
}

static void free_binding(void *binding)
{
    free(((struct binding *)binding)->path);
    free(binding);
}

static inline struct series *use_series(struct metrics_view *view, const struct cgroup *cgroup)
{
    uint64_t id = cgroup ? cgroup->settings.id : NO_CGROUP;
    struct binding *binding = idmap_get(&view->bindings, id);
    if (unlikely(!binding))
        binding = bind_cgroup(view, id, cgroup ? cgroup->settings.path : NULL);
    binding->series->used = true;
    return binding->series;
}

struct victim {
    struct metrics_view *view;
    const struct cgroup *cgroup;
    struct wait_counters *counters;
    int64_t to_sample_ns; /* from the start of the next segment */
};

static void charge(const struct victim *victim, const struct segment *segment, int64_t length_ns)
{
    struct wait_counters *counters = victim->counters;
    counters->cause_ns[segment->cause] = add_ns(counters->cause_ns[segment->cause], length_ns);
    const struct cgroup *cgroup = segment->culprit ? segment->culprit->cgroup : NULL;
    if (!cgroup || !victim->cgroup || cgroup == victim->cgroup)
        return;
    counters->suffered_ns = add_ns(counters->suffered_ns, length_ns);
    struct wait_counters *culprit = &use_series(victim->view, cgroup)->counters;
    culprit->inflicted_ns = add_ns(culprit->inflicted_ns, length_ns);
}

static void charge_each(void *victim, const struct segment *segment)
{
    charge(victim, segment, segment->length_ns);
}

static void charge_sample(void *self, const struct segment *segment)
{
    struct victim *victim = self;
    if (victim->to_sample_ns > 0 && (victim->to_sample_ns -= segment->length_ns) <= 0)
        charge(victim, segment, STRIDE_NS);
}

static void on_wait(void *self, const struct wait *wait)
{
    struct metrics_view *view = self;
    struct series *series = use_series(view, wait->thread->cgroup);
    size_t bucket = 0;
    for (size_t i = 0; i < METRIC_EDGE_COUNT; i++)
        bucket += wait->delay_ns > metric_edges_ns[i];
    series->counters.buckets[bucket]++;
    series->counters.total_ns = add_ns(series->counters.total_ns, wait->delay_ns);
    series->recent_ns = add_ns(series->recent_ns, wait->delay_ns);

    struct victim victim = {view, wait->thread->cgroup, &series->counters,
                            STRIDE_NS - series->unsampled_ns};
    if (!view->options.thins || ++series->recent_waits <= UNTHINNED_WAITS ||
        wait->delay_ns >= STRIDE_NS) {
        causes_estimate(view->engine, wait, series->recent_ns, charge_each, &victim);
    } else if ((series->unsampled_ns += wait->delay_ns) >= STRIDE_NS) {
        series->unsampled_ns -= STRIDE_NS;
        causes_estimate(view->engine, wait, series->recent_ns, charge_sample, &victim);
    }
}

static bool is_current(const struct metrics_view *view, const struct binding *binding)
{
    const struct cgroup *cgroup = engine_cgroup(view->engine, binding->cgroup_id);
    return cgroup && binding->path && strcmp(cgroup->settings.path, binding->path) == 0;
}

static bool is_placed(const struct metrics_view *view, const struct binding *binding)
{
    return binding->series == view->other ? !has_room(view) : binding->series->shown;
}

static void keep_bindings(struct metrics_view *view,
                          bool (*holds)(const struct metrics_view *, const struct binding *))
{
    ARRAY(uint64_t) stale = {0};
    size_t cursor = 0;
    view->cgroups_in_other = 0;
    for (struct binding *binding; (binding = idmap_next(&view->bindings, &cursor));) {
        if (holds(view, binding))
            view->cgroups_in_other += binding->series == view->other;
        else
            *ARRAY_PUSH(stale) = binding->cgroup_id;
    }
    for (size_t i = 0; i < stale.count; i++)
        free_binding(idmap_remove(&view->bindings, stale.items[i]));
    free(stale.items);
}

/* False once it can be forgotten. */
static bool age_series(struct metrics_view *view, struct series *series, int64_t now_ns)
{
    if (series->used || series == view->other)
        series->used_ns = now_ns;
    bool due = now_ns - series->used_ns >= view->options.expire_ns;
    /* A quiet cgroup keeps its place unless others lack one. */
    bool hides = due && series->shown && (!series->alive || view->cgroups_in_other);
    series->used = series->alive = false;
    series->recent_ns = series->recent_waits = 0;
    if (hides) {
        series->shown = false;
        series->used_ns = now_ns;
        view->shown_count--;
    }
    return hides || series->shown || !due;
}

static void sweep(void *self, int64_t now_ns)
{
    struct metrics_view *view = self;
    keep_bindings(view, is_current);
    size_t cursor = 0, kept = 0;
    for (struct binding *binding; (binding = idmap_next(&view->bindings, &cursor));)
        binding->series->alive = true;
    for (size_t i = 0; i < view->series.count; i++) {
        struct series *series = view->series.items[i];
        if (age_series(view, series, now_ns)) {
            view->series.items[kept++] = series;
        } else {
            series->counters.longest_open_ns = 0;
            add_counters(&view->forgotten, &series->counters);
            free_series(series);
        }
    }
    view->series.count = kept;
    keep_bindings(view, is_placed);
}

struct metrics_view *metrics_view_new(struct engine *engine, const struct metrics_options *options)
{
    struct metrics_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->options = *options;
    view->other = insert_series(view, 0, "other");
    view->other->shown = true;
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .tick = sweep,
                                              .period_ns = SWEEP_NS,
                                              .ignores_wakers = true});
    return view;
}

void metrics_view_free(struct metrics_view *view)
{
    if (!view)
        return;
    idmap_free(&view->bindings, free_binding);
    for (size_t i = 0; i < view->series.count; i++)
        free_series(view->series.items[i]);
    free(view->series.items);
    free(view);
}

static void find_open_waits(struct metrics_view *view)
{
    for (size_t i = 0; i < view->series.count; i++)
        view->series.items[i]->counters.longest_open_ns = 0;
    size_t cursor = 0;
    struct wait wait;
    for (struct thread *thread; (thread = engine_next_thread(view->engine, &cursor));) {
        if (thread->state != THREAD_WAITING || !thread->selected ||
            !engine_open_wait(view->engine, thread, &wait) ||
            !selection_has_cpu(engine_selection(view->engine), wait.cpu))
            continue;
        struct wait_counters *counters = &use_series(view, thread->cgroup)->counters;
        counters->longest_open_ns = MAX(counters->longest_open_ns, wait.delay_ns);
    }
}

static size_t copy_text(struct metrics *into, const char *text)
{
    size_t at = into->texts.count, size = strlen(text) + 1;
    ARRAY_RESERVE(into->texts, at + size);
    memcpy(into->texts.items + at, text, size);
    into->texts.count += size;
    return at;
}

void metrics_view_copy(struct metrics_view *view, struct metrics *into)
{
    find_open_waits(view);
    into->cgroups.count = into->texts.count = 0;
    into->machine = view->forgotten;
    for (size_t i = 0; i < view->series.count; i++) {
        const struct series *series = view->series.items[i];
        add_counters(&into->machine, &series->counters);
        if (series->shown)
            *ARRAY_PUSH(into->cgroups) = (struct cgroup_metrics){
                copy_text(into, series->label), copy_text(into, series->name), series->counters};
    }
    const struct engine_totals *totals = engine_totals(view->engine);
    const struct trace_facts *facts = engine_facts(view->engine);
    into->switches = totals->switches;
    into->lost_events = totals->lost_events + facts->unplaced_lost_events;
    into->gaps = totals->gaps;
    into->dropped_waits = totals->dropped_waits;
    into->series_limit = view->options.most_cgroups;
    into->cgroups_in_other = view->cgroups_in_other;
    into->has_irqs = facts->observes_irqs || totals->has_irqs;
}

void metrics_free(struct metrics *metrics)
{
    free(metrics->cgroups.items);
    free(metrics->texts.items);
}
