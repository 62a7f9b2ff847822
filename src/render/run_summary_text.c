#include <inttypes.h>

#include "render/escape.h"
#include "render/timehist.h"

#define RULE_WIDTH 117
/* Idle time that perf's figure leaves out is mentioned once it is this part of the whole. */
#define NOTABLE_SHARE 0.01

static void write_heading(struct out *out, bool of_idle_time, bool by_state)
{
    if (of_idle_time)
        out_printf(out,
                   "\nIdle-time summary\n%30s  parent  sched-out    idle-time   min-idle    "
                   "avg-idle    max-idle  stddev  migrations\n",
                   "comm");
    else if (by_state)
        out_printf(out,
                   "\nWait-time summary\n%30s  parent   sched-in     run-time      sleep      "
                   "iowait     preempt       delay\n",
                   "comm");
    else
        out_printf(out,
                   "\nRuntime summary\n%30s  parent   sched-in     run-time    min-run     "
                   "avg-run     max-run  stddev  migrations\n",
                   "comm");
    out_printf(out,
               "%30s            (count)       (msec)     (msec)      (msec)      (msec)       %s\n",
               "", by_state ? "(msec)" : "%");
    out_repeat(out, '-', RULE_WIDTH);
    out_char(out, '\n');
}

static void write_length(struct out *out, int64_t length_ns, int width)
{
    out_char(out, ' ');
    out_perf_ms(out, length_ns, MAX(width - 1, 1));
}

static void write_thread(struct out *out, const struct thread_summary *thread, bool by_state)
{
    out_task_label(out, &thread->id, 30);
    out_char(out, ' ');
    out_int(out, thread->parent_tid, 7);
    out_char(out, ' ');
    out_int(out, thread->count, 10);
    write_length(out, thread->lengths.total_ns, 13);
    if (by_state) {
        write_length(out, thread->sleep_ns, 11);
        write_length(out, thread->iowait_ns, 12);
        write_length(out, thread->preempt_ns, 12);
        write_length(out, thread->delay_ns, 12);
    } else {
        write_length(out, thread->lengths.min_ns, 11);
        write_length(out, stats_mean_ns(&thread->lengths), 12);
        write_length(out, thread->lengths.max_ns, 12);
        out_printf(out, " %7.2f %7" PRId64, stats_error_percent(&thread->lengths),
                   thread->migrations);
    }
    out_char(out, '\n');
}

static bool is_notable(int64_t length_ns, const struct summary_totals *totals)
{
    return (double)length_ns > NOTABLE_SHARE * (double)totals->span_ns;
}

static void write_idle_stats(struct out *out, unsigned number, const struct cpu_summary *cpu,
                             const struct summary_totals *totals)
{
    out_printf(out, "    CPU %2u ", number);
    if (!cpu->has_slices) {
        out_text(out, "shows no switch\n");
        return;
    }
    out_text(out, "idle for");
    write_length(out, cpu->idle_ns, 11);
    out_printf(out, "  msec  (%6.2f%%)",
               totals->span_ns ? 100 * (double)cpu->idle_ns / (double)totals->span_ns : 0);
    if (is_notable(cpu->first_idle_ns, totals)) {
        out_text(out, "  +");
        write_length(out, cpu->first_idle_ns, 0);
        out_text(out, " before its first switch");
    }
    if (is_notable(cpu->last_idle_ns, totals)) {
        out_text(out, "  +");
        write_length(out, cpu->last_idle_ns, 0);
        out_text(out, " after its last switch");
    }
    out_char(out, '\n');
}

static void write_chains(struct out *out, unsigned number, const struct cpu_summary *cpu,
                         const struct summary_totals *totals)
{
    out_printf(out, "  CPU %2u:", number);
    write_length(out, cpu->idle_ns, 10);
    out_text(out,
             "  msec\n  Idle time (msec)     Count  Callchains\n  ----------------  --------  ");
    out_repeat(out, '-', 50);
    out_char(out, '\n');
    for (size_t i = 0; i < cpu->chains.count; i++) {
        const struct idle_chain *chain = cpu->chains.items[i];
        write_length(out, chain->idle_ns, 18);
        out_printf(out, "  %8" PRId64 "  ", chain->count);
        out_name(out, chain->callchain, 0);
        out_char(out, '\n');
    }
    if (cpu->last_callchain && is_notable(cpu->last_idle_ns, totals)) {
        out_text(out, "  and for the last");
        write_length(out, cpu->last_idle_ns, 0);
        out_text(out, " msec: ");
        out_name(out, cpu->last_callchain, 0);
        out_char(out, '\n');
    }
    out_char(out, '\n');
}

static void write_cpus(struct out *out, const struct run_summary *summary,
                       const struct summary_totals *totals)
{
    out_text(out, "\nIdle stats:\n");
    for (unsigned number = 0; number < totals->cpu_count; number++) {
        const struct cpu_summary *cpu = run_summary_cpu(summary, number);
        if (cpu)
            write_idle_stats(out, number, cpu, totals);
    }
    const char *title = "\nIdle stats by callchain:\n";
    for (unsigned number = 0; number < totals->cpu_count; number++) {
        const struct cpu_summary *cpu = run_summary_cpu(summary, number);
        if (cpu && (cpu->chains.count || cpu->last_callchain)) {
            out_text(out, title);
            title = "";
            write_chains(out, number, cpu, totals);
        }
    }
}

void write_summary_text(struct out *out, struct run_summary *summary, bool by_state)
{
    const struct summary_totals *totals = run_summary_finish(summary);
    by_state &= !totals->of_idle_time;
    write_heading(out, totals->of_idle_time, by_state);
    for (const struct thread_summary *thread; (thread = run_summary_next_thread(summary));)
        write_thread(out, thread, by_state);
    write_cpus(out, summary, totals);

    out_printf(out, "\n    Total number of unique tasks: %" PRId64 "\n", totals->threads);
    out_printf(out, "Total number of context switches: %" PRId64 "\n", totals->switches);
    out_text(out, totals->of_idle_time ? "          Total idle time (msec): "
                                       : "           Total run time (msec): ");
    out_perf_ms(out, totals->total_ns, 6);
    out_text(out, "\n    Total scheduling time (msec): ");
    out_perf_ms(out, totals->span_ns, 6);
    out_printf(out, "  (x %u)\n", totals->cpu_count);
}
