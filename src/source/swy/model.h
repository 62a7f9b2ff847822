#pragma once

/*
 * What the writer and the decoder must agree on: a chunk's columns, and how its events are
 * predicted from those before them. Every number here is part of the format.
 */

#include "source/swy/wire.h"
#include "trace/event.h"

enum swy_column {
    COLUMN_SHAPES,
    COLUMN_TASK_IDS,
    COLUMN_TASK_NAMES,
    COLUMN_STRINGS,
    COLUMN_FRAMES,
    COLUMN_STACKS,
    COLUMN_OPS,
    COLUMN_CPUS,
    COLUMN_TASK_REFS,
    COLUMN_STACK_REFS,
    COLUMN_SWITCH_STEPS,
    COLUMN_WAKING_STEPS,
    COLUMN_OTHER_STEPS,
    COLUMN_STEP_BITS,
    COLUMN_LEAPS,
    COLUMN_FIELDS,
    COLUMN_COUNT,
};

/* Limits of one chunk. Tasks and stacks count from 1. */
#define SWY_OPS_LIMIT (1 << 19) /* in bytes */
#define SWY_SHAPE_LIMIT 4096
#define SWY_TASK_LIMIT 65536
#define SWY_STACK_LIMIT 65536
#define SWY_FRAME_LIMIT 65536
#define SWY_TEXT_LIMIT 4096

enum swy_kind {
    KIND_SWITCH,
    KIND_WAKING,
    KIND_WAKEUP,
    KIND_WAKEUP_NEW,
    KIND_MIGRATE,
    KIND_FIRST_LISTED, /* from here on they are lists of fields: see fields.c */
};

/* Where a task's number comes from. The first five are what a CPU remembers. */
enum task_mode {
    TASK_CURRENT,
    TASK_WOKEN,    /* the last that was woken or moved towards this CPU */
    TASK_WAKEE,    /* the last that the current task woke */
    TASK_IDLE,     /* the last with tid 0 that left */
    TASK_PREVIOUS, /* the last other that left */
    TASK_BYTE,
    TASK_WORD,
    TASK_MODE_COUNT,
};

enum cpu_mode {
    CPU_SAME,     /* as the last event's; for a target, as this event's */
    CPU_EXPECTED, /* only for a target: where the task last ran or was sent */
    CPU_BYTE,
    CPU_WORD,
    CPU_NONE,
    CPU_MODE_COUNT,
};

/* How many bytes each mode takes from its column. */
static inline unsigned task_width(unsigned mode)
{
    return MAX(mode, TASK_BYTE - 1U) - (TASK_BYTE - 1);
}

static inline unsigned cpu_width(unsigned mode)
{
    return (1U << 2 * CPU_BYTE | 2U << 2 * CPU_WORD) >> 2 * (mode % 8) & 3;
}

enum shape_trait {
    TRAIT_NO_PID = 1,
    TRAIT_NO_SUBJECT_PRIO = 2,
    TRAIT_NO_OTHER_PRIO = 4,
    TRAIT_STACK = 8,
};

/* All that is the same in many events. An op is the number of one. */
struct swy_shape {
    uint8_t kind, flags;
    uint8_t detail; /* a switch's state, a wake's context, or the cpu_mode of a migration's start */
    uint8_t cpu_mode, subject_mode, other_mode, target_mode;
    uint8_t traits;
};

_Static_assert(sizeof(struct swy_shape) == 8, "it is stored as it is");
_Static_assert(EVENT_NAMED == 1 && EVENT_OTHER_NAMED == 2 && EVENT_PREEMPTED == 4 &&
                   EVENT_WAKE_FAILED == 8 && CONTEXT_NMI == 4,
               "recordings hold these numbers");

_Static_assert((int)EVENT_SWITCH == KIND_SWITCH && (int)EVENT_WAKING == KIND_WAKING &&
                   (int)EVENT_WAKEUP == KIND_WAKEUP && (int)EVENT_WAKEUP_NEW == KIND_WAKEUP_NEW,
               "the writer takes one for the other");

/* An op of this value is followed by a 16-bit shape number. */
#define OP_WIDE 255

/* A thread as one chunk knows it. A change of name, priority or process makes another. */
struct swy_task {
    _Alignas(16) struct comm comm;
    int32_t tid, pid;
    int16_t prio;
    int16_t cpu;
    uint16_t wakee;
};

/* Indexed by task_mode. The explicit modes stay zero. */
struct swy_cpu {
    uint16_t recent[8];
};

static inline struct swy_cpu *cpu_memory(struct swy_cpu *cpus, int cpu)
{
    return &cpus[(unsigned)cpu % CPU_LIMIT];
}

static inline void remember_switch(struct swy_task *tasks, struct swy_cpu *memory, int cpu,
                                   size_t prev, size_t next)
{
    memory->recent[tasks[prev].tid == IDLE_TID ? TASK_IDLE : TASK_PREVIOUS] = (uint16_t)prev;
    memory->recent[TASK_CURRENT] = (uint16_t)next;
    memory->recent[TASK_WAKEE] = tasks[next].wakee;
    tasks[next].cpu = (int16_t)cpu;
}

static inline void remember_target(struct swy_task *tasks, struct swy_cpu *cpus, size_t task,
                                   int target)
{
    cpu_memory(cpus, target)->recent[TASK_WOKEN] = (uint16_t)task;
    tasks[task].cpu = (int16_t)target;
}

static inline void remember_wake(struct swy_task *tasks, struct swy_cpu *memory, size_t woken)
{
    memory->recent[TASK_WAKEE] = tasks[memory->recent[TASK_CURRENT]].wakee = (uint16_t)woken;
}

/*
 * The step from one event's time to the next is split like a floating-point number: a code for its
 * size and top three bits, which compresses, and the remaining bits, which do not.
 */
#define STEP_LIMIT_NS (INT64_C(1) << 40)
#define STEP_CODE_COUNT 156
#define STEP_ESCAPE 255 /* any other step: a signed varint in COLUMN_LEAPS */

static inline unsigned step_bit_count(unsigned code)
{
    return code < 8 ? 0 : code / 4 - 1;
}

static inline enum swy_column step_column(unsigned kind)
{
    return (enum swy_column)(COLUMN_SWITCH_STEPS + MIN(kind, (unsigned)KIND_WAKEUP));
}
