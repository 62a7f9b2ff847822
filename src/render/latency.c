#include "render/latency.h"

#include "render/escape.h"

static void put_rule(struct out *out, int length)
{
    out_char(out, ' ');
    out_repeat(out, '-', length);
    out_char(out, '\n');
}

static void put_task(struct out *out, const struct latency_row *row)
{
    out_text(out, "  ");
    int used = out_name(out, task_name(&row->task), 0);
    /* With the room made first, no flush can come between the two positions. */
    const char *before = out_room(out, 64);
    out_text(out, row->threads > 1 ? ":(" : ":");
    out_int(out, row->threads > 1 ? (int64_t)row->threads : row->task.tid, 0);
    out_text(out, row->threads > 1 ? ") " : " ");
    out_repeat(out, ' ', 22 - used - (int)(out->at - before));
}

static void put_totals(struct out *out, int64_t runtime_ns, uint64_t count)
{
    out_char(out, '|');
    out_ms(out, runtime_ns, 11);
    out_text(out, " ms |");
    out_int(out, (int64_t)count, 9);
    out_text(out, " |");
}

static void render_table(struct out *out, const struct latency_row *rows, size_t count)
{
    out_char(out, '\n');
    put_rule(out, 139);
    out_text(
        out,
        "  Task                  |   Runtime ms  | Switches | Avg delay ms    | Max delay ms    |"
        " Max delay start           | Max delay end          |\n");
    put_rule(out, 139);
    int64_t runtime_ns = 0;
    uint64_t waits = 0;
    for (size_t i = 0; i < count; i++) {
        const struct latency_row *row = &rows[i];
        put_task(out, row);
        put_totals(out, row->runtime_ns, row->count);
        out_text(out, " avg:");
        out_ms(out, latency_average_ns(row), 8);
        out_text(out, " ms | max:");
        out_ms(out, row->max_ns, 8);
        out_text(out, " ms | max start: ");
        out_seconds(out, MAX(row->max_start_ns, 0), 12);
        out_text(out, " s | max end: ");
        out_seconds(out, MAX(row->max_end_ns, 0), 12);
        out_text(out, " s\n");
        runtime_ns = add_ns(runtime_ns, row->runtime_ns);
        waits += row->count;
    }
    put_rule(out, 113);
    out_text(out, "  TOTAL:                ");
    put_totals(out, runtime_ns, waits);
    out_char(out, '\n');
    put_rule(out, 51);
    out_char(out, '\n');
}

void render_latency(struct out *out, enum output_format format, const struct latency_row *rows,
                    size_t count)
{
    static const char *const columns[] = {
        "tid",    "pid",    "comm",         "threads",    "runtime_ns", "count", "total_ns",
        "avg_ns", "max_ns", "max_start_ns", "max_end_ns", "open_ns",    NULL};
    if (format == FORMAT_TEXT) {
        render_table(out, rows, count);
        return;
    }
    struct rows *writer = rows_open(out, format, columns);
    for (size_t i = 0; i < count; i++) {
        const struct latency_row *row = &rows[i];
        row_known(writer, row->task.tid);
        row_known(writer, row->task.pid);
        row_text(writer, task_name(&row->task));
        row_int(writer, (int64_t)row->threads);
        row_int(writer, row->runtime_ns);
        row_int(writer, (int64_t)row->count);
        row_int(writer, row->total_ns);
        row_int(writer, latency_average_ns(row));
        row_int(writer, row->max_ns);
        row_known(writer, row->max_start_ns);
        row_known(writer, row->max_end_ns);
        row_known(writer, row->open_ns);
        row_end(writer);
    }
    rows_close(writer);
}
