#pragma once

/* Perfetto tracks of schedwhy's own: the slow waits with their causes, and the notes. */

#include "engine/engine.h"
#include "render/out.h"

struct wait_track;

/* Observes the engine. `slow_ns` is as for wait_is_slow(). */
struct wait_track *wait_track_new(struct engine *engine, struct out *out, int64_t slow_ns);
/* After the engine has finished. Returns how many waits had their causes sampled. */
uint64_t wait_track_finish(struct wait_track *track);
void wait_track_free(struct wait_track *track);
