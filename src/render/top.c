#include "render/top.h"

#include <inttypes.h>

#include "render/escape.h"
#include "render/verdict.h"

#define CPU_STRIP_WIDTH 39
#define CPU_SPARK_WIDTH 14

static const char *const unit_names[TOP_UNIT_COUNT] = {"THREAD", "PROCESS", "CGROUP"};

/* From 0 to 1. Anything above zero shows. */
static void put_level(struct out *out, double level, bool unicode)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int step = level > 0 ? 1 + (int)(MIN(level, 1) * 7.5) : 0;
    if (unicode)
        out_text(out, blocks[step]);
    else
        out_char(out, " _.-:=+*#"[step]);
}

/* To its own peak, but never so that under a tenth of the time looks like a lot. */
static void put_sparkline(struct out *out, const struct top_history *history, uint64_t interval,
                          int width, bool unicode)
{
    double peak = 0.1;
    for (int age = 0; age < width; age++)
        peak = MAX(peak, top_history_at(history, interval, (unsigned)age));
    for (int age = width - 1; age >= 0; age--)
        put_level(out, top_history_at(history, interval, (unsigned)age) / peak, unicode);
}

void render_top_title(struct out *out, const struct top_table *table, struct display_clock *clock,
                      const char *state)
{
    double waiting = 0;
    for (size_t cpu = 0; cpu < table->cpu_count; cpu++)
        waiting += top_history_at(&table->cpus[cpu].waiting, table->interval, 0);
    out_text(out, "schedwhy top");
    if (table->interval) {
        out_text(out, "  ");
        out_moment(out, clock, table->now_ns, 0);
        out_printf(out, "  waiting %.1f ms/s  totals of %s", waiting * 1000,
                   duration_words(table->now_ns - table->since_ns).text);
    }
    out_printf(out, "  [%s]", state);
}

static void put_cpu_strip(struct out *out, const struct top_table *table, size_t number,
                          bool unicode)
{
    const struct top_cpu *cpu = &table->cpus[number];
    out_printf(out, "cpu%-3zu", number);
    if (cpu->busy < 0)
        out_text(out, "   ? [");
    else
        out_printf(out, "%3.0f%% [", cpu->busy * 100);
    put_sparkline(out, &cpu->waiting, table->interval, CPU_SPARK_WIDTH, unicode);
    out_printf(out, "]%6.0f ms/s ",
               MIN(top_history_at(&cpu->waiting, table->interval, 0) * 1000, 999999));
}

/* One cell for each CPU, or for the worst of several. */
static void put_cpu_cells(struct out *out, const struct top_table *table, struct top_style style,
                          int lines, bool busy)
{
    size_t per_line = (size_t)MAX(style.width - 9, 1), cells = per_line * (size_t)MAX(lines, 1);
    size_t per_cell = (table->cpu_count + cells - 1) / cells;
    for (size_t first = 0, cell = 0; first < table->cpu_count; first += per_cell, cell++) {
        if (cell % per_line == 0)
            out_printf(out, "%s%-8s", cell ? "\n" : "", cell ? "" : busy ? "busy" : "waiting");
        double level = 0;
        for (size_t cpu = first; cpu < MIN(first + per_cell, table->cpu_count); cpu++)
            level =
                MAX(level, busy ? table->cpus[cpu].busy
                                : top_history_at(&table->cpus[cpu].waiting, table->interval, 0));
        put_level(out, level, style.unicode);
    }
    out_char(out, '\n');
}

void render_top_cpus(struct out *out, const struct top_table *table, struct top_style style,
                     int most_lines)
{
    size_t per_line = (size_t)MAX(style.width / CPU_STRIP_WIDTH, 1);
    if (table->cpu_count <= per_line * (size_t)most_lines) {
        for (size_t cpu = 0; cpu < table->cpu_count; cpu++) {
            put_cpu_strip(out, table, cpu, style.unicode);
            out_text(out, (cpu + 1) % per_line == 0 || cpu + 1 == table->cpu_count ? "\n" : " ");
        }
    } else if (most_lines >= 2) {
        put_cpu_cells(out, table, style, most_lines / 2, true);
        put_cpu_cells(out, table, style, most_lines / 2, false);
    }
}

static int name_columns(struct top_style style)
{
    return style.width < 100 ? 17 : style.width < 140 ? 24 : 32;
}

static int spark_columns(struct top_style style)
{
    return MIN(MAX((style.width - 56) / 3, 8), 30);
}

void render_top_heading(struct out *out, const struct top_table *table, struct top_style style)
{
    static const char *const titles[TOP_ORDER_COUNT] = {"TOTAL", "ms/s", "p99", "MAX"};
    out_printf(out, "%-*s", name_columns(style), unit_names[table->unit]);
    for (enum top_order order = 0; order < TOP_ORDER_COUNT; order++)
        out_printf(out, "%*s%s", (order == TOP_BY_NOW ? 6 : 8) - (int)strlen(titles[order]),
                   order == table->order ? "*" : "", titles[order]);
    out_printf(out, " %-*s MAIN CAUSE", spark_columns(style), "HISTORY");
}

static const char *cgroup_of(const struct top_row *row)
{
    return row->sufferer->cgroup ? row->sufferer->cgroup->settings.path : NULL;
}

/* The id tells namesakes apart, so it is the name that gives way. */
static void put_name(struct out *out, const struct top_table *table, const struct top_row *row,
                     int width)
{
    if (table->unit == TOP_CGROUPS) {
        out_fitted(out, cgroup_of(row) ? cgroup_words(cgroup_of(row)).text : "(not in trace)",
                   width);
        return;
    }
    char *id = xformat("[%" PRId32 "]", row->task.tid);
    int name_room = MIN(name_width(task_name(&row->task)), width - (int)strlen(id));
    out_fitted(out, task_name(&row->task), name_room);
    out_fitted(out, id, width - name_room);
    free(id);
}

void render_top_row(struct out *out, const struct top_view *view, const struct top_table *table,
                    size_t at, struct top_style style)
{
    const struct top_row *row = table->rows[at];
    double now = top_history_at(&row->waiting, table->interval, 0) * 1000;
    put_name(out, table, row, name_columns(style));
    out_printf(out, "%8s %5.*f%8s%8s ", duration_words(top_row_total_ns(row)).text, now < 999, now,
               row->waits.count ? duration_words(histogram_percentile_ns(&row->waits, 0.99)).text
                                : "-",
               duration_words(top_row_max_ns(row)).text);
    put_sparkline(out, &row->waiting, table->interval, spark_columns(style), style.unicode);
    if (!top_row_total_ns(row))
        return;
    struct string_pool strings = {{0}};
    struct judgement judgement = top_view_judge(view, row, &strings);
    char *brief = verdict_brief(&judgement);
    out_printf(out, " %s%s", row->open_ns >= NS_PER_S ? "starved: " : "", brief);
    free(brief);
    string_pool_free(&strings);
}

struct rows *top_rows_open(struct out *out, enum output_format format)
{
    static const char *const columns[] = {
        "time_ns", "tid",    "pid",     "comm",  "cgroup",  "per_second_ns", "count", "total_ns",
        "p99_ns",  "max_ns", "open_ns", "cause", "verdict", "culprit_tid",   NULL};
    return rows_open(out, format, columns);
}

void top_rows_add(struct rows *rows, const struct top_view *view, const struct top_table *table)
{
    struct string_pool strings = {{0}};
    for (size_t i = 0; i < table->row_count; i++) {
        const struct top_row *row = table->rows[i];
        if (row->waiting.last_interval != table->interval)
            continue;
        struct judgement judgement = top_view_judge(view, row, &strings);
        row_int(rows, table->now_ns);
        bool is_thread = table->unit == TOP_THREADS || row->task.pid == ID_UNKNOWN;
        row_known(rows, is_thread ? row->task.tid : ID_UNKNOWN);
        row_known(rows, row->task.pid);
        row_text(rows, task_name(&row->task));
        row_text(rows, cgroup_of(row));
        row_int(rows,
                (int64_t)(MIN(top_history_at(&row->waiting, table->interval, 0), 1e9) * NS_PER_S +
                          0.5));
        row_int(rows, (int64_t)row->waits.count);
        row_int(rows, top_row_total_ns(row));
        row_known(rows, histogram_percentile_ns(&row->waits, 0.99));
        row_int(rows, top_row_max_ns(row));
        row_known(rows, row->open_ns ? row->open_ns : TIME_UNKNOWN);
        row_text(rows, cause_name(judgement.cause));
        row_text(rows, verdict_name(judgement.verdict));
        row_known(rows, judgement.culprit.id.tid);
        row_end(rows);
    }
    string_pool_free(&strings);
}
