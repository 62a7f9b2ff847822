#include "view/slice_groups.h"

#include "view/lengths.h"
#include "view/sorter.h"

#define SLOTS 16384

struct slice_groups {
    const struct column_list *keys;
    const struct name_table *names;
    /* A group that loses its slot goes to the sorter, where its parts meet again. */
    struct slice_row slots[SLOTS];
    struct sorter *parts;
    bool giving;
    const struct slice_row *next_part;
};

static int by_keys(const void *a, const void *b, const void *context)
{
    const struct slice_groups *groups = context;
    return compare_rows(groups->keys, groups->names, a, b);
}

struct slice_groups *slice_groups_new(const struct column_list *keys,
                                      const struct name_table *names)
{
    struct slice_groups *groups = xcalloc(1, sizeof *groups);
    groups->keys = keys;
    groups->names = names;
    groups->parts = sorter_new(sizeof(struct slice_row), SORTER_MEMORY, by_keys, groups);
    return groups;
}

void slice_groups_free(struct slice_groups *groups)
{
    if (!groups)
        return;
    sorter_free(groups->parts);
    free(groups);
}

static int64_t add_known(int64_t a_ns, int64_t b_ns)
{
    return a_ns == TIME_UNKNOWN || b_ns == TIME_UNKNOWN ? MAX(a_ns, b_ns) : add_lengths(a_ns, b_ns);
}

static void add_row(struct slice_row *group, const struct slice_row *row)
{
    group->count += row->count;
    group->start_ns = MIN(group->start_ns, row->start_ns);
    group->end_ns = MAX(group->end_ns, row->end_ns);
    group->duration_ns = add_known(group->duration_ns, row->duration_ns);
    group->in_window_ns = add_known(group->in_window_ns, row->in_window_ns);
    group->latency_ns = add_known(group->latency_ns, row->latency_ns);
    group->max_latency_ns = MAX(group->max_latency_ns, row->max_latency_ns);
    group->sleep_ns = add_known(group->sleep_ns, row->sleep_ns);
}

void slice_groups_add(struct slice_groups *groups, const struct slice_row *row)
{
    int64_t values[COLUMN_LIST_LIMIT];
    for (size_t i = 0; i < groups->keys->count; i++)
        values[i] = column_value(groups->keys->items[i].column, row);
    struct slice_row *slot =
        &groups->slots[hash_bytes(values, groups->keys->count * sizeof *values) % SLOTS];
    if (slot->count && by_keys(slot, row, groups) == 0) {
        add_row(slot, row);
        return;
    }
    if (slot->count)
        sorter_add(groups->parts, slot);
    *slot = *row;
}

bool slice_groups_next(struct slice_groups *groups, struct slice_row *group)
{
    if (!groups->giving) {
        groups->giving = true;
        for (size_t i = 0; i < SLOTS; i++)
            if (groups->slots[i].count)
                sorter_add(groups->parts, &groups->slots[i]);
        groups->next_part = sorter_next(groups->parts);
    }
    if (!groups->next_part)
        return false;
    *group = *groups->next_part;
    while ((groups->next_part = sorter_next(groups->parts)) &&
           by_keys(group, groups->next_part, groups) == 0)
        add_row(group, groups->next_part);
    return !sorter_error(groups->parts);
}

const struct error *slice_groups_error(const struct slice_groups *groups)
{
    return sorter_error(groups->parts);
}
