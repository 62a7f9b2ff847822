#pragma once

/* Writes the events that an engine is fed, with the keyframes and reaches that only it can give. */

#include "engine/engine.h"
#include "source/swy/chunk.h"

struct recorder;

/*
 * Observes the engine, so it comes before the first event. Live events are not held for long, and
 * nor are their stacks: other observers must not keep a stack's id beyond its batch.
 */
struct recorder *recorder_new(struct engine *engine, struct swy_sink sink, bool live);
/* Only once the engine is finished, or will get no more events. */
void recorder_free(struct recorder *recorder);

/* Each batch, right after the engine was fed it. */
void recorder_add(struct recorder *recorder, const struct event *batch, size_t count);
/* Between batches. */
void recorder_keyframe(struct recorder *recorder);
/* Passes on all that it holds, as before the end of a file. */
void recorder_flush(struct recorder *recorder);
