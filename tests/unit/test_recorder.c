#include "support/unit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "record/recorder.h"
#include "source/swy/file.h"
#include "support/read_trace.h"
#include "support/simulator.h"

/* All that a view hears of a slice and of the wait before it. */
struct heard {
    int64_t start_ns, end_ns, prev_end_ns, wait_start_ns, woken_ns;
    int64_t cpu, tid, pid, prio, prev_prio, prev_cpu, prev_state, kind, waker, prev_tid;
    int64_t policy, allowed_cpus;
    uint64_t cgroup_id;
    struct comm comm;
};

struct hearing {
    struct engine *engine;
    ARRAY(struct heard) slices;
    uint64_t events;
    struct window window;
};

static void on_slice_end(void *self, const struct slice *slice)
{
    struct hearing *hearing = self;
    const struct thread *thread = slice->thread;
    const struct wait *wait = &slice->wait;
    struct window window = engine_window(hearing->engine);
    if (thread->id.tid == IDLE_TID || wait->kind == WAIT_NONE || wait->end_ns < window.start_ns ||
        wait->end_ns > window.end_ns)
        return;
    bool has_prev = slice->prev_end_ns != TIME_UNKNOWN;
    *ARRAY_PUSH(hearing->slices) = (struct heard){
        .start_ns = slice->start_ns,
        .end_ns = slice->end_ns,
        .prev_end_ns = slice->prev_end_ns,
        .wait_start_ns = wait->start_ns,
        .woken_ns = wait->wakeup.time_ns,
        .cpu = slice->cpu,
        .tid = thread->id.tid,
        .pid = thread->id.pid,
        .prio = slice->prio,
        .prev_prio = has_prev ? slice->prev_prio : 0,
        .prev_cpu = has_prev ? slice->prev_cpu : 0,
        .prev_state = (unsigned char)slice->prev_end_state,
        .kind = wait->kind,
        .waker = wait->wakeup.current.tid,
        .prev_tid = wait->prev.tid,
        .policy = thread->settings.policy,
        .allowed_cpus = thread->affinity ? thread->affinity->cpu_count : 0,
        .cgroup_id = thread->cgroup ? thread->cgroup->settings.id : 0,
        .comm = thread->id.comm,
    };
}

/* Closes the source. */
static struct hearing hear(struct source *source, const struct selection *selection)
{
    struct hearing hearing = {
        .engine = engine_new(&source->facts, &(struct engine_options){.selection = selection})};
    engine_observe(hearing.engine, &(struct observer){.self = &hearing, .slice_end = on_slice_end});
    struct event batch[EVENT_BATCH];
    struct error error;
    for (ssize_t count; (count = source->read(source, batch, &error)) > 0;)
        engine_feed(hearing.engine, batch, (size_t)count);
    engine_finish(hearing.engine);
    hearing.events = engine_totals(hearing.engine)->events;
    hearing.window = engine_covered(hearing.engine);
    engine_free(hearing.engine);
    source->close(source);
    return hearing;
}

static struct hearing hear_recording(struct wire bytes, const struct selection *selection)
{
    struct error error;
    struct read_options options = {.selection = selection};
    struct input *input = input_from_memory(bytes.items, bytes.count);
    struct hearing hearing = hear(source_open(input, &options, &error), selection);
    input_close(input);
    return hearing;
}

struct recording {
    int fd;
    struct selection selection;
    struct engine *engine;
    struct swy_file *file;
    struct recorder *recorder;
};

static void start_recording(struct recording *r, const struct trace_facts *facts, bool live)
{
    struct error error;
    r->fd = temporary_file(&error);
    r->selection = SELECT_ALL;
    r->engine = engine_new(facts, &(struct engine_options){.selection = &r->selection});
    r->file = swy_file_new(r->fd, facts);
    r->recorder = recorder_new(r->engine, swy_file_sink(r->file), live);
}

static void feed(struct recording *r, const struct event *events, size_t count)
{
    engine_feed(r->engine, events, count);
    recorder_add(r->recorder, events, count);
}

static struct wire end_recording(struct recording *r, bool finished)
{
    struct error error;
    recorder_flush(r->recorder);
    assert_true(!finished || swy_file_finish(r->file, &error));
    struct wire bytes = {xmalloc(swy_file_size(r->file)), swy_file_size(r->file), 0};
    assert_int_equal(read_all_at(r->fd, 0, bytes.items, bytes.count), bytes.count);
    recorder_free(r->recorder);
    swy_file_free(r->file);
    engine_free(r->engine);
    close(r->fd);
    return bytes;
}

/* With far more keyframes than usual, so that waits of every sort straddle one. */
static struct wire record_simulation(const struct sim_options *options, bool finished)
{
    struct source *source = sim_open(options);
    struct recording r;
    start_recording(&r, &source->facts, false);
    struct event batch[EVENT_BATCH];
    struct error error;
    for (ssize_t count; (count = source->read(source, batch, &error)) > 0;) {
        feed(&r, batch, (size_t)count);
        recorder_keyframe(r.recorder);
    }
    struct wire bytes = end_recording(&r, finished);
    source->close(source);
    return bytes;
}

static void assert_same_hearing(struct hearing got, struct hearing wanted)
{
    assert_int_equal(got.window.start_ns, wanted.window.start_ns);
    assert_int_equal(got.window.end_ns, wanted.window.end_ns);
    assert_int_equal(got.slices.count, wanted.slices.count);
    for (size_t i = 0; i < wanted.slices.count; i++)
        assert_memory_equal(&got.slices.items[i], &wanted.slices.items[i], sizeof(struct heard));
    free(got.slices.items);
    free(wanted.slices.items);
}

TEST(a_window_reads_less_and_hears_the_same)
{
    uint64_t events = 0, events_read = 0;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct sim_options options = sim_random_options(seed);
        options.switches = 6000;
        options.keep = SIM_KEEP_NOTHING;
        options.omitted = seed % 3 ? 0 : SIM_FOREIGN | SIM_EVENT(EVENT_WAKEUP);
        if (seed % 4 == 0) {
            options.gap_ns = options.run_ns;
            options.between_gaps_ns = 200 * options.run_ns;
        }
        struct wire bytes = record_simulation(&options, seed % 2);
        struct hearing whole = hear(sim_open(&options), &SELECT_ALL);
        int64_t tenth_ns = (whole.window.end_ns - whole.window.start_ns) / 10;
        assert_same_hearing(hear_recording(bytes, &SELECT_ALL), whole);
        for (int64_t tenths = 1; tenths < 10; tenths += 4) {
            struct selection selection = SELECT_ALL;
            selection.start = (struct time_bound){tenths * tenth_ns, true};
            selection.end =
                (struct time_bound){whole.window.start_ns + (tenths + 1) * tenth_ns, false};
            struct hearing part = hear_recording(bytes, &selection);
            events += whole.events;
            events_read += part.events;
            assert_same_hearing(part, hear(sim_open(&options), &selection));
        }
        free(bytes.items);
    }
    assert_true(events_read < events / 2);
}

static bool was_heard(const struct hearing *hearing, const struct heard *slice)
{
    for (size_t i = 0; i < hearing->slices.count; i++) {
        const struct heard *other = &hearing->slices.items[i];
        if (other->start_ns == slice->start_ns && other->cpu == slice->cpu &&
            other->wait_start_ns == slice->wait_start_ns)
            return true;
    }
    return false;
}

TEST(damage_drops_waits_but_invents_none)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct sim_options options = sim_plain_options(seed);
        options.switches = 2000;
        struct wire bytes = record_simulation(&options, true);
        memset(bytes.items + bytes.count * seed / 10, 0, bytes.count / 20);
        struct hearing whole = hear(sim_open(&options), &SELECT_ALL);
        struct hearing rest = hear_recording(bytes, &SELECT_ALL);
        assert_in_range(rest.slices.count, whole.slices.count * 3 / 4, whole.slices.count - 1);
        for (size_t i = 0; i < rest.slices.count; i++)
            assert_true(was_heard(&whole, &rest.slices.items[i]));
        free(whole.slices.items);
        free(rest.slices.items);
        free(bytes.items);
    }
}

static uint64_t size_of_quiet_hour(bool with_keyframes)
{
    struct trace_facts facts;
    facts_init(&facts, "test");
    struct recording r;
    start_recording(&r, &facts, true);
    for (int32_t tid = 1; tid <= 5000; tid++) {
        struct event name = {.type = EVENT_NAME, .tid = tid};
        snprintf(name.name.comm.text, sizeof name.name.comm, "pool-%x",
                 (unsigned)tid * 2654435761U);
        feed(&r, &name, 1);
    }
    for (int64_t time_ns = 0; time_ns < 3600 * NS_PER_S; time_ns += NS_PER_S / 2) {
        feed(&r, &(struct event){.type = EVENT_CLOCK, .time_ns = time_ns}, 1);
        if (with_keyframes && swy_file_wants_keyframe(r.file))
            recorder_keyframe(r.recorder);
    }
    struct wire bytes = end_recording(&r, true);
    free(bytes.items);
    facts_free(&facts);
    return bytes.count;
}

TEST(keyframes_of_many_sleepers_do_not_swell_a_quiet_recording)
{
    uint64_t bare = size_of_quiet_hour(false);
    assert_in_range(size_of_quiet_hour(true), bare + 1, bare + bare / 10);
}

TEST(a_live_run_forgets_the_stacks_that_it_has_written)
{
    enum {
        COUNT = 600
    };
    static struct frame frames[STACK_DEPTH_LIMIT];
    struct trace_facts facts;
    facts_init(&facts, "test");
    struct recording r;
    start_recording(&r, &facts, true);
    for (unsigned i = 0; i < COUNT; i++) {
        frames[0].address = i;
        struct event event = {.time_ns = i * NS_PER_S / 10};
        event.switched.stack = stacks_intern(facts.stacks, frames, COUNT_OF(frames));
        feed(&r, &event, 1);
        assert_true(stacks_size(facts.stacks) < COUNT * sizeof frames / 4);
    }
    struct wire bytes = end_recording(&r, true);
    struct read_trace *trace = read_trace(input_from_memory(bytes.items, bytes.count), WANT_STACKS);
    assert_int_equal(trace->events.count, COUNT);
    for (unsigned i = 0; i < COUNT; i++) {
        const struct frame *got;
        assert_int_equal(
            stacks_get(trace->source->facts.stacks, trace->events.items[i].switched.stack, &got),
            COUNT_OF(frames));
        assert_int_equal(got[0].address, i);
    }
    read_trace_free(trace);
    free(bytes.items);
    facts_free(&facts);
}

TEST(a_keyframe_restates_the_throttles_in_force)
{
    static const struct event events[] = {
        {.type = EVENT_CGROUP, .cgroup = {.id = 1, .path = "/"}},
        {.type = EVENT_CGROUP, .cgroup = {.id = 9, .parent_id = 1, .path = "/a", .quota_ns = 20}},
        {.type = EVENT_THROTTLE, .time_ns = 10, .cpu = 0, .throttle = {9, 5, TIME_UNKNOWN}},
        {.type = EVENT_THROTTLE, .time_ns = 11, .cpu = 1, .throttle = {9, 6, TIME_UNKNOWN}},
        {.type = EVENT_THROTTLE, .time_ns = 12, .cpu = 0, .throttle = {9, 5, 12}},
    };
    struct trace_facts facts;
    facts_init(&facts, "test");
    struct recording r;
    start_recording(&r, &facts, false);
    feed(&r, events, COUNT_OF(events));
    recorder_flush(r.recorder);
    size_t skipped = swy_file_size(r.file);
    recorder_keyframe(r.recorder);
    struct wire bytes = end_recording(&r, true);

    struct read_trace *trace =
        read_trace(input_from_memory(bytes.items + skipped, bytes.count - skipped), 0);
    const struct event *got = trace->events.items;
    assert_int_equal(trace->events.count, 4);
    assert_int_equal(got[1].cgroup.id, 1);
    assert_int_equal(got[2].cgroup.quota_ns, 20);
    assert_int_equal(got[3].cpu, 1);
    assert_memory_equal(&got[3].throttle, &events[3].throttle, sizeof got[3].throttle);
    read_trace_free(trace);
    free(bytes.items);
    facts_free(&facts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_reads_less_and_hears_the_same),
        cmocka_unit_test(damage_drops_waits_but_invents_none),
        cmocka_unit_test(keyframes_of_many_sleepers_do_not_swell_a_quiet_recording),
        cmocka_unit_test(a_live_run_forgets_the_stacks_that_it_has_written),
        cmocka_unit_test(a_keyframe_restates_the_throttles_in_force),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
