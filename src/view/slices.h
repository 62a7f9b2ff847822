#pragma once

/* WPA's CPU Scheduler Events table: a row for each slice, by start time or sorted or grouped. */

#include "engine/engine.h"
#include "view/slice_columns.h"

struct slices_options {
    struct column_list order;    /* empty for start time */
    struct column_list group_by; /* may be empty */
    bool expand;                 /* list each group's slices in place of its total */
    bool hide_idle;
    /* Give rows as they come, with the names known so far. Not with an order or groups. */
    bool streams;
};

struct slices_sink {
    void *self;
    void (*row)(void *self, const struct slice_row *row);
};

struct slices;

/* Observes the engine, and borrows the names, which it adds to. */
struct slices *slices_new(struct engine *engine, const struct slices_options *options,
                          struct name_table *names, struct slices_sink sink);
/* After the engine has finished: gives the rows that remain. */
bool slices_finish(struct slices *slices, struct error *error);
void slices_free(struct slices *slices);
