#pragma once

#include "base/idmap.h"
#include "base/memory.h"
#include "engine/engine.h"
#include "trace/histogram.h"

struct hist_group {
    int64_t id; /* a pid, a tid or a namespace; ID_UNKNOWN without grouping */
    bool named;
    struct comm comm;
    struct histogram histogram;
};

struct hist_interval {
    int64_t start_ns, end_ns;
    struct hist_group **groups; /* by id; without grouping there is always one */
    size_t group_count;
};

/* The histograms of the interval that is under way. */
struct hist_view;

struct hist_view *hist_view_new(enum wait_grouping grouping);
void hist_view_free(struct hist_view *view);
void hist_view_add_wait(struct hist_view *view, const struct engine *engine,
                        const struct wait *wait);
void hist_view_add_part(struct hist_view *view, int64_t id, const char *name,
                        const struct histogram *part);
bool hist_view_has_waits(const struct hist_view *view);
/* The result lasts until the reset. */
struct hist_interval hist_view_interval(struct hist_view *view, int64_t start_ns, int64_t end_ns);
void hist_view_reset(struct hist_view *view);

/* A histogram cut at powers of two of a unit, which must be 1 us or 1 ms. */
struct doublings {
    int64_t unit_ns;
    unsigned first_power; /* row 0 runs from 0 up to this power of two */
    unsigned first, end;  /* the rows in use */
    uint64_t most;
    uint64_t counts[48];
};

struct doublings doublings_of(const struct histogram *histogram, int64_t unit_ns,
                              unsigned first_power);

/* In units. A row ends where the next begins. */
static inline int64_t doubling_low(const struct doublings *doublings, unsigned row)
{
    return row ? INT64_C(1) << (row - 1 + doublings->first_power) : 0;
}
