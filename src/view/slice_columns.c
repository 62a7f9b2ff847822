#include "view/slice_columns.h"

#include <ctype.h>

#define COLUMN(field, heading, type, member, width, has_total)                                     \
    {                                                                                              \
        field, heading, COLUMN_##type, offsetof(struct slice_row, member),                         \
            sizeof(((struct slice_row *)0)->member), width, has_total, NULL, NULL                  \
    }

static const struct slice_column columns[] = {
    COLUMN("cpu", "Cpu", NUMBER, cpu, 3, false),
    {"process", "Process", COLUMN_NAME_AND_ID, .width = 25, .name_field = "process_name",
     .id_field = "pid"},
    {"thread", "Thread", COLUMN_NAME_AND_ID, .width = 25, .name_field = "comm", .id_field = "tid"},
    COLUMN("process_name", "ProcessName", NAME, process_name, 15, false),
    COLUMN("pid", "Pid", NUMBER, pid, 7, false),
    COLUMN("comm", "ThreadName", NAME, comm, 15, false),
    COLUMN("tid", "Tid", NUMBER, tid, 7, false),
    COLUMN("life", "Life", NUMBER, life, 6, false),
    COLUMN("start_ns", "StartTimestamp", TIME, start_ns, 14, true),
    COLUMN("end_ns", "EndTimestamp", TIME, end_ns, 14, true),
    COLUMN("duration_ns", "Duration", LENGTH, duration_ns, 10, true),
    COLUMN("end_state", "EndState", NAME, end_state, 2, false),
    COLUMN("priority", "Priority", PRIORITY, priority, 3, false),
    COLUMN("latency_ns", "SchedulingLatency", LENGTH, latency_ns, 10, true),
    COLUMN("sleep_ns", "WaitDuration", LENGTH, sleep_ns, 10, true),
    COLUMN("wake_found", "WakeEventFound", BOOL, wake_found, 5, false),
    COLUMN("wake_ns", "WakeTimestamp", TIME, wake_ns, 14, false),
    COLUMN("waker_process", "WakerProcessName", NAME, waker_process_name, 15, false),
    COLUMN("waker_comm", "WakerThreadName", NAME, waker_comm, 15, false),
    COLUMN("waker_pid", "WakerPid", NUMBER, waker_pid, 7, false),
    COLUMN("waker_tid", "WakerTid", NUMBER, waker_tid, 7, false),
    COLUMN("waker_life", "WakerLife", NUMBER, waker_life, 6, false),
    COLUMN("waker_priority", "WakerPriority", PRIORITY, waker_priority, 3, false),
    COLUMN("waker_cpu", "WakerCpu", NUMBER, waker_cpu, 3, false),
    COLUMN("waker_context", "WakerContext", CONTEXT, waker_context, 7, false),
    COLUMN("wake_success", "WakerSuccess", BOOL, wake_success, 5, false),
    COLUMN("wake_target_cpu", "WakerTargetCpu", NUMBER, wake_target_cpu, 3, false),
    COLUMN("prev_end_state", "PreviousEndState", NAME, prev_end_state, 2, false),
    COLUMN("prev_priority", "PreviousPriority", PRIORITY, prev_priority, 3, false),
    COLUMN("prev_cpu", "PreviousCpu", NUMBER, prev_cpu, 3, false),
    COLUMN("cpu_percent", "%CPUUsage", SHARE, in_window_ns, 10, true),
    COLUMN("count", "Count", NUMBER, count, 8, true),
    COLUMN("max_latency_ns", "MaxLatency", LENGTH, max_latency_ns, 10, true),
};

_Static_assert(COUNT_OF(columns) <= COLUMN_LIST_LIMIT, "a list holds each column once");

static const char *skip_punctuation(const char *text)
{
    while (*text && !isalnum((unsigned char)*text))
        text++;
    return text;
}

static bool is_spelling_of(const char *typed, const char *name)
{
    for (;; typed++, name++) {
        typed = skip_punctuation(typed);
        if (!*typed)
            return !*name || strcmp(name, "_ns") == 0;
        name = skip_punctuation(name);
        if (tolower((unsigned char)*typed) != tolower((unsigned char)*name))
            return false;
    }
}

const struct slice_column *slice_column_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (is_spelling_of(name, columns[i].field) || is_spelling_of(name, columns[i].heading))
            return &columns[i];
    return NULL;
}

bool column_list_has(const struct column_list *list, const struct slice_column *column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].column == column)
            return true;
    return false;
}

void column_list_add(struct column_list *list, struct listed_column item)
{
    if (!column_list_has(list, item.column))
        list->items[list->count++] = item;
}

static bool fail_unknown(const char *name, struct error *error)
{
    char known[sizeof error->message];
    char *at = known;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        at = stpcpy(stpcpy(at, " "), columns[i].field);
    return fail_usage(error, "there is no column '%.40s'; choose from:%s", name, known);
}

bool column_list_parse(struct column_list *list, const char *names, bool ordered,
                       struct error *error)
{
    for (const char *at = names;; at++) {
        size_t length = strcspn(at, ",");
        char *name = xstrndup(at, length);
        struct listed_column item = {slice_column_named(name), *name == '-'};
        bool known = (item.column && (ordered || !item.descending)) || fail_unknown(name, error);
        free(name);
        if (!known)
            return false;
        column_list_add(list, item);
        if (!*(at += length))
            return true;
    }
}

struct column_list column_list_split(const struct column_list *list)
{
    struct column_list split = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct listed_column item = list->items[i];
        const struct slice_column *whole = item.column;
        if (whole->type == COLUMN_NAME_AND_ID) {
            item.column = slice_column_named(whole->name_field);
            column_list_add(&split, item);
            item.column = slice_column_named(whole->id_field);
        }
        column_list_add(&split, item);
    }
    return split;
}

int compare_rows(const struct column_list *order, const struct name_table *names,
                 const struct slice_row *a, const struct slice_row *b)
{
    for (size_t i = 0; i < order->count; i++) {
        const struct slice_column *column = order->items[i].column;
        int64_t left = column_value(column, a);
        int64_t right = column_value(column, b);
        if (left == right)
            continue;
        if (!column_knows(column, left) || !column_knows(column, right))
            return column_knows(column, left) ? -1 : 1;
        bool before = column->type == COLUMN_NAME
                          ? strcmp(name_text(names, left), name_text(names, right)) < 0
                          : left < right;
        return before != order->items[i].descending ? -1 : 1;
    }
    return 0;
}
