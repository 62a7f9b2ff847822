#pragma once

/* Totals the rows that agree on some columns, in bounded memory however many groups there are. */

#include "view/slice_columns.h"

struct slice_groups;

/* Borrows the keys, a split list, and the names. */
struct slice_groups *slice_groups_new(const struct column_list *keys,
                                      const struct name_table *names);
void slice_groups_free(struct slice_groups *groups);

void slice_groups_add(struct slice_groups *groups, const struct slice_row *row);
/*
 * After the last add: each group in the order of the keys, then false. Only the keys and the
 * columns that have a total mean anything.
 */
bool slice_groups_next(struct slice_groups *groups, struct slice_row *group);
/* NULL unless its temporary file has failed. */
const struct error *slice_groups_error(const struct slice_groups *groups);
