#include "record/recorder.h"

#include "record/keyframe.h"

/* With the probe's own delay, this keeps what a kill can take under a second. */
#define MOST_HELD_NS (400 * NS_PER_MS)
/* Each new process brings new addresses, so a live run's stacks never stop growing. */
#define MOST_STACK_BYTES ((size_t)4 << 20)

struct recorder {
    const struct engine *engine;
    struct swy_writer *writer;
    struct conditions conditions;
    bool live;
    int64_t reach_ns; /* of what the batch being fed has ended */
    int64_t flush_due_ns;
};

/* A wait ends where its slice begins, so the slice's reach covers both. */
static void on_slice_end(void *self, const struct slice *slice)
{
    struct recorder *recorder = self;
    recorder->reach_ns = earlier_known(recorder->reach_ns, slice->wait.kind == WAIT_NONE
                                                               ? slice->start_ns
                                                               : wait_reach_ns(&slice->wait));
}

struct recorder *recorder_new(struct engine *engine, struct swy_sink sink, bool live)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->engine = engine;
    recorder->writer = swy_writer_new(engine_facts(engine)->stacks, sink);
    recorder->live = live;
    recorder->reach_ns = TIME_UNKNOWN;
    engine_observe(
        engine,
        &(struct observer){.self = recorder, .slice_end = on_slice_end, .ignores_wakers = true});
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    swy_writer_free(recorder->writer);
    conditions_free(&recorder->conditions);
    free(recorder);
}

void recorder_add(struct recorder *recorder, const struct event *batch, size_t count)
{
    conditions_follow(&recorder->conditions, batch, count);
    swy_writer_add_reaching(recorder->writer, batch, count, recorder->reach_ns);
    recorder->reach_ns = TIME_UNKNOWN;
    int64_t now_ns = engine_totals(recorder->engine)->last_ns;
    if (recorder->live && now_ns >= recorder->flush_due_ns) {
        swy_writer_flush(recorder->writer);
        recorder->flush_due_ns = now_ns + MOST_HELD_NS;
        struct stacks *stacks = engine_facts(recorder->engine)->stacks;
        if (stacks_size(stacks) > MOST_STACK_BYTES)
            stacks_forget(stacks);
    }
}

void recorder_keyframe(struct recorder *recorder)
{
    if (engine_totals(recorder->engine)->last_ns != TIME_UNKNOWN)
        write_keyframe(recorder->writer, recorder->engine, &recorder->conditions);
}

void recorder_flush(struct recorder *recorder)
{
    swy_writer_add_reaching(recorder->writer, NULL, 0, unfinished_reach_ns(recorder->engine));
    swy_writer_flush(recorder->writer);
}
