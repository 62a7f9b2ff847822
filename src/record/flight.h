#pragma once

/*
 * The flight recorder: holds the recent past in memory, and saves it when a selected thread waits
 * too long or when asked. It shares its engine with any other observers.
 */

#include "engine/engine.h"
#include "record/captures.h"

struct flight_options {
    int64_t trigger_ns; /* TIME_UNKNOWN saves only when asked */
    int64_t keep_ns;    /* how much to save from before the wait */
    int64_t memory_bytes;
    struct capture_options files;
};

struct flight;

/* Checks that it can write files, which is best known before a probe or a command is started. */
struct flight *flight_new(const struct flight_options *options, struct error *error);
/* Only once the engine is finished, or will get no more events. */
void flight_free(struct flight *flight);

/* Before the engine's first event. */
void flight_attach(struct flight *flight, struct engine *engine, bool live);
/* Each batch, right after the engine was fed it. Does a bounded share of any saving. */
void flight_add(struct flight *flight, const struct event *batch, size_t count);
/* Completes the file being saved. It comes before engine_finish(). */
struct capture_totals flight_finish(struct flight *flight);
/* So far. */
struct capture_totals flight_totals(const struct flight *flight);

/* From now on SIGUSR1 asks for a file. */
void flight_save_on_signal(void);
