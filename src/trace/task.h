#pragma once

/* How threads and CPUs are named everywhere, and the limits on them. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CPU_LIMIT 8192
#define CPU_UNKNOWN (-1)
#define ID_UNKNOWN (-1)
#define IDLE_TID 0
/* Seen from a pid namespace, a thread outside it has this plus its host id. */
#define OUTSIDE_ID_BASE 10000000

/* The kernel's scale: -1 deadline, 0 to 99 real-time (0 is strongest), 120 + nice for the rest. */
#define PRIO_UNKNOWN INT16_MIN
#define PRIO_FIRST_FAIR 100
#define PRIO_NICE_0 120

static inline bool prio_is_realtime(int prio)
{
    return prio != PRIO_UNKNOWN && prio < PRIO_FIRST_FAIR;
}

/* A thread's name: untrusted bytes, up to a NUL that is always there. */
struct comm {
    char text[16];
};

static inline struct comm comm_from(const char *text, size_t length)
{
    struct comm comm = {{0}};
    memcpy(comm.text, text,
           strnlen(text, length < sizeof comm.text ? length : sizeof comm.text - 1));
    return comm;
}

struct task_id {
    int32_t tid, pid;
    int16_t prio;
    bool named; /* a name may really be empty */
    struct comm comm;
};

#define TASK_UNKNOWN ((struct task_id){.tid = ID_UNKNOWN, .pid = ID_UNKNOWN, .prio = PRIO_UNKNOWN})

/* NULL when unknown. */
static inline const char *task_name(const struct task_id *task)
{
    return task->named ? task->comm.text : NULL;
}

struct cpu_mask {
    uint64_t words[CPU_LIMIT / 64];
};

static inline bool cpu_mask_has(const struct cpu_mask *mask, unsigned cpu)
{
    return cpu < CPU_LIMIT && (mask->words[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_mask_add(struct cpu_mask *mask, unsigned cpu)
{
    mask->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}
