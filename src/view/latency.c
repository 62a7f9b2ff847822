#include "view/latency.h"

#include "base/idmap.h"

struct tally {
    uint64_t count;
    int64_t runtime_ns, total_ns, max_ns, max_end_ns, open_ns;
    bool is_open;
};

struct latency_view {
    struct engine *engine;

    size_t slot;
    bool merge_by_name;
    struct idmap row_by_name; /* its place in `rows` */
    ARRAY(struct latency_row) rows;
};

static void on_wait(void *self, const struct wait *wait)
{
    struct tally *tally = thread_slot(wait->thread, ((struct latency_view *)self)->slot);
    if (wait->delay_ns > tally->max_ns || !tally->count) {
        tally->max_ns = wait->delay_ns;
        tally->max_end_ns = wait->end_ns;
    }
    tally->total_ns = add_ns(tally->total_ns, wait->delay_ns);
    tally->count++;
}

static void on_open_wait(void *self, const struct wait *wait)
{
    struct tally *tally = thread_slot(wait->thread, ((struct latency_view *)self)->slot);
    tally->is_open = true;
    tally->open_ns = wait->delay_ns;
}

static void add_runtime(const struct latency_view *view, const struct slice *slice, int64_t ran_ns)
{
    struct tally *tally = thread_slot(slice->thread, view->slot);
    tally->runtime_ns = add_ns(tally->runtime_ns, ran_ns);
}

static void on_any_slice_end(void *self, const struct slice *slice)
{
    add_runtime(self, slice, MAX(slice->duration_ns, 0));
}

static void on_filtered_slice_end(void *self, const struct slice *slice)
{
    const struct latency_view *view = self;
    if (slice->thread->selected && selection_has_cpu(engine_selection(view->engine), slice->cpu))
        add_runtime(view, slice, engine_slice_in_window_ns(view->engine, slice));
}

static void merge_row(struct latency_row *into, const struct latency_row *from)
{
    if (from->count && (from->max_ns > into->max_ns || !into->count)) {
        into->max_ns = from->max_ns;
        into->max_start_ns = from->max_start_ns;
        into->max_end_ns = from->max_end_ns;
    }
    into->task.tid = ID_UNKNOWN;
    if (into->task.pid != from->task.pid)
        into->task.pid = ID_UNKNOWN;
    into->threads++;
    into->count += from->count;
    into->runtime_ns = add_ns(into->runtime_ns, from->runtime_ns);
    into->total_ns = add_ns(into->total_ns, from->total_ns);
    into->open_ns = MAX(into->open_ns, from->open_ns);
}

static void add_row(struct latency_view *view, const struct latency_row *row)
{
    const char *name = task_name(&row->task);
    if (view->merge_by_name && name) {
        uint64_t key = hash_bytes(name, strlen(name));
        for (const size_t *place; (place = idmap_get(&view->row_by_name, key)); key++)
            if (strcmp(view->rows.items[*place].task.comm.text, name) == 0) {
                merge_row(&view->rows.items[*place], row);
                return;
            }
        size_t *place = xmalloc(sizeof *place);
        *place = view->rows.count;
        idmap_put(&view->row_by_name, key, place);
    }
    *ARRAY_PUSH(view->rows) = *row;
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct latency_view *view = self;
    const struct tally *tally = thread_slot(thread, view->slot);
    if (!tally->count && !tally->runtime_ns && !tally->is_open)
        return;
    add_row(view,
            &(struct latency_row){
                .task = thread->id,
                .serial = thread->serial,
                .threads = 1,
                .count = tally->count,
                .runtime_ns = tally->runtime_ns,
                .total_ns = tally->total_ns,
                .max_ns = tally->max_ns,
                .max_start_ns = tally->count ? tally->max_end_ns - tally->max_ns : TIME_UNKNOWN,
                .max_end_ns = tally->count ? tally->max_end_ns : TIME_UNKNOWN,
                .open_ns = tally->is_open ? tally->open_ns : TIME_UNKNOWN,
            });
}

struct latency_view *latency_view_new(struct engine *engine, bool merge_by_name)
{
    struct latency_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;

    view->slot = engine_reserve_slot(engine, sizeof(struct tally));
    view->merge_by_name = merge_by_name;
    bool filtered = selection_filters_anything(engine_selection(engine));
    engine_observe(
        engine, &(struct observer){.self = view,
                                   .wait = on_wait,
                                   .open_wait = on_open_wait,
                                   .slice_end = filtered ? on_filtered_slice_end : on_any_slice_end,
                                   .thread_end = on_thread_end,
                                   .ignores_wakers = true});
    return view;
}

void latency_view_free(struct latency_view *view)
{
    if (!view)
        return;
    idmap_free(&view->row_by_name, free);
    free(view->rows.items);
    free(view);
}

static int64_t key_of(const struct latency_row *row, enum latency_key key)
{
    switch (key) {
    case LATENCY_BY_AVERAGE:
        return latency_average_ns(row);
    case LATENCY_BY_MAX:
        return row->max_ns;
    case LATENCY_BY_SWITCHES:
        return (int64_t)row->count;
    case LATENCY_BY_RUNTIME:
        return row->runtime_ns;
    case LATENCY_BY_TOTAL:
        return row->total_ns;
    default:
        return row->task.tid;
    }
}

/* Portable qsort() takes no argument for its comparison. */
static const struct latency_order *order_in_use;

static int by_order(const void *left, const void *right)
{
    const struct latency_row *a = left, *b = right;
    for (const enum latency_key *key = order_in_use->keys; *key != LATENCY_KEY_END; key++)
        if (key_of(a, *key) != key_of(b, *key))
            return COMPARE(key_of(b, *key), key_of(a, *key));
    return COMPARE(a->serial, b->serial);
}

size_t latency_view_rows(struct latency_view *view, const struct latency_order *order,
                         const struct latency_row **rows)
{
    order_in_use = order;
    ARRAY_SORT(view->rows, by_order);
    *rows = view->rows.items;
    return view->rows.count;
}
