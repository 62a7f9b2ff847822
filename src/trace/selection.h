#pragma once

#include "base/memory.h"
#include "base/units.h"
#include "trace/task.h"

struct time_bound {
    int64_t time_ns; /* TIME_UNKNOWN leaves that side open */
    bool from_trace_start;
};

/* Which waits the user asked about. Within a list any entry may match; every list must. */
struct selection {
    ARRAY(int32_t) pids;
    ARRAY(int32_t) tids;
    ARRAY(const char *) comms;   /* names or shell patterns */
    ARRAY(const char *) cgroups; /* as typed: a path in the hierarchy, or under its mount point */
    bool by_cpu;
    struct cpu_mask cpus;
    struct time_bound start, end;
    bool command_only; /* the process tree of `-- COMMAND` */
};

#define SELECT_ALL                                                                                 \
    ((struct selection){.start = {TIME_UNKNOWN, false}, .end = {TIME_UNKNOWN, false}})

/* Each adds one option's value, and keeps a pointer to it if it is text. */
bool selection_add_pids(struct selection *selection, const char *list, struct error *error);
bool selection_add_tids(struct selection *selection, const char *list, struct error *error);
bool selection_add_cpus(struct selection *selection, const char *list, struct error *error);
bool selection_set_window(struct selection *selection, const char *window, struct error *error);
void selection_free(struct selection *selection);

bool selection_filters_threads(const struct selection *selection);
bool selection_has_pid(const struct selection *selection, int32_t pid);
bool selection_has_tid(const struct selection *selection, int32_t tid);
/* `name` and `path` may be NULL, for unknown. A cgroup covers those below it. */
bool selection_has_comm(const struct selection *selection, const char *name);
bool selection_has_cgroup(const struct selection *selection, const char *path);

static inline bool selection_has_window(const struct selection *selection)
{
    return selection->start.time_ns != TIME_UNKNOWN || selection->end.time_ns != TIME_UNKNOWN;
}

static inline bool selection_filters_anything(const struct selection *selection)
{
    return selection_filters_threads(selection) || selection->by_cpu ||
           selection_has_window(selection);
}

static inline bool selection_has_cpu(const struct selection *selection, int cpu)
{
    return !selection->by_cpu || cpu_mask_has(&selection->cpus, (unsigned)cpu);
}

/* Adds a list in the kernel's style, "0,2-5", to the mask. */
bool cpu_mask_parse(struct cpu_mask *mask, const char *list);
/* The reverse, for the first `word_count` words of a mask. The caller frees it. */
char *cpu_list_text(const uint64_t *words, size_t word_count);
