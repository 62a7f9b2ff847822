/* The summary's tables share one set of columns, so that they make one CSV file. */

#include "render/timehist.h"

#define THREAD_COLUMNS 13
#define CPU_COLUMNS 4

static const char *const columns[] = {"type", "count", "total_ns",
                                      /* of a thread */
                                      "tid", "pid", "comm", "parent_tid", "min_ns", "mean_ns",
                                      "max_ns", "stddev_percent", "migrations", "sleep_ns",
                                      "iowait_ns", "preempt_ns", "delay_ns",
                                      /* of a CPU */
                                      "cpu", "first_idle_ns", "last_idle_ns", "callchain",
                                      /* of the whole */
                                      "span_ns", NULL};

static void write_nulls(struct rows *rows, int count)
{
    while (count--)
        row_null(rows);
}

static void begin_row(struct rows *rows, const char *type, int64_t count, int64_t total_ns)
{
    row_text(rows, type);
    row_int(rows, count);
    row_int(rows, total_ns);
}

static void end_row(struct rows *rows, const struct summary_totals *totals)
{
    row_int(rows, totals->span_ns);
    row_end(rows);
}

static void write_thread(struct rows *rows, const struct thread_summary *thread,
                         const struct summary_totals *totals)
{
    const struct length_stats *lengths = &thread->lengths;
    begin_row(rows, totals->of_idle_time ? "thread_idle" : "thread", thread->count,
              lengths->total_ns);
    row_int(rows, thread->id.tid);
    row_known(rows, thread->id.pid);
    row_text(rows, task_name(&thread->id));
    row_known(rows, thread->parent_tid);
    row_known(rows, lengths->count ? lengths->min_ns : TIME_UNKNOWN);
    row_known(rows, stats_mean_ns(lengths));
    row_known(rows, lengths->count ? lengths->max_ns : TIME_UNKNOWN);
    row_real(rows, stats_error_percent(lengths));
    row_int(rows, thread->migrations);
    const int64_t waits_ns[] = {thread->sleep_ns, thread->iowait_ns, thread->preempt_ns,
                                thread->delay_ns};
    for (size_t i = 0; i < COUNT_OF(waits_ns); i++)
        row_known(rows, totals->of_idle_time ? TIME_UNKNOWN : waits_ns[i]);
    write_nulls(rows, CPU_COLUMNS);
    end_row(rows, totals);
}

static void write_cpu(struct rows *rows, unsigned number, const struct cpu_summary *cpu,
                      const struct summary_totals *totals)
{
    begin_row(rows, "cpu_idle", cpu->idle_count, cpu->idle_ns);
    write_nulls(rows, THREAD_COLUMNS);
    row_int(rows, number);
    row_int(rows, cpu->first_idle_ns);
    row_int(rows, cpu->last_idle_ns);
    row_text(rows, cpu->last_callchain);
    end_row(rows, totals);
    for (size_t i = 0; i < cpu->chains.count; i++) {
        const struct idle_chain *chain = cpu->chains.items[i];
        begin_row(rows, "callchain", chain->count, chain->idle_ns);
        write_nulls(rows, THREAD_COLUMNS);
        row_int(rows, number);
        write_nulls(rows, 2);
        row_text(rows, chain->callchain);
        end_row(rows, totals);
    }
}

void write_summary_rows(struct out *out, enum output_format format, struct run_summary *summary)
{
    const struct summary_totals *totals = run_summary_finish(summary);
    struct rows *rows = rows_open(out, format, columns);
    for (const struct thread_summary *thread; (thread = run_summary_next_thread(summary));)
        write_thread(rows, thread, totals);
    for (unsigned number = 0; number < totals->cpu_count; number++) {
        const struct cpu_summary *cpu = run_summary_cpu(summary, number);
        if (cpu && cpu->has_slices)
            write_cpu(rows, number, cpu, totals);
    }
    begin_row(rows, "total", totals->switches, totals->total_ns);
    write_nulls(rows, THREAD_COLUMNS + CPU_COLUMNS);
    end_row(rows, totals);
    rows_close(rows);
}
