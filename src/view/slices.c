#include "view/slices.h"

#include "base/stop.h"
#include "view/slice_groups.h"
#include "view/sorter.h"
#include "view/spool.h"
#include "view/state_name.h"

#define SPOOL_ROWS 4096
#define COMM_SLOTS 1024
/* A row's count while its place in the spool is waiting for it, and if it was not wanted. */
#define ROW_OPEN 0
#define ROW_SKIPPED (-1)

struct open_slice {
    bool listed;
    uint64_t ticket;
    int64_t start_ns;
    int32_t waker_process_name; /* its process may be gone by the end */
};

struct slices {
    struct engine *engine;
    struct slices_options options;
    struct name_table *names;
    struct slices_sink sink;
    struct column_list keys, order;
    /* Rows go through the spool alone, or through either or both of the others. */
    struct spool *by_start;
    struct slice_groups *groups;
    struct sorter *sorter;

    size_t process_name_slot;
    int64_t latest_start_ns;
    int16_t state_names[2][UINT8_MAX + 1];
    struct known_comm {
        struct comm comm;
        int32_t id;
    } comms[COMM_SLOTS]; /* by tid */
    struct open_slice open[CPU_LIMIT];
};

static inline int32_t comm_id(struct slices *slices, const struct task_id *task)
{
    if (!task->named)
        return NO_NAME;
    struct known_comm *known = &slices->comms[(uint32_t)task->tid % COMM_SLOTS];
    if (unlikely(known->id == NO_NAME || memcmp(&known->comm, &task->comm, sizeof task->comm) != 0))
        *known = (struct known_comm){task->comm, name_id(slices->names, task->comm.text)};
    return known->id;
}

static int32_t process_name_id(struct slices *slices, int32_t pid)
{
    const struct thread *leader = pid > IDLE_TID ? engine_thread(slices->engine, pid) : NULL;
    if (!leader)
        return NO_NAME;
    const char *name = engine_process_name(slices->engine, pid);
    return name == leader->id.comm.text ? comm_id(slices, &leader->id)
                                        : name_id(slices->names, name);
}

/* A thread remembers its process's name, since the leader may exit before it. */
static int32_t own_process_name_id(struct slices *slices, const struct thread *thread)
{
    int32_t *known = thread_slot(thread, slices->process_name_slot);
    int32_t id = process_name_id(slices, thread->id.pid);
    return id == NO_NAME ? *known : (*known = id);
}

static int32_t waker_process_name_id(struct slices *slices, const struct task_id *waker)
{
    const struct thread *thread = engine_thread(slices->engine, waker->tid);
    return thread && thread->id.pid == waker->pid ? own_process_name_id(slices, thread)
                                                  : process_name_id(slices, waker->pid);
}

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
    open->waker_process_name = waker ? waker_process_name_id(slices, waker) : NO_NAME;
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
    row->waker_pid = waker->pid;
    row->waker_priority = waker->prio;
    row->waker_comm = comm_id(slices, waker);
    row->waker_process_name = slices->open[slice->cpu].waker_process_name;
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
    row->life = (int64_t)slice->thread->serial;
    row->start_ns = seen.start_ns;
    row->end_ns = slice->end_ns;
    row->duration_ns = seen.duration_ns;
    row->in_window_ns = seen.duration_ns == TIME_UNKNOWN
                            ? TIME_UNKNOWN
                            : engine_slice_in_window_ns(slices->engine, &seen);
    row->tid = task->tid;
    row->pid = task->pid;
    row->comm = comm_id(slices, task);
    row->process_name = own_process_name_id(slices, slice->thread);
    row->end_state = slices->state_names[slice->preempted][(uint8_t)slice->end_state];
    row->cpu = (int16_t)slice->cpu;
    row->priority = slice->prio;
    describe_wakeup(slices, slice, row);
    describe_past(slices, slice, row);
}

static const struct error *first_failure(const struct slices *slices)
{
    if (slices->by_start)
        return spool_error(slices->by_start);
    if (slices->groups && slice_groups_error(slices->groups))
        return slice_groups_error(slices->groups);
    return slices->sorter ? sorter_error(slices->sorter) : NULL;
}

static void drain(struct slices *slices, bool gives_rows)
{
    for (const struct slice_row *row; (row = spool_peek(slices->by_start));
         spool_pop(slices->by_start)) {
        if (row->count == ROW_SKIPPED)
            continue;
        if (row->count == ROW_OPEN || !gives_rows)
            return;
        slices->sink.row(slices->sink.self, row);
    }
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
        drain(slices, !slices->options.hold);
    } else if (wanted && slices->groups) {
        slice_groups_add(slices->groups, &row);
    } else if (wanted) {
        sorter_add(slices->sorter, &row);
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

static void plan_order(struct slices *slices)
{
    const struct slices_options *options = &slices->options;
    slices->keys = column_list_split(&options->group_by);
    if (column_list_has(&options->group_by, slice_column_named("thread")))
        add_key(&slices->keys, "life");
    if (options->expand)
        slices->order = slices->keys;
    else if (slices->keys.count)
        slices->groups = slice_groups_new(&slices->keys, slices->names);

    struct column_list asked = column_list_split(&options->order);
    for (size_t i = 0; i < asked.count; i++)
        column_list_add(&slices->order, asked.items[i]);
    if (slices->order.count && !slices->groups)
        add_key(&slices->order, "start");
    if (slices->order.count)
        slices->sorter = sorter_new(sizeof(struct slice_row), SORTER_MEMORY, by_order, slices);
    else if (!slices->groups)
        slices->by_start = spool_new(sizeof(struct slice_row), SPOOL_ROWS);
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
    slices->process_name_slot = engine_reserve_slot(engine, sizeof(int32_t));
    name_states(slices);
    plan_order(slices);
    engine_observe(engine, &(struct observer){.self = slices,
                                              .slice_begin = on_slice_begin,
                                              .slice_end = on_slice_end});
    return slices;
}

bool slices_finish(struct slices *slices, struct error *error)
{
    if (slices->by_start)
        drain(slices, true);
    for (struct slice_row group; slices->groups && slice_groups_next(slices->groups, &group);) {
        if (slices->sorter)
            sorter_add(slices->sorter, &group);
        else
            slices->sink.row(slices->sink.self, &group);
    }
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
    slice_groups_free(slices->groups);
    sorter_free(slices->sorter);
    free(slices);
}
