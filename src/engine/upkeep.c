/* Keeps the history small: forgets what no open wait needs, and folds what a very old one does. */

#include "engine/history.h"

#define FIRST_LOG_CAPACITY 128
/* In all logs together: 16 MiB. */
#define ENTRY_BUDGET ((size_t)1 << 19)
/* A log may always grow to this, so that one busy CPU cannot starve the others. */
#define ASSURED_LOG_CAPACITY 2048
/* An early waking that nothing confirms for this long was a no-op. */
#define PROVISIONAL_PATIENCE_NS (2 * NS_PER_S)

/* From when the thread's open wait needs the history, or TIME_MAX. */
static int64_t needed_since_ns(const struct engine *engine, const struct thread *thread)
{
    if (thread->state != THREAD_WAITING && thread->state != THREAD_EARLY_WAKING)
        return TIME_MAX;
    int64_t start_ns = wait_start_of(&thread->marks, engine->options.from_wakeup).start_ns;
    bool given_up = thread->state == THREAD_EARLY_WAKING &&
                    engine->totals.last_ns - start_ns > PROVISIONAL_PATIENCE_NS;
    return given_up || start_ns < engine->loss_end_ns ? TIME_MAX : start_ns;
}

int64_t history_horizon_ns(struct engine *engine)
{
    struct history *history = engine->history;
    if (engine->totals.events < history->horizon_due)
        return history->horizon_ns;
    /* Looking costs a step for each thread, so it is done once in that many events. */
    history->horizon_due =
        engine->totals.events + engine->threads.mask + engine->totals.cpu_count + 1;
    int64_t horizon_ns = engine->totals.last_ns - NS_PER_MS;
    size_t cursor = 0;
    for (const struct thread *thread; (thread = engine_next_thread(engine, &cursor));)
        horizon_ns = MIN(horizon_ns, needed_since_ns(engine, thread));
    for (unsigned i = 0; i < engine->totals.cpu_count; i++)
        if (engine->cpus[i]->wait_held_back)
            horizon_ns = MIN(horizon_ns, engine->cpus[i]->slice.wait.start_ns);
    return history->horizon_ns = horizon_ns;
}

void release_entries(const struct entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (entries[i].cause == CAUSE_TASK)
            thread_release(entries[i].thread);
}

static void forget_first(struct cpu_log *log, size_t count)
{
    struct entry *entries = log->entries.items;
    release_entries(entries, count);
    log->entries.count -= count;
    log->forgotten += (uint32_t)count;
    memmove(entries, entries + count, log->entries.count * sizeof *entries);
}

/* Marks the entries in which an open wait came to this CPU or left it. They must stay whole. */
static bool *find_edges(const struct engine *engine, const struct cpu_log *log, int cpu)
{
    bool *edges = xcalloc(log->entries.count, sizeof *edges);
    size_t cursor = 0;
    for (const struct thread *thread; (thread = engine_next_thread(engine, &cursor));) {
        int64_t since_ns = needed_since_ns(engine, thread);
        if (since_ns == TIME_MAX)
            continue;
        for (size_t i = 0; i < queues_of(thread)->moves.count; i++) {
            const struct move *move = &queues_of(thread)->moves.items[i];
            if (move->from_cpu == cpu)
                edges[entry_at(log, since_ns)] = edges[entry_at(log, move->time_ns)] = true;
            since_ns = move->time_ns;
        }
        edges[entry_at(log, since_ns)] |= thread->cpu == cpu;
    }
    return edges;
}

/* Rewrites entries [first, end) at `to`, one for each holder with its total. Returns how many. */
static size_t fold_range(struct cpu_log *log, size_t first, size_t end, size_t to)
{
    struct entry *entries = log->entries.items;
    struct idmap by_holder = {0};
    int64_t start_ns = entries[first].start_ns;
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        struct entry entry = entries[i];
        /* Until the end, `start_ns` holds the length. */
        entry.start_ns = entries[i + 1].start_ns - entry.start_ns;
        entry.folded = true;
        uint64_t key = (uint64_t)(uintptr_t)entry.thread << 3 | entry.cause;
        struct entry *same = idmap_get(&by_holder, key);
        if (same) {
            same->start_ns += entry.start_ns;
            release_entries(&entry, 1);
        } else {
            entries[to + count] = entry;
            idmap_put(&by_holder, key, &entries[to + count++]);
        }
    }
    idmap_free(&by_holder, NULL);
    for (size_t i = to; i < to + count; i++) {
        int64_t length_ns = entries[i].start_ns;
        entries[i].start_ns = start_ns;
        start_ns += length_ns;
    }
    return count;
}

/* Between two edges only the totals matter, so a starved thread costs no more than its culprits. */
static void fold(const struct engine *engine, struct cpu_log *log, unsigned cpu)
{
    bool *edges = find_edges(engine, log, (int)cpu);
    size_t recent = log->entries.count - log->entries.count / 4;
    size_t kept = 0;
    for (size_t at = 0; at < log->entries.count;) {
        size_t end = at;
        while (end < recent && !edges[end])
            end++;
        if (end > at + 1) {
            kept += fold_range(log, at, end, kept);
            at = end;
        } else {
            log->entries.items[kept++] = log->entries.items[at++];
        }
    }
    log->forgotten += (uint32_t)(log->entries.count - kept);
    log->entries.count = kept;
    free(edges);
}

void history_make_room(struct engine *engine, unsigned cpu)
{
    struct history *history = engine->history;
    struct cpu_log *log = &history->logs.items[cpu];
    size_t capacity = log->entries.capacity;
    if (capacity) {
        pay_charges(history, cpu);
        forget_first(log, entry_at(log, history_horizon_ns(engine)));
        if (log->entries.count <= capacity / 2)
            return;
    }
    if (capacity < ASSURED_LOG_CAPACITY || history->entry_capacity + capacity <= ENTRY_BUDGET) {
        ARRAY_RESERVE(log->entries, MAX(capacity * 2, FIRST_LOG_CAPACITY));
        history->entry_capacity += log->entries.capacity - capacity;
        return;
    }
    fold(engine, log, cpu);
    /* Too many culprits even so: the oldest time becomes unknown. */
    if (log->entries.count > capacity / 4 * 3)
        forget_first(log, log->entries.count - capacity / 4 * 3);
}

void spans_add(struct engine *engine, struct spans *spans, struct span span)
{
    if (spans->count) {
        struct span *last = &spans->items[spans->count - 1];
        if (span.start_ns <= last->end_ns) {
            last->end_ns = MAX(last->end_ns, span.end_ns);
            return;
        }
    }
    if (spans->count && spans->count == spans->capacity) {
        int64_t horizon_ns = history_horizon_ns(engine);
        size_t old = 0;
        while (old < spans->count && spans->items[old].end_ns < horizon_ns)
            old++;
        if (old >= spans->count / 2) {
            spans->count -= old;
            memmove(spans->items, spans->items + old, spans->count * sizeof *spans->items);
        }
    }
    *ARRAY_PUSH(*spans) = span;
}
