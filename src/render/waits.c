#include "render/waits.h"

#include "render/escape.h"

struct wait_writer {
    struct out *out;
    struct rows *rows; /* NULL for text */
    enum wait_layout layout;
    struct display_clock clock;
    bool begun;
};

void row_wait_fields(struct rows *rows, const struct wait *wait)
{
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    row_int(rows, wait->task->tid);
    row_known(rows, wait->task->pid);
    row_text(rows, task_name(wait->task));
    row_known(rows, wait->cpu);
    row_text(rows, wait_kind_name(wait->kind));
    row_int(rows, wait->start_ns);
    row_known(rows, wait->end_ns);
    row_int(rows, wait->delay_ns);
    row_known(rows, wait->prev.tid);
    row_text(rows, task_name(&wait->prev));
    row_known(rows, waker ? waker->tid : ID_UNKNOWN);
    row_text(rows, waker ? task_name(waker) : NULL);
    row_text(rows, context_name(wait->wakeup.context));
}

struct wait_writer *wait_writer_new(struct out *out, enum output_format format,
                                    enum wait_layout layout, struct display_clock clock)
{
    static const char *const columns[] = {WAIT_COLUMNS, NULL};
    struct wait_writer *writer = xcalloc(1, sizeof *writer);
    writer->out = out;
    writer->rows = format == FORMAT_TEXT ? NULL : rows_open(out, format, columns);
    writer->layout = layout;
    writer->clock = clock;
    return writer;
}

void wait_writer_free(struct wait_writer *writer)
{
    if (writer)
        rows_close(writer->rows);
    free(writer);
}

static int time_width(const struct wait_writer *writer)
{
    return writer->clock.time_of_day ? -8 : -15;
}

void wait_writer_begin(struct wait_writer *writer)
{
    if (writer->begun || writer->rows)
        return;
    writer->begun = true;
    if (writer->layout == WAIT_LAYOUT_FULL) {
        out_printf(writer->out, "%15s %15s %12s %4s %-7s %-16s %-7s %-24s %s\n", "START", "END",
                   "DELAY ms", "CPU", "KIND", "COMM", "TID", "PREV", "WOKEN BY");
        return;
    }
    out_printf(writer->out, "%*s %-16s %-6s %14s", time_width(writer), "TIME", "COMM", "TID",
               "LAT(us)");
    if (writer->layout == WAIT_LAYOUT_RUNQSLOWER_PREVIOUS)
        out_printf(writer->out, " %-16s %-6s", "PREV COMM", "PREV TID");
    out_char(writer->out, '\n');
}

static void put_number(struct out *out, int64_t number, int width)
{
    out_char(out, ' ');
    if (number < 0)
        out_name(out, "-", width);
    else
        out_int(out, number, width);
}

static void put_name_and_tid(struct out *out, const struct task_id *task, int tid_width)
{
    out_char(out, ' ');
    out_name(out, task_name(task), -16);
    put_number(out, task->tid, tid_width);
}

static void put_runqslower_line(struct wait_writer *writer, const struct wait *wait)
{
    struct out *out = writer->out;
    if (wait->end_ns == TIME_UNKNOWN)
        out_name(out, "open", time_width(writer));
    else
        out_moment(out, &writer->clock, wait->end_ns, time_width(writer));
    put_name_and_tid(out, wait->task, -6);
    put_number(out, wait->delay_ns / NS_PER_US, 14);
    if (writer->layout == WAIT_LAYOUT_RUNQSLOWER_PREVIOUS)
        put_name_and_tid(out, &wait->prev, -6);
    out_char(out, '\n');
}

static void put_task(struct out *out, const struct task_id *task, int width)
{
    out_char(out, ' ');
    if (task->tid == ID_UNKNOWN) {
        out_name(out, "-", -width);
        return;
    }
    width -= out_name(out, task_name(task), 0) + 2;
    /* With the room made first, no flush can come between the two positions. */
    const char *before = out_room(out, 64) + 1;
    out_char(out, '[');
    out_int(out, task->tid, 0);
    width -= (int)(out->at - before);
    out_char(out, ']');
    out_repeat(out, ' ', width);
}

static void put_full_line(struct out *out, const struct wait *wait)
{
    out_seconds(out, wait->start_ns, 15);
    out_char(out, ' ');
    if (wait->end_ns == TIME_UNKNOWN)
        out_name(out, "open", 15);
    else
        out_seconds(out, wait->end_ns, 15);
    out_char(out, ' ');
    out_ms(out, wait->delay_ns, 12);
    put_number(out, wait->cpu, 4);
    out_char(out, ' ');
    out_name(out, wait_kind_name(wait->kind), -7);
    put_name_and_tid(out, wait->task, -7);
    put_task(out, &wait->prev, 24);
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    if (waker) {
        put_task(out, waker, 0);
    } else {
        out_char(out, ' ');
        out_text(out,
                 wait->wakeup.context > CONTEXT_TASK ? context_name(wait->wakeup.context) : "-");
    }
    out_char(out, '\n');
}

void wait_writer_add(struct wait_writer *writer, const struct wait *wait)
{
    if (writer->rows) {
        row_wait_fields(writer->rows, wait);
        row_end(writer->rows);
        return;
    }
    wait_writer_begin(writer);
    if (writer->layout == WAIT_LAYOUT_FULL)
        put_full_line(writer->out, wait);
    else
        put_runqslower_line(writer, wait);
}
