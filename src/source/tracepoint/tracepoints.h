#pragma once

/* The tracepoints that matter to us, laid out as a trace's own format files say. */

#include "base/memory.h"
#include "source/tracepoint/states.h"
#include "trace/source.h"

enum tracepoint_kind {
    TRACEPOINT_SWITCH,
    TRACEPOINT_WAKE,
    TRACEPOINT_MIGRATE,
    TRACEPOINT_FORK,
    TRACEPOINT_NEW_TASK,
    TRACEPOINT_EXEC,
    TRACEPOINT_EXIT,
    TRACEPOINT_RENAME,
    TRACEPOINT_BOOST,
    TRACEPOINT_HARDIRQ,
    TRACEPOINT_SOFTIRQ,
    TRACEPOINT_VECTOR,
    TRACEPOINT_KERNEL_STACK,
    TRACEPOINT_USER_STACK,
};

/* What a field is for. Each kind of tracepoint has a few of them. */
enum field_role {
    FIELD_FLAGS,
    FIELD_CURRENT,
    FIELD_TID,
    FIELD_COMM,
    FIELD_PRIO,
    FIELD_OTHER_TID,
    FIELD_OTHER_COMM,
    FIELD_OTHER_PRIO,
    FIELD_CPU,
    FIELD_OTHER_CPU,
    FIELD_VALUE,
    FIELD_DEPTH,
    FIELD_ROLES,
};

enum field_storage {
    STORED_NOWHERE,
    STORED_IN_PLACE,
    STORED_AT_OFFSET,   /* __data_loc */
    STORED_AT_DISTANCE, /* __rel_loc */
};

struct field {
    uint16_t offset;
    uint8_t size;    /* 255 for more */
    uint8_t storage; /* enum field_storage */
};

struct tracepoint {
    uint8_t kind;       /* enum tracepoint_kind */
    uint8_t event_type; /* enum event_type */
    uint32_t least_size;
    struct field fields[FIELD_ROLES];
    struct task_states states;
    struct comm vector_name;
    char name[48];
};

/* Start it zeroed, with `wants` set. */
struct tracepoints {
    unsigned wants;                   /* enum source_want */
    ARRAY(struct tracepoint *) by_id; /* NULL for those of no use */
    bool damaged;                     /* the format of one that matters makes no sense */
};

/* Takes the text of one format file. */
void tracepoints_add(struct tracepoints *tracepoints, const char *system, const char *text,
                     size_t size);
/* Call it after the last format. It drops handlers' entries whose exits were not recorded. */
bool tracepoints_finish(struct tracepoints *tracepoints, struct error *error);
void tracepoints_free(struct tracepoints *tracepoints);

static inline const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints,
                                                        uint64_t id)
{
    return id < tracepoints->by_id.count ? tracepoints->by_id.items[id] : NULL;
}

static inline bool tracepoint_is_irq(const struct tracepoint *tracepoint)
{
    return tracepoint->event_type == EVENT_IRQ_ENTER || tracepoint->event_type == EVENT_IRQ_EXIT;
}

static inline bool tracepoint_is_stack(const struct tracepoint *tracepoint)
{
    return tracepoint->kind >= TRACEPOINT_KERNEL_STACK;
}

/* Finds `field:TYPE NAME; offset:N; size:N;` in a format file. */
struct field field_find(const char *format, const char *name);
