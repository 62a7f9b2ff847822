#pragma once

/* timehist's totals: by life of a thread, and each CPU's idle time, also by callchain. */

#include "view/timehist.h"

struct length_stats {
    int64_t count, total_ns, min_ns, max_ns;
    double sum_of_squares;
};

/* TIME_UNKNOWN if there are none. */
int64_t stats_mean_ns(const struct length_stats *stats);
/* perf's "stddev": the standard error of the mean, as a percentage of the mean. */
double stats_error_percent(const struct length_stats *stats);

struct thread_summary {
    struct task_id id;
    int32_t parent_tid;
    uint64_t serial;
    int64_t count;               /* also those of unknown length */
    struct length_stats lengths; /* of its runs, or of the idle periods that it began */
    int64_t sleep_ns, iowait_ns, preempt_ns, delay_ns; /* the first three include the delay */
    int64_t migrations;
};

struct idle_chain {
    const char *callchain;
    int64_t idle_ns, count;
};

struct cpu_summary {
    bool has_slices;
    int64_t idle_ns, idle_count;
    /* perf leaves out the idle time before a CPU's first switch, and after its last. */
    int64_t first_idle_ns, last_idle_ns;
    const char *last_callchain;
    ARRAY(struct idle_chain *) chains; /* longest first */
};

struct summary_totals {
    bool of_idle_time;
    int64_t threads, total_ns; /* of all the thread summaries */
    int64_t switches;
    int64_t span_ns; /* from the first switch to the last, within the window */
    unsigned cpu_count;
};

struct run_summary;

struct run_summary *run_summary_new(struct engine *engine, bool of_idle_time);
void run_summary_free(struct run_summary *summary);

/* Give it every run, in the chosen window and CPUs or not, of a chosen thread or not. */
void run_summary_add(struct run_summary *summary, const struct timehist_run *run, bool in_view,
                     bool picked);
void run_summary_add_migration(struct run_summary *summary, struct thread *thread);

/* After the engine has finished, and before the calls below. */
const struct summary_totals *run_summary_finish(struct run_summary *summary);
/* Largest total first, then NULL. */
const struct thread_summary *run_summary_next_thread(struct run_summary *summary);
/* NULL for a CPU that was not chosen or not recorded. */
const struct cpu_summary *run_summary_cpu(const struct run_summary *summary, unsigned cpu);
/* NULL unless the temporary file that holds the threads has failed. */
const struct error *run_summary_error(const struct run_summary *summary);
