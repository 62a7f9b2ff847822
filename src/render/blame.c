#include "render/blame.h"

#include <inttypes.h>

#include "render/check.h"
#include "render/escape.h"
#include "render/filters.h"
#include "render/verdict.h"
#include "view/cgroup_name.h"

static bool is_inferred(const struct blame_row *row)
{
    return row->inferred_ns > row->ns / 2;
}

char *blame_label(const struct blame_row *row, enum blame_unit unit)
{
    struct out *out = out_to_memory();
    if (row->cause == CAUSE_TASK) {
        out_text(out, unit == BLAME_CGROUPS ? cgroup_words(row->cgroup).text
                                            : task_words(&row->task).text);
        if (row->threads > 1 && unit != BLAME_THREADS)
            out_printf(out, " x%" PRIu64, row->threads);
    } else {
        out_text(out, row->cause == CAUSE_IDLE ? "idle CPU" : cause_name(row->cause));
        if (row->cause == CAUSE_THROTTLED && is_inferred(row))
            out_text(out, " (inferred)");
        if (row->name) {
            out_char(out, ' ');
            out_name(out, row->name, 0);
        }
    }
    return out_take_text(out);
}

static void put_heading(struct out *out, const struct blame_result *result)
{
    if (result->victims == 1)
        out_printf(out, "%s: %s", task_words(&result->victim).text,
                   duration_words(result->total_ns).text);
    else
        out_printf(out, "%s threads: %s of thread-time", count_words(result->victims).text,
                   duration_words(result->total_ns).text);
    out_printf(out, " in %s wait%s. Slow means over %s: %s, for %s.\n\n",
               count_words(result->waits).text, result->waits == 1 ? "" : "s",
               result->slow_ns == TIME_UNKNOWN ? "10 ms (1 ms if real-time)"
                                               : duration_words(result->slow_ns).text,
               count_words(result->slow_waits).text, duration_words(result->slow_total_ns).text);
}

struct widths {
    int label, cgroup;
};

static void put_line(struct out *out, const struct blame_result *result,
                     const struct blame_row *row, const char *label, struct widths widths)
{
    bool is_task = row->cause == CAUSE_TASK && row->threads;
    bool shows_cgroup = row->cgroup && (result->unit != BLAME_CGROUPS || !is_task);
    out_name(out, label, -widths.label - 2);
    if (widths.cgroup)
        out_name(out, shows_cgroup ? cgroup_words(row->cgroup).text : "", -widths.cgroup - 2);
    out_printf(
        out, "%-12s %11.1f %6.1f%% ", is_task ? policy_words(row->policy, row->task.prio).text : "",
        (double)row->ns / NS_PER_MS, 100.0 * (double)row->ns / (double)MAX(result->total_ns, 1));
    if (result->slow_total_ns)
        out_printf(out, "%7.1f%%", 100.0 * (double)row->slow_ns / (double)result->slow_total_ns);
    else
        out_printf(out, "%8s", "-");
    out_printf(out, " %11.1f", (double)row->longest_ns / NS_PER_MS);
    if (is_task)
        out_printf(out, " %8s", percent_words(row->runtime_ns, result->span_ns).text);
    out_char(out, '\n');
}

/* Causes other than tasks are few, and always have a row. */
static bool is_listed(const struct blame_result *result, size_t at, size_t most_rows)
{
    enum cause cause = result->rows[at]->cause;
    return at < most_rows || cause == CAUSE_UNKNOWN || cause == CAUSE_IDLE;
}

static void render_table(struct out *out, const struct blame_result *result,
                         const struct blame_layout *layout)
{
    put_heading(out, result);
    if (!result->row_count)
        return;
    struct widths widths = {(int)strlen("9999 others"), 0};
    for (size_t i = 0; i < MIN(result->row_count, layout->most_rows); i++) {
        const struct blame_row *row = result->rows[i];
        char *label = blame_label(row, result->unit);
        widths.label = MAX(widths.label, name_width(label));
        if (row->cgroup && (result->unit != BLAME_CGROUPS || row->cause != CAUSE_TASK))
            widths.cgroup = MAX(MAX(widths.cgroup, 6), name_width(cgroup_words(row->cgroup).text));
        free(label);
    }
    out_printf(out, "%-*s%-*s%-12s %11s %7s %8s %11s %8s\n", widths.label + 2, "CULPRIT",
               widths.cgroup ? widths.cgroup + 2 : 0, widths.cgroup ? "CGROUP" : "", "POLICY",
               "CAUSED ms", "SHARE", "OF SLOW", "LONGEST ms", "OWN CPU");
    struct blame_row rest = {.cause = CAUSE_UNKNOWN};
    size_t rest_count = 0;
    for (size_t i = 0; i < result->row_count; i++) {
        const struct blame_row *row = result->rows[i];
        if (is_listed(result, i, layout->most_rows)) {
            char *label = blame_label(row, result->unit);
            put_line(out, result, row, label, widths);
            free(label);
            continue;
        }
        rest_count++;
        rest.ns = add_ns(rest.ns, row->ns);
        rest.slow_ns = add_ns(rest.slow_ns, row->slow_ns);
        rest.longest_ns = MAX(rest.longest_ns, row->longest_ns);
    }
    if (rest_count) {
        char *label = xformat("%zu other%s", rest_count, rest_count == 1 ? "" : "s");
        put_line(out, result, &rest, label, widths);
        free(label);
    }
}

static void put_next(struct out *out, const struct blame_result *result,
                     const struct blame_layout *layout)
{
    struct out *line = out_to_memory();
    /* A command's threads have ended, and will have other ids next time. */
    bool ended = layout->ran_command;
    out_text(line, ended ? "sudo schedwhy explain" : "explain");
    if (result->victims == 1 && !ended)
        out_printf(line, " --tid %" PRId32, result->victim.tid);
    else
        out_thread_filters(line, layout->selection);
    if (ended)
        out_text(line, layout->selection->command_only ? " -- COMMAND" : " --all -- COMMAND");
    else if (result->rows[0]->task.tid != ID_UNKNOWN)
        out_printf(line, " --culprit %" PRId32, result->rows[0]->task.tid);
    char *text = out_take_text(line);
    out_char(out, '\n');
    if (ended)
        out_command_line(out, "NEXT", text);
    else
        out_next_command(out, layout->source, text);
    free(text);
}

static void put_row(struct rows *rows, const struct blame_result *result,
                    const struct blame_row *row)
{
    bool is_task = row->cause == CAUSE_TASK;
    char *readable = row->cgroup ? cgroup_readable_name(row->cgroup) : NULL;
    row_text(rows, cause_name(row->cause));
    row_known(rows, row->task.tid);
    row_known(rows, row->task.pid);
    row_text(rows, is_task && result->unit == BLAME_CGROUPS ? readable : task_name(&row->task));
    row_text(rows, row->cgroup);
    row_text(rows, readable);
    row_text(rows, is_task ? NULL : row->name);
    row_text(rows, is_task && row->task.prio != PRIO_UNKNOWN
                       ? policy_words(row->policy, row->task.prio).text
                       : NULL);
    row_int(rows, row->ns);
    row_real(rows, (double)row->ns / (double)MAX(result->total_ns, 1));
    row_int(rows, row->slow_ns);
    row_int(rows, row->longest_ns);
    row_known(rows, is_task ? row->runtime_ns : TIME_UNKNOWN);
    row_bool(rows, is_inferred(row));
    row_end(rows);
    free(readable);
}

void render_blame(struct out *out, const struct blame_result *result,
                  const struct blame_layout *layout)
{
    static const char *const columns[] = {
        "cause", "tid",   "pid",     "comm",       "cgroup",     "cgroup_name", "handler", "policy",
        "ns",    "share", "slow_ns", "longest_ns", "runtime_ns", "inferred",    NULL};
    if (layout->format == FORMAT_TEXT) {
        render_table(out, result, layout);
        if (result->row_count)
            put_next(out, result, layout);
        return;
    }
    struct rows *rows = rows_open(out, layout->format, columns);
    for (size_t i = 0; i < result->row_count; i++)
        put_row(rows, result, result->rows[i]);
    rows_close(rows);
}
