#pragma once

/* Numbers the threads that one chunk's events mention. */

#include "base/idmap.h"
#include "source/swy/model.h"

#define TASK_CACHE_TIDS 8192

/* What an event says about a thread. Anything but the tid may be unknown. */
struct mention {
    int32_t tid, pid;
    int16_t prio;
    bool named;
    const struct comm *comm;
};

/* Start it zeroed, and clear it. */
struct task_table {
    size_t count;
    struct idmap newest; /* of each thread's forms */
    uint16_t cache[TASK_CACHE_TIDS + CPU_LIMIT];
    struct swy_task tasks[SWY_TASK_LIMIT];
    uint16_t older[SWY_TASK_LIMIT]; /* the same thread's form before each */
};

/* Also frees what it holds. */
void task_table_clear(struct task_table *table);
void task_table_put(const struct task_table *table, struct wire *columns);
unsigned task_table_find(struct task_table *table, const struct mention *mention, int cpu);

/* Each CPU's idle task has a name of its own. */
static inline size_t task_cache_place(int32_t tid, int cpu)
{
    size_t if_idle = (size_t)(TASK_CACHE_TIDS + cpu) & (0 - (size_t)(tid == IDLE_TID));
    return (uint32_t)tid % TASK_CACHE_TIDS + if_idle;
}

static inline __attribute__((always_inline)) unsigned
task_table_number(struct task_table *table, struct mention mention, int cpu)
{
    unsigned number = table->cache[task_cache_place(mention.tid, cpu)];
    const struct swy_task *task = &table->tasks[number];
    bool fits = task->tid == mention.tid &&
                (task->pid == mention.pid || mention.pid == ID_UNKNOWN) &&
                (task->prio == mention.prio || mention.prio == PRIO_UNKNOWN) &&
                (!mention.named || memcmp(&task->comm, mention.comm, sizeof task->comm) == 0);
    if (likely(fits))
        return number;
    /* The copy keeps the usual path's `mention` in registers. */
    struct mention copy = mention;
    return task_table_find(table, &copy, cpu);
}
