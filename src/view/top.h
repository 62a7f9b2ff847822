#pragma once

/* Running totals by thread, process and cgroup, interval by interval. The engine must keep causes.
 */

#include "trace/histogram.h"
#include "view/explanation.h"

#define TOP_HISTORY 64

enum top_unit {
    TOP_THREADS,
    TOP_PROCESSES,
    TOP_CGROUPS,
    TOP_UNIT_COUNT,
};

enum top_order {
    TOP_BY_TOTAL,
    TOP_BY_NOW,
    TOP_BY_P99,
    TOP_BY_MAX,
    TOP_ORDER_COUNT,
};

/* One value for each of the latest intervals. */
struct top_history {
    uint64_t last_interval;
    float values[TOP_HISTORY];
};

/* Since the start or the last reset. */
struct top_row {
    uint64_t key;
    struct task_id task;     /* a process goes by its leader's id; unknown for a cgroup */
    struct thread *sufferer; /* held: the member with the longest wait */
    struct histogram waits;
    struct evidence evidence;
    struct top_history waiting; /* seconds waited in each second */
    int64_t open_ns;            /* the longest wait that is open now, or 0 */
    int64_t open_total_ns;
    int64_t sort_ns;
};

struct top_cpu {
    struct top_history waiting;
    double busy; /* in the last interval, from 0 to 1; negative if not known */
    int64_t waited_ns, busy_ns, known_ns;
};

struct top_view;

struct top_view *top_view_new(struct engine *engine);
void top_view_free(struct top_view *view);

/* Rows change only here, and in a reset. */
void top_view_end_interval(struct top_view *view, int64_t end_ns);
void top_view_reset(struct top_view *view);

/* What there is to show. It lasts until the next call on the view. */
struct top_table {
    enum top_unit unit;
    enum top_order order;
    struct top_row *const *rows;
    size_t row_count;
    const struct top_cpu *cpus;
    size_t cpu_count;
    uint64_t interval; /* the last to have ended, from 1 */
    int64_t since_ns, now_ns;
};

/* `filter` keeps the rows with that text in a name or an id. */
struct top_table top_view_table(struct top_view *view, enum top_unit unit, enum top_order order,
                                const char *filter);
/* The row's worst wait that has been explained; NULL if none has. */
const struct explanation *top_view_explanation(const struct top_view *view,
                                               const struct top_row *row);
/* The strings belong to the pool. */
struct judgement top_view_judge(const struct top_view *view, const struct top_row *row,
                                struct string_pool *strings);

/* The value `age` intervals before `interval`. */
double top_history_at(const struct top_history *history, uint64_t interval, unsigned age);

static inline int64_t top_row_total_ns(const struct top_row *row)
{
    return add_ns(row->waits.total_ns, row->open_total_ns);
}

static inline int64_t top_row_max_ns(const struct top_row *row)
{
    return MAX(row->waits.max_ns, row->open_ns);
}
