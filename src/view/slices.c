#include "view/slices.h"

#include "base/stop.h"
#include "view/slice_groups.h"
#include "view/slice_names.h"
#include "view/sorter.h"
#include "view/spool.h"
#include "view/state_name.h"

#define SPOOL_ROWS 16384
/* A row's count while its place in the spool is waiting for it, and if it was not wanted. */
#define ROW_OPEN 0
#define ROW_SKIPPED (-1)

struct open_slice {
    bool listed;
    uint64_t ticket;
    int64_t start_ns;
    struct named_life waker; /* it may be gone by the end */
};

struct slices {
    struct engine *engine;
    struct slices_options options;
    struct name_table *names;
    struct slices_sink sink;
    struct slice_names *namer;
    struct column_list keys, life_keys, order;
    /* Until the names are final, rows wait in one of these two. Then come any groups and order. */
    struct spool *by_start;
    struct slice_groups *by_life;
    struct slice_groups *groups;
    struct sorter *sorter;

    int64_t latest_start_ns;
    int16_t state_names[2][UINT8_MAX + 1];
    struct open_slice open[CPU_LIMIT];
};

static const struct wakeup *wakeup_of(const struct slice *slice)
{
    bool woken = slice->wait.kind != WAIT_NONE && slice->wait.wakeup.time_ns != TIME_UNKNOWN;
    return woken ? &slice->wait.wakeup : NULL;
}

static void on_slice_begin(void *self, const struct slice *slice)
{
    struct slices *slices = self;
    struct open_slice *open = &slices->open[slice->cpu];
    open->listed = slice->start_ns != TIME_UNKNOWN &&
                   slice->start_ns <= engine_window(slices->engine).end_ns &&
                   selection_has_cpu(engine_selection(slices->engine), slice->cpu) &&
                   !(slices->options.hide_idle && slice->thread->id.tid == IDLE_TID);
    if (!open->listed)
        return;
    /* A slice that a snapshot found under way is listed from then on, which keeps the order. */
    int64_t earliest_ns = MAX(slices->latest_start_ns, engine_totals(slices->engine)->first_ns);
    slices->latest_start_ns = open->start_ns = MAX(slice->start_ns, earliest_ns);
    const struct task_id *waker = wakeup_of(slice) ? wakeup_waker(wakeup_of(slice)) : NULL;
    open->waker = waker ? slice_names_of_task(slices->namer, waker) : NOBODY;
    if (slices->by_start)
        open->ticket = spool_reserve(slices->by_start);
}

static void describe_wakeup(struct slices *slices, const struct slice *slice, struct slice_row *row)
{
    const struct wakeup none = NO_WAKEUP;
    const struct wakeup *wakeup = wakeup_of(slice) ? wakeup_of(slice) : &none;
    row->wake_found = wakeup != &none;
    row->wake_success = (int16_t)(row->wake_found ? !wakeup->failed : -1);
    row->wake_ns = wakeup->time_ns;
    row->wake_target_cpu = wakeup->target_cpu;
    row->waker_cpu = wakeup->cpu;
    row->waker_context = (int16_t)(wakeup->context == CONTEXT_UNKNOWN ? -1 : wakeup->context);

    const struct task_id *waker = wakeup_waker(wakeup) ? wakeup_waker(wakeup) : &none.current;
    row->waker_tid = waker->tid;
    const struct named_life *names = &slices->open[slice->cpu].waker;
    row->waker_life = names->life;
    row->waker_pid = waker->pid;
    row->waker_priority = waker->prio;
    row->waker_comm = names->comm;
    row->waker_process_name = names->process_name;
}

static void describe_past(struct slices *slices, const struct slice *slice, struct slice_row *row)
{
    bool has_previous = slice->prev_end_ns != TIME_UNKNOWN && slice->thread->id.tid != IDLE_TID;
    bool waited = slice->wait.kind != WAIT_NONE;
    row->latency_ns = row->max_latency_ns = waited ? slice->wait.delay_ns : TIME_UNKNOWN;
    row->sleep_ns = waited && has_previous ? wait_delay_ns(slice->prev_end_ns, slice->wait.start_ns)
                                           : TIME_UNKNOWN;
    uint8_t state = (uint8_t)(has_previous ? slice->prev_end_state : STATE_UNKNOWN);
    row->prev_end_state = slices->state_names[slice->prev_preempted][state];
    row->prev_priority = (int16_t)(has_previous ? slice->prev_prio : PRIO_UNKNOWN);
    row->prev_cpu = (int16_t)(has_previous ? slice->prev_cpu : CPU_UNKNOWN);
}

static void describe(struct slices *slices, const struct slice *slice, struct slice_row *row)
{
    const struct task_id *task = &slice->thread->id;
    struct slice seen = {.start_ns = slices->open[slice->cpu].start_ns,
                         .duration_ns = TIME_UNKNOWN};
    if (slice->duration_ns != TIME_UNKNOWN)
        seen.duration_ns = wait_delay_ns(seen.start_ns, slice->start_ns + slice->duration_ns);
    row->count = 1;
    struct named_life names = slice_names_of_thread(slices->namer, slice->thread);
    row->life = names.life;
    row->start_ns = seen.start_ns;
    row->end_ns = slice->end_ns;
    row->duration_ns = seen.duration_ns;
    row->in_window_ns = seen.duration_ns == TIME_UNKNOWN
                            ? TIME_UNKNOWN
                            : engine_slice_in_window_ns(slices->engine, &seen);
    row->tid = task->tid;
    row->pid = task->pid;
    row->comm = names.comm;
    row->process_name = names.process_name;
    row->end_state = slices->state_names[slice->preempted][(uint8_t)slice->end_state];
    row->cpu = (int16_t)slice->cpu;
    row->priority = slice->prio;
    describe_wakeup(slices, slice, row);
    describe_past(slices, slice, row);
}

static const struct error *first_failure(const struct slices *slices)
{
    const struct error *failures[] = {
        slices->by_start ? spool_error(slices->by_start) : slice_groups_error(slices->by_life),
        slices->groups ? slice_groups_error(slices->groups) : NULL,
        slices->sorter ? sorter_error(slices->sorter) : NULL,
    };
    return failures[0] ? failures[0] : failures[1] ? failures[1] : failures[2];
}

/* Steps over skipped rows. NULL if the oldest row is still open, or none is left. */
static const struct slice_row *oldest_row(struct slices *slices)
{
    const struct slice_row *row;
    while ((row = spool_peek(slices->by_start)) && row->count == ROW_SKIPPED)
        spool_pop(slices->by_start);
    return row && row->count != ROW_OPEN ? row : NULL;
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct slices *slices = self;
    const struct open_slice *open = &slices->open[slice->cpu];
    if (!open->listed)
        return;
    int64_t end_ns = slice->start_ns + MAX(slice->duration_ns, 0);
    bool wanted = slice->thread->selected && end_ns >= engine_window(slices->engine).start_ns;
    struct slice_row row = {.count = ROW_SKIPPED};
    if (wanted)
        describe(slices, slice, &row);

    if (slices->by_start) {
        spool_fill(slices->by_start, open->ticket, &row);
        for (const struct slice_row *next; (next = oldest_row(slices)) && slices->options.streams;
             spool_pop(slices->by_start))
            slices->sink.row(slices->sink.self, next);
    } else if (wanted) {
        slice_groups_add(slices->by_life, &row);
    }
    if (unlikely(first_failure(slices)))
        stop_request();
}

static int by_order(const void *a, const void *b, const void *context)
{
    const struct slices *slices = context;
    return compare_rows(&slices->order, slices->names, a, b);
}

static void add_key(struct column_list *list, const char *name)
{
    column_list_add(list, (struct listed_column){slice_column_named(name), false});
}

static void plan_groups(struct slices *slices)
{
    slices->life_keys = slices->keys;
    add_key(&slices->life_keys, "life");
    for (size_t i = 0; i < slices->keys.count; i++)
        if (strstr(slices->keys.items[i].column->field, "waker"))
            add_key(&slices->life_keys, "waker_life");
    slices->by_life = slice_groups_new(&slices->life_keys, slices->names);
    slices->groups = slice_groups_new(&slices->keys, slices->names);
}

static void plan_stages(struct slices *slices)
{
    const struct slices_options *options = &slices->options;
    slices->keys = column_list_split(&options->group_by);
    if (column_list_has(&options->group_by, slice_column_named("thread")))
        add_key(&slices->keys, "life");
    if (slices->keys.count && !options->expand) {
        plan_groups(slices);
    } else {
        slices->by_start = spool_new(sizeof(struct slice_row), SPOOL_ROWS);
        slices->order = slices->keys;
    }
    struct column_list asked = column_list_split(&options->order);
    for (size_t i = 0; i < asked.count; i++)
        column_list_add(&slices->order, asked.items[i]);
    if (slices->order.count)
        slices->sorter = sorter_new(sizeof(struct slice_row), SORTER_MEMORY, by_order, slices);
}

/* These come first, so that their ids fit in 16 bits. */
static void name_states(struct slices *slices)
{
    for (int state = 1; state <= UINT8_MAX; state++)
        for (int preempted = 0; preempted < 2; preempted++) {
            struct state_name name = state_name_of((char)state, preempted);
            slices->state_names[preempted][state] = (int16_t)name_id(slices->names, name.text);
        }
}

struct slices *slices_new(struct engine *engine, const struct slices_options *options,
                          struct name_table *names, struct slices_sink sink)
{
    struct slices *slices = xcalloc(1, sizeof *slices);
    slices->engine = engine;
    slices->options = *options;
    slices->names = names;
    slices->sink = sink;
    slices->namer = slice_names_new(engine, names, !options->streams);
    name_states(slices);
    plan_stages(slices);
    engine_observe(engine, &(struct observer){.self = slices,
                                              .slice_begin = on_slice_begin,
                                              .slice_end = on_slice_end});
    return slices;
}

static void pass_on(struct slices *slices, const struct slice_row *row)
{
    if (slices->sorter)
        sorter_add(slices->sorter, row);
    else
        slices->sink.row(slices->sink.self, row);
}

static void finish_groups(struct slices *slices)
{
    struct slice_row group;
    while (slice_groups_next(slices->by_life, &group)) {
        slice_names_revise(slices->namer, &group);
        slice_groups_add(slices->groups, &group);
    }
    while (!first_failure(slices) && slice_groups_next(slices->groups, &group))
        pass_on(slices, &group);
}

static void finish_rows(struct slices *slices)
{
    for (const struct slice_row *oldest; (oldest = oldest_row(slices));
         spool_pop(slices->by_start)) {
        struct slice_row row = *oldest;
        slice_names_revise(slices->namer, &row);
        pass_on(slices, &row);
    }
}

bool slices_finish(struct slices *slices, struct error *error)
{
    (slices->groups ? finish_groups : finish_rows)(slices);
    if (slices->sorter && !first_failure(slices))
        for (const struct slice_row *row; (row = sorter_next(slices->sorter));)
            slices->sink.row(slices->sink.self, row);
    return !first_failure(slices) || fail(error, "%s", first_failure(slices)->message);
}

void slices_free(struct slices *slices)
{
    if (!slices)
        return;
    spool_free(slices->by_start);
    slice_groups_free(slices->by_life);
    slice_groups_free(slices->groups);
    slice_names_free(slices->namer);
    sorter_free(slices->sorter);
    free(slices);
}
