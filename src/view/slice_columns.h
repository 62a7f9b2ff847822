#pragma once

/* The columns of `slices`, and lists of them. */

#include "base/error.h"
#include "trace/task.h"
#include "view/slice_row.h"

enum column_type {
    COLUMN_NUMBER,
    COLUMN_PRIORITY,
    COLUMN_TIME,
    COLUMN_LENGTH,
    COLUMN_SHARE, /* a length, shown as a percentage of the window */
    COLUMN_BOOL,
    COLUMN_CONTEXT,
    COLUMN_NAME,
    COLUMN_NAME_AND_ID, /* WPA's "name (id)": two fields in JSON and CSV */
};

struct slice_column {
    const char *field, *heading;
    enum column_type type;
    uint8_t offset, size;              /* in struct slice_row */
    uint8_t width;                     /* that most values fit in */
    bool has_total;                    /* it means something for a group */
    const char *name_field, *id_field; /* of COLUMN_NAME_AND_ID */
};

#define COLUMN_LIST_LIMIT 48

struct column_list {
    size_t count;
    struct listed_column {
        const struct slice_column *column;
        bool descending;
    } items[COLUMN_LIST_LIMIT];
};

/* WPA's 24 columns, and the waker's context. */
#define USUAL_SLICE_COLUMNS                                                                        \
    "cpu,process,thread,start,end,duration,end_state,priority,latency,sleep,wake_found,wake,"      \
    "waker_process,waker_comm,waker_pid,waker_tid,waker_priority,waker_cpu,waker_context,"         \
    "wake_success,wake_target_cpu,prev_end_state,prev_priority,prev_cpu,cpu_percent"

/* By field, with or without "_ns", or by heading; case and punctuation are ignored. Or NULL. */
const struct slice_column *slice_column_named(const char *name);
/* Appends "a,b,c", skipping any that the list has. With `ordered`, "-a" means descending. */
bool column_list_parse(struct column_list *list, const char *names, bool ordered,
                       struct error *error);
void column_list_add(struct column_list *list, struct listed_column item);
bool column_list_has(const struct column_list *list, const struct slice_column *column);
/* The same, with each COLUMN_NAME_AND_ID as its two parts. */
struct column_list column_list_split(const struct column_list *list);
/* For a split list. Unknown values go last, in either direction. */
int compare_rows(const struct column_list *order, const struct name_table *names,
                 const struct slice_row *a, const struct slice_row *b);

static inline int64_t column_value(const struct slice_column *column, const struct slice_row *row)
{
    const void *at = (const char *)row + column->offset;
    return column->size == sizeof(int64_t)   ? *(const int64_t *)at
           : column->size == sizeof(int32_t) ? *(const int32_t *)at
                                             : *(const int16_t *)at;
}

static inline bool column_knows(const struct slice_column *column, int64_t value)
{
    return value != (column->type == COLUMN_PRIORITY ? PRIO_UNKNOWN
                     : column->type == COLUMN_NAME   ? NO_NAME
                                                     : -1);
}
