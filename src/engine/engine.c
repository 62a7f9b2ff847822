/* The engine's life cycle, its clock and its accessors. schedule.h has the state machine. */

#include <assert.h>
#include <stdio.h>

#include "engine/history.h"
#include "engine/state.h"

/* A longer silence is skipped, so that one absurd timestamp cannot cause endless ticks. */
#define MOST_TICKS_AT_ONCE 1000

static int64_t resolve_bound(struct time_bound bound, int64_t first_ns, int64_t when_open_ns)
{
    if (bound.time_ns == TIME_UNKNOWN)
        return when_open_ns;
    return MIN(bound.time_ns + (bound.from_trace_start ? first_ns : 0), TIME_MAX);
}

static void place_window(struct engine *engine, int64_t first_ns)
{
    const struct selection *selection = engine->options.selection;
    engine->window.start_ns = resolve_bound(selection->start, first_ns, 0);
    engine->window.end_ns = resolve_bound(selection->end, first_ns, TIME_MAX);
}

struct engine *engine_new(const struct trace_facts *facts, const struct engine_options *options)
{
    struct engine *engine = xcalloc(1, sizeof *engine);
    engine->facts = facts;
    engine->options = *options;
    engine->options.needs_pids |= options->selection->pids.count > 0;
    engine->filters_waits = options->selection->by_cpu || selection_has_window(options->selection);
    engine->filters_names = options->selection->comms.count > 0;
    engine->totals.first_ns = engine->totals.last_ns = TIME_UNKNOWN;
    engine->history = options->causes ? history_new() : NULL;
    if (options->causes)
        engine_reserve_slot(engine, sizeof(struct queue_history));
    place_window(engine, 0);
    return engine;
}

static void release_thread(void *thread)
{
    thread_release(thread);
}

static void release_cgroup(void *cgroup)
{
    cgroup_release(cgroup);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    history_free(engine->history);
    for (unsigned i = 0; i < engine->totals.cpu_count; i++) {
        thread_release(engine->cpus[i]->idle);
        free(engine->cpus[i]);
    }
    free(engine->cpus);
    idmap_free(&engine->threads, release_thread);
    idmap_free(&engine->cgroups, release_cgroup);
    free(engine);
}

#define LISTEN(engine, observer, hook)                                                             \
    do {                                                                                           \
        __typeof__(*(engine)->hook) *listener = (engine)->hook;                                    \
        while (listener->call)                                                                     \
            listener++;                                                                            \
        listener->call = (observer)->hook;                                                         \
        listener->self = (observer)->self;                                                         \
    } while (0)

void engine_observe(struct engine *engine, const struct observer *observer)
{
    assert(engine->observer_count < MOST_OBSERVERS);
    engine->skips_wakers =
        observer->ignores_wakers && (engine->skips_wakers || !engine->observer_count);
    engine->observers[engine->observer_count++] = *observer;
    LISTEN(engine, observer, wait);
    LISTEN(engine, observer, open_wait);
    LISTEN(engine, observer, slice_begin);
    LISTEN(engine, observer, slice_end);
    LISTEN(engine, observer, event);
    LISTEN(engine, observer, rare_event);
    LISTEN(engine, observer, thread_end);
}

size_t engine_reserve_slot(struct engine *engine, size_t size)
{
    assert(!engine->last_serial);
    size_t slot = engine->slot_bytes;
    engine->slot_bytes += (size + 7) / 8 * 8;
    return slot;
}

void add_cpus(struct engine *engine, unsigned highest)
{
    engine->cpus = xrealloc(engine->cpus, highest + 1, sizeof *engine->cpus);
    for (unsigned number = engine->totals.cpu_count; number <= highest; number++) {
        struct cpu *cpu = engine->cpus[number] = xcalloc(1, sizeof *cpu);
        cpu->slice.cpu = (int)number;
        cpu->stranger_tid = cpu->departed_tid = ID_UNKNOWN;
        cpu->idle = thread_new(engine, IDLE_TID);
        cpu->idle->id.pid = 0;
        cpu->idle->id.named = true;
        snprintf(cpu->idle->id.comm.text, sizeof(struct comm), "swapper/%u", number % CPU_LIMIT);
        reselect(engine, cpu->idle);
    }
    engine->totals.cpu_count = highest + 1;
    if (engine->history)
        history_add_cpus(engine->history, highest + 1);
}

static void start_clock(struct engine *engine, int64_t time_ns)
{
    engine->totals.first_ns = engine->totals.last_ns = time_ns;
    place_window(engine, time_ns);
    for (size_t i = 0; i < engine->observer_count; i++) {
        const struct observer *observer = &engine->observers[i];
        bool ticks = observer->tick && observer->period_ns > 0;
        engine->observer_tick_ns[i] =
            ticks ? MAX(engine->window.start_ns, time_ns) + observer->period_ns : INT64_MAX;
    }
}

void pass_ticks(struct engine *engine, int64_t time_ns)
{
    if (engine->totals.first_ns == TIME_UNKNOWN)
        start_clock(engine, time_ns);
    time_ns = MIN(time_ns, engine->window.end_ns);
    engine->next_tick_ns = INT64_MAX;
    for (size_t i = 0; i < engine->observer_count; i++) {
        const struct observer *observer = &engine->observers[i];
        int64_t *due_ns = &engine->observer_tick_ns[i];
        while (*due_ns <= time_ns) {
            engine->totals.last_ns = MAX(engine->totals.last_ns, *due_ns);
            observer->tick(observer->self, *due_ns);
            int64_t behind = (time_ns - *due_ns) / observer->period_ns;
            *due_ns += observer->period_ns * (behind > MOST_TICKS_AT_ONCE ? behind : 1);
        }
        if (*due_ns <= engine->window.end_ns)
            engine->next_tick_ns = MIN(engine->next_tick_ns, *due_ns);
    }
}

static int by_serial(const void *left, const void *right)
{
    return COMPARE((*(struct thread *const *)left)->serial,
                   (*(struct thread *const *)right)->serial);
}

static void report_open_wait(struct engine *engine, struct thread *thread)
{
    struct wait wait;
    if (!engine_open_wait(engine, thread, &wait)) {
        drop_wait(engine, thread);
        return;
    }
    int64_t now_ns = engine->totals.last_ns;
    if (thread->selected && selection_has_cpu(engine->options.selection, wait.cpu) &&
        now_ns >= engine->window.start_ns && now_ns <= engine->window.end_ns) {
        engine->totals.open_waits++;
        NOTIFY(engine, open_wait, &wait);
    }
}

void engine_finish(struct engine *engine)
{
    if (engine->finished)
        return;
    engine->finished = true;
    ARRAY(struct thread *) living = {0};
    size_t cursor = 0;
    for (struct thread *thread; (thread = engine_next_thread(engine, &cursor));)
        *ARRAY_PUSH(living) = thread;
    ARRAY_SORT(living, by_serial);

    for (size_t i = 0; i < living.count; i++)
        report_open_wait(engine, living.items[i]);
    for (unsigned i = 0; i < engine->totals.cpu_count; i++) {
        struct cpu *cpu = engine->cpus[i];
        abandon_slice(engine, cpu, wait_delay_ns(cpu->slice.start_ns, engine->totals.last_ns));
    }
    if (engine->history)
        history_pay_charges(engine->history);
    /* They stay in the table, so that a view can still name their processes. */
    for (size_t i = 0; i < living.count; i++)
        NOTIFY(engine, thread_end, living.items[i]);
    free(living.items);
}

void engine_abandon(struct engine *engine)
{
    size_t cursor = 0;
    for (struct thread *thread;
         !engine->finished && (thread = engine_next_thread(engine, &cursor));)
        NOTIFY(engine, thread_end, thread);
    engine->finished = true;
}

const struct engine_totals *engine_totals(const struct engine *engine)
{
    return &engine->totals;
}

const struct trace_facts *engine_facts(const struct engine *engine)
{
    return engine->facts;
}

const struct selection *engine_selection(const struct engine *engine)
{
    return engine->options.selection;
}

bool engine_counts_from_wakeup(const struct engine *engine)
{
    return engine->options.from_wakeup;
}

struct window engine_window(const struct engine *engine)
{
    return engine->window;
}

struct window engine_covered(const struct engine *engine)
{
    int64_t start_ns = MAX(engine->window.start_ns, engine->totals.first_ns);
    int64_t end_ns = MIN(engine->window.end_ns, engine->totals.last_ns);
    return (struct window){start_ns, MAX(start_ns, end_ns)};
}

int64_t engine_slice_in_window_ns(const struct engine *engine, const struct slice *slice)
{
    if (slice->duration_ns == TIME_UNKNOWN)
        return 0;
    return wait_delay_ns(MAX(slice->start_ns, engine->window.start_ns),
                         MIN(slice->start_ns + slice->duration_ns, engine->window.end_ns));
}

size_t engine_thread_count(const struct engine *engine)
{
    return engine->threads.count;
}

struct thread *engine_thread(const struct engine *engine, int32_t tid)
{
    return idmap_get(&engine->threads, (uint64_t)tid);
}

struct cgroup *engine_cgroup(const struct engine *engine, uint64_t id)
{
    return idmap_get(&engine->cgroups, id);
}

const char *engine_process_name(const struct engine *engine, int32_t pid)
{
    const struct thread *leader = engine_thread(engine, pid);
    if (!leader)
        return NULL;
    return leader->process_name ? leader->process_name : task_name(&leader->id);
}

const struct slice *engine_running(const struct engine *engine, unsigned cpu)
{
    bool known = cpu < engine->totals.cpu_count && engine->cpus[cpu]->slice.thread;
    return known ? &engine->cpus[cpu]->slice : NULL;
}

struct thread *engine_next_thread(const struct engine *engine, size_t *cursor)
{
    return idmap_next(&engine->threads, cursor);
}

struct cgroup *engine_next_cgroup(const struct engine *engine, size_t *cursor)
{
    return idmap_next(&engine->cgroups, cursor);
}
