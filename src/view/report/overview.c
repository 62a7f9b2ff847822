#include "view/report/overview.h"

#include <string.h>

#include "base/units.h"
#include "trace/bucket.h"

#define MOST_COLUMNS 2048
/* Of all CPUs together, so a very large machine gets fewer columns. */
#define MOST_CPU_COLUMNS (128 * MOST_COLUMNS)

/* Adds the columns up in pairs, which empties the later half. */
static void widen(struct overview *overview)
{
    overview->width_bits++;
    for (size_t at = 1; at < overview->column_count; at++) {
        for (size_t row = 0; row < HEAT_ROWS; row++)
            overview->heat[at / 2].counts[row] += overview->heat[at].counts[row];
        overview->heat[at] = (struct heat_column){{0}};
    }
    for (size_t cpu = 0; cpu < overview->cpus.count; cpu++) {
        struct cpu_column *columns = overview->cpus.items[cpu];
        for (size_t at = 1; columns && at < overview->column_count; at++) {
            columns[at / 2].known_ns = add_ns(columns[at / 2].known_ns, columns[at].known_ns);
            columns[at / 2].busy_ns = add_ns(columns[at / 2].busy_ns, columns[at].busy_ns);
            columns[at] = (struct cpu_column){0};
        }
    }
}

size_t overview_reach(struct overview *overview, int64_t time_ns)
{
    if (unlikely(!overview->heat)) {
        overview->column_count = MOST_COLUMNS;
        overview->heat = xcalloc(MOST_COLUMNS, sizeof *overview->heat);
    }
    while (unlikely((uint64_t)time_ns >> overview->width_bits >= overview->column_count))
        widen(overview);
    return (size_t)(time_ns >> overview->width_bits);
}

void overview_add_wait(struct overview *overview, int64_t end_ns, int64_t delay_ns)
{
    size_t column = overview_reach(overview, end_ns);
    unsigned row = highest_bit((uint64_t)(delay_ns / NS_PER_US) * 2 + 1);
    overview->heat[column].counts[MIN(row, HEAT_ROWS - 1)]++;
}

static void halve_columns(struct overview *overview)
{
    widen(overview);
    overview->column_count /= 2;
    for (size_t cpu = 0; cpu < overview->cpus.count; cpu++)
        if (overview->cpus.items[cpu])
            overview->cpus.items[cpu] = xrealloc(overview->cpus.items[cpu], overview->column_count,
                                                 sizeof(struct cpu_column));
}

static void add_cpu(struct overview *overview, unsigned cpu)
{
    overview_reach(overview, 0);
    while (overview->cpus.count <= cpu)
        *ARRAY_PUSH(overview->cpus) = NULL;
    if (++overview->cpus_seen * overview->column_count > MOST_CPU_COLUMNS)
        halve_columns(overview);
    overview->cpus.items[cpu] = xcalloc(overview->column_count, sizeof(struct cpu_column));
}

void overview_add_slice(struct overview *overview, unsigned cpu, int64_t start_ns, int64_t end_ns,
                        bool busy)
{
    if (unlikely(cpu >= overview->cpus.count || !overview->cpus.items[cpu]))
        add_cpu(overview, cpu);
    overview_reach(overview, end_ns);
    for (int64_t at = start_ns >> overview->width_bits; start_ns < end_ns; at++) {
        int64_t length_ns = MIN(end_ns, (at + 1) << overview->width_bits) - start_ns;
        struct cpu_column *column = &overview->cpus.items[cpu][at];
        column->known_ns = add_ns(column->known_ns, length_ns);
        column->busy_ns = add_ns(column->busy_ns, busy ? length_ns : 0);
        start_ns += length_ns;
    }
}

void overview_free(struct overview *overview)
{
    for (size_t cpu = 0; cpu < overview->cpus.count; cpu++)
        free(overview->cpus.items[cpu]);
    free(overview->cpus.items);
    free(overview->heat);
}
