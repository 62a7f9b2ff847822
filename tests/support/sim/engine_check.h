#pragma once

/* For tests that hold the engine to the simulator's truth. Include support/unit.h first. */

#include <inttypes.h>

#include "engine/engine.h"
#include "support/simulator.h"

/* `run` has the simulation's `options`, so that a failure names the seed to repeat. */
#define EXPECT(run, condition, tid, time_ns)                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %" PRIu64 ", tid %d at %" PRId64 " ns: not so: %s",                     \
                     (run)->options.seed, (int)(tid), (int64_t)(time_ns), #condition);             \
    } while (0)

static inline struct engine *sim_engine(struct source *source, const struct sim_options *options)
{
    static struct selection all;
    all = SELECT_ALL;
    return engine_new(&source->facts,
                      &(struct engine_options){.selection = &all,
                                               .from_wakeup = options->from_wakeup,
                                               .causes = options->keep == SIM_KEEP_CAUSES});
}

/* The truth runs ahead of the engine, so an observer finds each wait there already. */
static inline void sim_feed(struct source *source, struct engine *engine)
{
    struct event batch[EVENT_BATCH];
    for (ssize_t count; (count = source->read(source, batch, NULL)) > 0;)
        engine_feed(engine, batch, (size_t)count);
    engine_finish(engine);
}
