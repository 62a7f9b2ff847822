#pragma once

/*
 * The whole trace in a fixed number of columns, which double in width whenever it outgrows them:
 * how many waits of each length ended in each, and how busy each CPU was. Times count from the
 * start of the window. Start it zeroed.
 */

#include <stdint.h>

#include "base/memory.h"

/* Row 0 is under 1 us, and each later one twice as long, as in `hist`. The last has no end. */
#define HEAT_ROWS 38

struct heat_column {
    uint64_t counts[HEAT_ROWS];
};

struct cpu_column {
    int64_t known_ns, busy_ns;
};

struct overview {
    unsigned width_bits; /* a column is 2 to this power nanoseconds wide */
    size_t column_count;
    struct heat_column *heat;
    ARRAY(struct cpu_column *) cpus; /* NULL for a CPU with no slice */
    size_t cpus_seen;
};

void overview_add_wait(struct overview *overview, int64_t end_ns, int64_t delay_ns);
void overview_add_slice(struct overview *overview, unsigned cpu, int64_t start_ns, int64_t end_ns,
                        bool busy);
/* Makes sure that the time has a column, and returns it. */
size_t overview_reach(struct overview *overview, int64_t time_ns);
void overview_free(struct overview *overview);
