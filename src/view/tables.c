#include "view/tables.h"

#include "view/slice_names.h"

struct life_slot {
    int64_t runtime_ns, waits, waited_ns;
    int64_t last_wait_id, last_wait_end_ns;
    bool mentioned;
};

struct tables {
    struct engine *engine;
    struct tables_sink sink;
    size_t slot;
    struct name_table table;
    struct slice_names *names;
    struct wait_causes causes;
    int64_t wait_count;
    ARRAY(const struct thread *) idle_tasks;
};

static void on_wait(void *self, const struct wait *wait)
{
    struct tables *tables = self;
    struct life_slot *slot = thread_slot(wait->thread, tables->slot);
    slot->waits++;
    slot->waited_ns = add_ns(slot->waited_ns, wait->delay_ns);
    slot->last_wait_id = ++tables->wait_count;
    slot->last_wait_end_ns = wait->end_ns;

    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    int64_t waker_life = waker ? slice_names_of_task(tables->names, waker).life : -1;
    if (waker_life >= 0) {
        struct life_slot *wakers =
            thread_slot(engine_thread(tables->engine, waker->tid), tables->slot);
        wakers->mentioned = true;
    }
    wait_causes_find(&tables->causes, tables->engine, wait);
    tables->sink.wait(tables->sink.self,
                      &(struct wait_row){wait, slot->last_wait_id, waker_life, &tables->causes});
}

static bool is_listed(const struct tables *tables, const struct slice *slice)
{
    struct window window = engine_window(tables->engine);
    return slice->start_ns != TIME_UNKNOWN && slice->thread->selected &&
           slice->start_ns <= window.end_ns &&
           slice->start_ns + MAX(slice->duration_ns, 0) >= window.start_ns &&
           selection_has_cpu(engine_selection(tables->engine), slice->cpu);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct tables *tables = self;
    struct life_slot *slot = thread_slot(slice->thread, tables->slot);
    if (unlikely(!slot->mentioned)) {
        slot->mentioned = true;
        /* This remembers its process's name, in case the leader exits first. */
        slice_names_of_thread(tables->names, slice->thread);
        if (slice->thread->id.tid == IDLE_TID)
            *ARRAY_PUSH(tables->idle_tasks) = slice->thread;
    }
    if (!is_listed(tables, slice))
        return;
    slot->runtime_ns = add_ns(slot->runtime_ns, engine_slice_in_window_ns(tables->engine, slice));
    bool waited = slice->wait.kind != WAIT_NONE && slot->last_wait_id &&
                  slot->last_wait_end_ns == slice->start_ns;
    tables->sink.slice(tables->sink.self, slice, waited ? slot->last_wait_id : -1);
}

static void give_life(struct tables *tables, const struct thread *thread)
{
    const struct life_slot *slot = thread_slot(thread, tables->slot);
    if (!thread->scheduled && !slot->mentioned)
        return;
    int32_t process_name = slice_names_of_thread(tables->names, thread).process_name;
    tables->sink.life(tables->sink.self,
                      &(struct life_row){thread, name_text(&tables->table, process_name),
                                         slot->runtime_ns, slot->waits, slot->waited_ns});
}

static void on_thread_end(void *self, struct thread *thread)
{
    give_life(self, thread);
}

struct tables *tables_new(struct engine *engine, struct tables_sink sink)
{
    struct tables *tables = xcalloc(1, sizeof *tables);
    tables->engine = engine;
    tables->sink = sink;
    tables->slot = engine_reserve_slot(engine, sizeof(struct life_slot));
    tables->names = slice_names_new(engine, &tables->table, false);
    engine_observe(engine, &(struct observer){.self = tables,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .thread_end = on_thread_end});
    return tables;
}

void tables_finish(struct tables *tables)
{
    for (size_t i = 0; i < tables->idle_tasks.count; i++)
        give_life(tables, tables->idle_tasks.items[i]);
}

uint64_t tables_sampled_waits(const struct tables *tables)
{
    return tables->causes.sampled_waits;
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    slice_names_free(tables->names);
    name_table_free(&tables->table);
    wait_causes_free(&tables->causes);
    free(tables->idle_tasks.items);
    free(tables);
}
