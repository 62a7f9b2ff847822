#include "view/blame.h"

#include "base/string_pool.h"
#include "view/shares.h"
#include "view/slow.h"

struct suspect_slot {
    struct blame_row *row;
    uint64_t key;
    int64_t unbooked_runtime_ns, longest_slice_ns;
    bool is_victim;
};

struct blame_view {
    struct engine *engine;
    size_t slot;
    struct blame_result result;
    struct idmap by_key;
    struct string_pool strings;
    ARRAY(struct blame_row *) rows;
};

static const char *pooled(struct blame_view *view, const char *text)
{
    return text ? string_pool_intern(&view->strings, text, strlen(text)) : NULL;
}

static struct blame_row *row_for(struct blame_view *view, uint64_t key, enum cause cause)
{
    struct blame_row *row = idmap_get(&view->by_key, key);
    if (!row) {
        row = xmalloc(sizeof *row);
        *row = (struct blame_row){.cause = cause,
                                  .task = TASK_UNKNOWN,
                                  .policy = POLICY_UNKNOWN,
                                  .order = view->by_key.count};
        idmap_put(&view->by_key, key, row);
    }
    return row;
}

/* A thread whose process is not known stands alone. */
static inline uint64_t group_key(enum blame_unit unit, const struct thread *thread)
{
    uint64_t who = thread->serial << 1;
    if (unit == BLAME_CGROUPS)
        who = thread->cgroup ? thread->cgroup->settings.id : NO_CGROUP;
    else if (unit == BLAME_PROCESSES && thread->id.pid != ID_UNKNOWN)
        who = (uint64_t)thread->id.pid << 1 | 1;
    return who << 3 | CAUSE_TASK;
}

static void describe(struct blame_view *view, struct blame_row *row, const struct thread *thread)
{
    row->cgroup = thread->cgroup ? pooled(view, thread->cgroup->settings.path) : NULL;
    if (view->result.unit == BLAME_CGROUPS)
        return;
    int16_t prio = row->task.prio;
    bool is_process = view->result.unit == BLAME_PROCESSES && thread->id.pid != ID_UNKNOWN;
    const struct thread *leader = is_process ? engine_thread(view->engine, thread->id.pid) : NULL;
    if (leader && leader->id.named) {
        row->task = leader->id;
        row->name = pooled(view, leader->process_name);
    } else if (!is_process || !row->task.named || thread->id.tid == thread->id.pid) {
        row->task = thread->id;
    }
    row->task.prio = prio;
    if (is_process)
        row->task.tid = row->task.pid = thread->id.pid;
}

static inline struct blame_row *row_of_thread(struct blame_view *view, const struct thread *thread)
{
    struct suspect_slot *slot = thread_slot(thread, view->slot);
    uint64_t key = group_key(view->result.unit, thread);
    if (unlikely(!slot->row || slot->key != key)) {
        slot->row = row_for(view, slot->key = key, CAUSE_TASK);
        slot->row->threads++;
        describe(view, slot->row, thread);
    }
    slot->row->runtime_ns = add_ns(slot->row->runtime_ns, slot->unbooked_runtime_ns);
    slot->unbooked_runtime_ns = 0;
    slot->row->longest_ns = MAX(slot->row->longest_ns, slot->longest_slice_ns);
    return slot->row;
}

static void on_charge(void *self, const struct segment *segment, struct charge charge)
{
    struct blame_view *view = self;
    struct blame_row *row = segment->culprit ? row_of_thread(view, segment->culprit)
                                             : row_for(view, segment_key(segment), segment->cause);
    if (unlikely(!row->ns) && !segment->culprit)
        *(segment->limiter ? &row->cgroup : &row->name) = pooled(view, segment_detail(segment));
    row->ns = add_ns(row->ns, charge.ns);
    row->slow_ns = add_ns(row->slow_ns, charge.slow_ns);
    row->inferred_ns = add_ns(row->inferred_ns, charge.inferred_ns);
    if (unlikely(segment->length_ns > row->longest_charge_ns) && !segment->folded) {
        row->longest_charge_ns = segment->length_ns;
        if (!segment->culprit)
            row->longest_ns = segment->length_ns;
        row->task.prio = segment->prio;
        row->policy =
            (int8_t)(segment->culprit ? segment->culprit->settings.policy : POLICY_UNKNOWN);
    }
}

static void on_wait(void *self, const struct wait *wait)
{
    struct blame_view *view = self;
    struct blame_result *result = &view->result;
    struct suspect_slot *slot = thread_slot(wait->thread, view->slot);
    bool slow = wait_is_slow(wait, result->slow_ns);
    slot->is_victim = true;
    result->waits++;
    result->slow_waits += slow;
    result->total_ns = add_ns(result->total_ns, wait->delay_ns);
    result->slow_total_ns = add_ns(result->slow_total_ns, slow ? wait->delay_ns : 0);
    causes_charge(view->engine, wait, slow);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct blame_view *view = self;
    struct suspect_slot *slot = thread_slot(slice->thread, view->slot);
    int64_t length_ns = engine_slice_in_window_ns(view->engine, slice);
    slot->unbooked_runtime_ns = add_ns(slot->unbooked_runtime_ns, length_ns);
    slot->longest_slice_ns = MAX(slot->longest_slice_ns, length_ns);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct blame_view *view = self;
    const struct suspect_slot *slot = thread_slot(thread, view->slot);
    if (slot->is_victim) {
        view->result.victims++;
        view->result.victim = thread->id;
    }
    /* A group's own CPU use includes members that delayed nobody. */
    if (slot->row || (view->result.unit != BLAME_THREADS && slot->unbooked_runtime_ns))
        describe(view, row_of_thread(view, thread), thread);
}

struct blame_view *blame_view_new(struct engine *engine, enum blame_unit unit, int64_t slow_ns)
{
    struct blame_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->slot = engine_reserve_slot(engine, sizeof(struct suspect_slot));
    view->result = (struct blame_result){.unit = unit, .slow_ns = slow_ns};
    causes_pay_to(engine, on_charge, view);
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .thread_end = on_thread_end,
                                              .ignores_wakers = true});
    return view;
}

void blame_view_free(struct blame_view *view)
{
    if (!view)
        return;
    idmap_free(&view->by_key, free);
    string_pool_free(&view->strings);
    free(view->rows.items);
    free(view);
}

static int largest_first(const void *left, const void *right)
{
    const struct blame_row *a = *(struct blame_row *const *)left,
                           *b = *(struct blame_row *const *)right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->order, b->order);
}

const struct blame_result *blame_view_result(struct blame_view *view)
{
    view->rows.count = 0;
    size_t cursor = 0;
    for (struct blame_row *row; (row = idmap_next(&view->by_key, &cursor));)
        if (row->ns)
            *ARRAY_PUSH(view->rows) = row;
    ARRAY_SORT(view->rows, largest_first);
    struct window covered = engine_covered(view->engine);
    view->result.span_ns = covered.end_ns - covered.start_ns;
    view->result.rows = view->rows.items;
    view->result.row_count = view->rows.count;
    return &view->result;
}
