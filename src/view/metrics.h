#pragma once

/* Counters by cgroup that only ever rise, in a bounded number of series. */

#include "engine/causes.h"

/* The same on every machine and in every release, so that histograms add up. Each is inclusive. */
#define METRIC_EDGE_COUNT 15
extern const int64_t metric_edges_ns[METRIC_EDGE_COUNT];

struct wait_counters {
    uint64_t buckets[METRIC_EDGE_COUNT + 1]; /* not cumulative */
    int64_t total_ns;
    int64_t cause_ns[CAUSE_COUNT];
    int64_t suffered_ns;     /* behind threads of other cgroups */
    int64_t inflicted_ns;    /* on threads of other cgroups */
    int64_t longest_open_ns; /* a gauge */
};

struct cgroup_metrics {
    size_t label_at, name_at; /* in `texts` */
    struct wait_counters counters;
};

/* A copy that points to nothing of the view's. Start it zeroed. */
struct metrics {
    ARRAY(struct cgroup_metrics) cgroups; /* in order of label */
    ARRAY(char) texts;
    struct wait_counters machine; /* with the series that have expired */
    uint64_t switches, lost_events, gaps, dropped_waits;
    size_t series_limit, cgroups_in_other;
    bool has_irqs;

    /* The command fills in the rest. */
    int64_t wall_ns, own_cpu_ns;
    bool has_flight;
    uint64_t saved_files, failed_files;
};

void metrics_free(struct metrics *metrics);

struct metrics_options {
    size_t most_cgroups; /* `other` comes on top */
    int64_t expire_ns;   /* TIME_MAX for never */
    bool thins;          /* sample the causes of a busy cgroup's short waits */
    /* Makes a label of a path or a name. Cgroups with equal labels share a series. */
    char *(*label_of)(const char *text);
};

struct metrics_view;

/* The engine must keep causes. */
struct metrics_view *metrics_view_new(struct engine *engine, const struct metrics_options *options);
void metrics_view_free(struct metrics_view *view);

/* Between batches, or once the engine has finished. It reuses the memory of `into`. */
void metrics_view_copy(struct metrics_view *view, struct metrics *into);
