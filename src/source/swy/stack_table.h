#pragma once

/* The call stacks that one chunk's events use, with their frames and symbols. */

#include "base/idmap.h"
#include "source/swy/model.h"
#include "trace/stacks.h"

/* Start it zeroed. Each map leads to a number in the chunk. */
struct stack_table {
    struct idmap stacks, strings, frames_by_hash;
    ARRAY(struct frame) frames;
};

/* The chunk's number for a stack, which is added to the columns if it is new. */
unsigned stack_table_add(struct stack_table *table, struct wire *columns,
                         const struct stacks *stacks, uint32_t id);
/* Whether one more stack might break a limit. */
bool stack_table_is_full(const struct stack_table *table);
/* Leaves it empty and usable. */
void stack_table_free(struct stack_table *table);

/*
 * Adds a chunk's stacks to `stacks`, and fills in their ids by number. `allowance` is lowered by
 * the work done; once it is negative the rest become NO_STACK. False if the columns are damaged.
 */
bool stack_table_load(struct cursor *columns, struct stacks *stacks, uint32_t ids[SWY_STACK_LIMIT],
                      int64_t *allowance);
