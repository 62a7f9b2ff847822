#pragma once

/* A trace as related rows: lives of threads, slices, and waits with their causes. */

#include "view/wait_causes.h"

struct life_row {
    const struct thread *thread;
    const char *process_name;             /* untrusted; may be NULL */
    int64_t runtime_ns, waits, waited_ns; /* of the listed slices and waits */
};

struct wait_row {
    const struct wait *wait;
    int64_t id;         /* from 1 */
    int64_t waker_life; /* its serial, or -1 */
    const struct wait_causes *causes;
};

/* Rows refer to threads by serial. A life's own row comes when it has ended. */
struct tables_sink {
    void *self;
    void (*life)(void *self, const struct life_row *row);
    /* `wait_id` is that of the wait which the slice ended, or -1. */
    void (*slice)(void *self, const struct slice *slice, int64_t wait_id);
    void (*wait)(void *self, const struct wait_row *row);
};

struct tables;

/* Observes the engine. */
struct tables *tables_new(struct engine *engine, struct tables_sink sink);
/* After the engine has finished: gives the idle tasks' rows. */
void tables_finish(struct tables *tables);
uint64_t tables_sampled_waits(const struct tables *tables);
void tables_free(struct tables *tables);
