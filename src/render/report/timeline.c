/* The heat map, the CPUs' load, the marked waits and the slices around them. */

#include "render/explain.h"
#include "render/report/data.h"
#include "render/verdict.h"

/* How large the page may have grown before another wait, or another close-up, is left out. */
#define WAITS_END_BYTES 5000000
#define PAGE_END_BYTES 9000000

static uint64_t written_bytes(const struct out *out)
{
    return out->flushed_bytes + (uint64_t)(out->at - out->start);
}

static void put_heat(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"counts", NULL};
    struct rows *rows = block_begin(out, "heat", columns);
    for (size_t at = 0; at < report->column_count; at++) {
        const uint64_t *counts = report->overview.heat[at].counts;
        size_t end = HEAT_ROWS;
        while (end && !counts[end - 1])
            end--;
        struct out *numbers = out_to_memory();
        for (size_t row = 0; row < end; row++)
            add_number(numbers, (int64_t)counts[row]);
        row_made_text(rows, out_take_text(numbers));
        row_end(rows);
    }
    block_end(out, rows);
}

/* -1 where nothing is known. A little work is not rounded away. */
static int64_t busy_percent(struct cpu_column column)
{
    if (!column.known_ns)
        return -1;
    int64_t percent = (int64_t)(100.0 * (double)column.busy_ns / (double)column.known_ns + 0.5);
    return MAX(percent, column.busy_ns > 0);
}

static void put_load(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"cpu", "busy_percent", NULL};
    struct rows *rows = block_begin(out, "load", columns);
    for (size_t cpu = 0; cpu < report->overview.cpus.count; cpu++) {
        if (!report->overview.cpus.items[cpu])
            continue;
        struct out *numbers = out_to_memory();
        for (size_t at = 0; at < report->column_count; at++)
            add_number(numbers, busy_percent(report->overview.cpus.items[cpu][at]));
        row_int(rows, (int64_t)cpu);
        row_made_text(rows, out_take_text(numbers));
        row_end(rows);
    }
    block_end(out, rows);
}

/* What `explain` prints; NULL unless it is one of the very longest. */
static char *account_of(const struct report *report, const struct marked_wait *wait)
{
    for (size_t i = 0; i < report->explanations->list.count; i++) {
        const struct explanation *explanation = report->explanations->list.items[i].item;
        if (explanation->serial != wait->serial || explanation->wait.start_ns != wait->start_ns)
            continue;
        struct out *out = out_to_memory();
        render_explanation(
            out, explanation,
            &(struct explain_context){report->check->facts, report->check->cpu_count});
        return out_take_text(out);
    }
    return NULL;
}

static void put_shares(struct rows *rows, const struct marked_wait *wait)
{
    static const char *const columns[] = {"name", "cause", "ns", NULL};
    struct rows *list = row_list_begin(rows, columns);
    for (size_t i = 0; i < wait->share_count; i++) {
        row_made_text(list, share_label(&wait->shares[i]));
        row_text(list, cause_name(wait->shares[i].cause));
        row_int(list, wait->shares[i].ns);
        row_end(list);
    }
    row_list_end(rows);
}

static bool is_queue_inferred(const struct marked_wait *wait)
{
    bool inferred = false;
    for (size_t i = 0; i < wait->share_count; i++)
        inferred |= wait->shares[i].inferred && wait->shares[i].cause != CAUSE_THROTTLED;
    return inferred;
}

static void put_waits(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"serial",   "tid",      "name",   "cpu",     "start_ns",
                                          "delay_ns", "kind",     "waker",  "slow",    "open",
                                          "sampled",  "inferred", "shares", "account", NULL};
    struct rows *rows = block_begin(out, "waits", columns);
    for (size_t i = 0; i < report->marked.count && written_bytes(out) < WAITS_END_BYTES; i++) {
        const struct marked_wait *wait = report->marked.items[i];
        row_int(rows, (int64_t)wait->serial);
        row_int(rows, wait->task.tid);
        row_text(rows, task_words(&wait->task).text);
        row_known(rows, wait->cpu);
        row_int(rows, wait->start_ns - report->covered.start_ns);
        row_int(rows, wait->delay_ns);
        row_text(rows, wait_kind_name(wait->kind));
        if (wait->waker.tid != ID_UNKNOWN)
            row_text(rows, task_words(&wait->waker).text);
        else
            row_text(rows, wait->by_interrupt ? "an interrupt" : NULL);
        row_bool(rows, wait->slow);
        row_bool(rows, wait->open);
        row_bool(rows, wait->sampled);
        row_bool(rows, is_queue_inferred(wait));
        put_shares(rows, wait);
        row_made_text(rows, account_of(report, wait));
        row_end(rows);
    }
    block_end(out, rows);
}

struct numbered_task {
    struct task_id task;
    int64_t number;
};

/* Idle is 0. Other threads are numbered as they come up, and named only then. */
static int64_t number_of(struct idmap *numbers, const struct task_id *task, struct rows *new_names)
{
    if (task->tid == IDLE_TID)
        return 0;
    uint64_t key = hash_bytes(task->comm.text, strlen(task->comm.text)) + (uint32_t)task->tid;
    struct numbered_task *known;
    while ((known = idmap_get(numbers, key)) &&
           (known->task.tid != task->tid || strcmp(known->task.comm.text, task->comm.text) != 0))
        key++;
    if (!known) {
        known = xmalloc(sizeof *known);
        *known = (struct numbered_task){*task, (int64_t)numbers->count + 1};
        idmap_put(numbers, key, known);
        row_text(new_names, task_words(task).text);
        row_end(new_names);
    }
    return known->number;
}

/* Each slice is three numbers: the time since the last one ended, its length, and its thread. */
static void put_close_up(struct rows *rows, const struct close_up *close_up, int64_t origin_ns,
                         struct idmap *numbers)
{
    static const char *const columns[] = {"name", NULL};
    int64_t time_ns = close_up->slices[0].start_ns;
    row_int(rows, close_up->cpu);
    row_int(rows, time_ns - origin_ns);
    row_int(rows, close_up->slices[close_up->count - 1].end_ns - origin_ns);
    struct rows *new_names = row_list_begin(rows, columns);
    struct out *slices = out_to_memory();
    for (unsigned i = 0; i < close_up->count; i++) {
        const struct kept_slice *slice = &close_up->slices[i];
        add_number(slices, slice->start_ns - time_ns);
        add_number(slices, slice->end_ns - slice->start_ns);
        add_number(slices, number_of(numbers, &slice->task, new_names));
        time_ns = slice->end_ns;
    }
    row_list_end(rows);
    row_made_text(rows, out_take_text(slices));
    row_end(rows);
}

/* Returns whether every slice of the trace is now in the page. */
static bool put_close_ups(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"cpu", "start_ns", "end_ns", "new_names", "slices", NULL};
    struct rows *rows = block_begin(out, "close-ups", columns);
    struct idmap numbers = {0};
    const struct close_up *close_up;
    for (size_t rank = 0;
         (close_up = close_ups_get(report->close_ups, rank)) && written_bytes(out) < PAGE_END_BYTES;
         rank++)
        put_close_up(rows, close_up, report->covered.start_ns, &numbers);
    idmap_free(&numbers, free);
    block_end(out, rows);
    return !close_up && close_ups_are_complete(report->close_ups);
}

void report_timeline_data(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"every_slice", NULL};
    put_heat(out, report);
    put_load(out, report);
    put_waits(out, report);
    bool every_slice = put_close_ups(out, report);
    struct rows *rows = block_begin(out, "end", columns);
    row_bool(rows, every_slice);
    row_end(rows);
    block_end(out, rows);
}
