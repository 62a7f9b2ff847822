#pragma once

/* Names the threads in slices' rows. As in WPA, a thread goes by the last name of its life. */

#include "engine/engine.h"
#include "view/slice_row.h"

struct named_life {
    int64_t life; /* the thread's serial, or -1 */
    int32_t comm, process_name;
};

#define NOBODY ((struct named_life){-1, NO_NAME, NO_NAME})

struct slice_names;

/* Observes the engine, and borrows the table. `remembers` costs 16 bytes for every life. */
struct slice_names *slice_names_new(struct engine *engine, struct name_table *table,
                                    bool remembers);
void slice_names_free(struct slice_names *names);

/* The names so far. The task may have exited. */
struct named_life slice_names_of_thread(struct slice_names *names, const struct thread *thread);
struct named_life slice_names_of_task(struct slice_names *names, const struct task_id *task);
/* Gives the row's thread and waker the names and processes that they ended with, if remembered. */
void slice_names_revise(const struct slice_names *names, struct slice_row *row);
