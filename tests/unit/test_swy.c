#include "support/unit.h"

#include <unistd.h>

#include "base/file.h"
#include "source/swy/file.h"
#include "source/swy/model.h"
#include "source/swy/writer.h"
#include "support/random_events.h"
#include "support/read_trace.h"

#define CPUS 4

/* One switch a microsecond: each event's time gives its place. */
static struct event *plain_events(size_t count)
{
    struct event *events = xcalloc(count, sizeof *events);
    for (size_t i = 0; i < count; i++)
        events[i] = (struct event){
            .time_ns = (int64_t)i * NS_PER_US,
            .cpu = i % CPUS,
            .tid = (int32_t)below(9),
            .switched = {.next_tid = (int32_t)below(9), .prev_pid = 7, .prev_state = 'S'},
        };
    return events;
}

struct recording {
    int fd;
    struct trace_facts facts;
    struct swy_file *file;
    struct swy_writer *writer;
    struct wire bytes;
};

static struct recording *start_recording(void)
{
    struct error error;
    struct recording *r = xcalloc(1, sizeof *r);
    r->fd = temporary_file(&error);
    facts_init(&r->facts, "test");
    r->file = swy_file_new(r->fd, &r->facts);
    r->writer = swy_writer_new(r->facts.stacks, swy_file_sink(r->file));
    return r;
}

static void finish_recording(struct recording *r)
{
    struct error error;
    swy_writer_flush(r->writer);
    assert_true(swy_file_finish(r->file, &error));
    r->bytes.count = swy_file_size(r->file);
    r->bytes.items = xmalloc(r->bytes.count);
    assert_int_equal(read_all_at(r->fd, 0, r->bytes.items, r->bytes.count), r->bytes.count);
}

static void free_recording(struct recording *r)
{
    swy_writer_free(r->writer);
    swy_file_free(r->file);
    facts_free(&r->facts);
    close(r->fd);
    free(r->bytes.items);
    free(r);
}

static struct read_trace *read_bytes(const uint8_t *bytes, size_t size)
{
    return read_trace(input_from_memory(bytes, size), WANT_STACKS);
}

static void assert_same_text(const char **got, const char *wanted)
{
    assert_int_equal(!*got, !wanted);
    if (wanted)
        assert_string_equal(*got, wanted);
    *got = wanted;
}

static void assert_same_stack(const struct stacks *got_stacks, uint32_t *got_id,
                              const struct stacks *stacks, uint32_t id)
{
    const struct frame *got, *wanted;
    size_t depth = stacks_get(stacks, id, &wanted);
    assert_int_equal(stacks_get(got_stacks, *got_id, &got), depth);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = got[i];
        assert_int_equal(frame.address, wanted[i].address);
        assert_int_equal(frame.in_kernel, wanted[i].in_kernel);
        assert_same_text(&frame.symbol, wanted[i].symbol);
        assert_same_text(&frame.object, wanted[i].object);
    }
    *got_id = id;
}

static void blank_unless(const struct event *event, enum event_flag flag, struct comm *comm)
{
    if (!(event->flags & flag))
        *comm = (struct comm){{0}};
}

/* Checks what may differ in form, makes it equal, and then compares every byte. */
static void assert_same_event(struct event *got, const struct stacks *got_stacks,
                              const struct event *wanted, const struct stacks *stacks)
{
    assert_int_equal(got->type, wanted->type);
    if (got->type >= EVENT_FIRST_DESCRIPTION) {
        got->time_ns = wanted->time_ns;
        got->cpu = wanted->cpu;
    }
    if (got->type == EVENT_SWITCH) {
        assert_same_stack(got_stacks, &got->switched.stack, stacks, wanted->switched.stack);
        blank_unless(got, EVENT_NAMED, &got->switched.prev_comm);
        blank_unless(got, EVENT_OTHER_NAMED, &got->switched.next_comm);
    } else if (got->type <= EVENT_WAKEUP_NEW) {
        assert_same_stack(got_stacks, &got->wake.stack, stacks, wanted->wake.stack);
        blank_unless(got, EVENT_NAMED, &got->wake.comm);
        blank_unless(got, EVENT_OTHER_NAMED, &got->wake.current_comm);
    } else if (got->type == EVENT_MIGRATE) {
        blank_unless(got, EVENT_NAMED, &got->migrate.comm);
    } else if (got->type == EVENT_PROCESS) {
        assert_same_text(&got->process.name, wanted->process.name);
    } else if (got->type == EVENT_CGROUP) {
        assert_same_text(&got->cgroup.path, wanted->cgroup.path);
    } else if (got->type == EVENT_AFFINITY) {
        assert_memory_equal(got->affinity.words, wanted->affinity.words,
                            wanted->affinity.word_count * sizeof(uint64_t));
        got->affinity.words = wanted->affinity.words;
    }
    assert_memory_equal(got, wanted, sizeof *got);
}

static void assert_round_trip(struct recording *r, const struct event *events, size_t count)
{
    swy_writer_add(r->writer, events, count);
    finish_recording(r);
    struct error error;
    struct read_options options = {.wants = WANT_STACKS};
    struct input *input = input_from_memory(r->bytes.items, r->bytes.count);
    struct source *source = source_open(input, &options, &error);
    size_t done = 0;
    for (ssize_t got = 1; got;) {
        struct event batch[EVENT_BATCH];
        memset(batch, 0, sizeof batch);
        got = source->read(source, batch, &error);
        assert_in_range(got, 0, count - done);
        for (ssize_t i = 0; i < got; i++)
            assert_same_event(&batch[i], source->facts.stacks, &events[done++], r->facts.stacks);
    }
    assert_int_equal(done, count);
    assert_false(source->facts.truncated);
    source->close(source);
    input_close(input);
}

TEST(every_field_of_every_event_comes_back)
{
    struct recording *r = start_recording();
    struct event *events = random_events(60000, r->facts.stacks);
    assert_round_trip(r, events, 60000);
    free(events);
    free_recording(r);
}

TEST(more_threads_and_stacks_than_a_chunk_holds_come_back)
{
    size_t count = SWY_STACK_LIMIT + 999;
    struct recording *r = start_recording();
    struct event *events = plain_events(count);
    for (size_t i = 0; i < count; i++) {
        events[i].tid = (int32_t)(2 * i);
        events[i].switched.next_tid = (int32_t)(2 * i + 1);
        struct frame frames[] = {{.address = i}, {.address = ~i}, {.address = i << 32}};
        if (i > count / 2)
            events[i].switched.stack = stacks_intern(r->facts.stacks, frames, COUNT_OF(frames));
    }
    assert_round_trip(r, events, count);
    free(events);
    free_recording(r);
}

TEST(a_value_out_of_range_costs_only_itself)
{
    struct recording *r = start_recording();
    struct event stray = {
        .type = EVENT_PROCESS, .tid = 5, .process = {.pid = 4, .parent_tid = -77}};
    swy_writer_add(r->writer, &stray, 1);
    finish_recording(r);
    struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count);
    assert_int_equal(trace->events.count, 1);
    assert_int_equal(trace->events.items[0].process.pid, 4);
    assert_int_equal(trace->events.items[0].process.parent_tid, 0);
    read_trace_free(trace);
    free_recording(r);
}

TEST(facts_come_back_even_if_learnt_last)
{
    struct recording *r = start_recording();
    struct trace_facts *facts = &r->facts;
    facts->some_cpus_missing = facts->has_wall_clock = facts->cgroup_v1 = true;
    cpu_mask_add(&facts->recorded_cpus, CPU_LIMIT - 1);
    swy_writer_add(r->writer, &(struct event){.type = EVENT_CLOCK}, 1);
    swy_writer_flush(r->writer);
    strcpy(facts->kernel_release, "6.12.9-rt");
    strcpy(facts->clock, "mono");
    facts->wall_offset_ns = -5;
    facts->cpu_count = 3;
    *ARRAY_PUSH(facts->topology) = (struct cpu_place){4, 1, ID_UNKNOWN};
    facts->some_tasks_missing = facts->observes_throttling = facts->observes_irqs = true;
    facts->observes_migrations = facts->sched_ext = facts->truncated = true;
    facts->recorder_pid = 41;
    facts->command_pid = 42;
    facts->unplaced_lost_events = 43;
    facts_note(facts, "100%% late");
    finish_recording(r);

    struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count);
    struct trace_facts got = trace->source->facts;
    assert_string_equal(got.format, "swy");
    assert_int_equal(got.notes.count, 1);
    assert_string_equal(got.notes.items[0], "100% late");
    assert_int_equal(got.topology.count, 1);
    assert_memory_equal(got.topology.items, facts->topology.items, sizeof(struct cpu_place));
    got.format = facts->format;
    got.stacks = facts->stacks;
    got.notes = facts->notes;
    got.topology = facts->topology;
    assert_memory_equal(&got, facts, sizeof got);
    read_trace_free(trace);
    free_recording(r);
}

#define CHUNKS 4
#define CHUNK_EVENTS 20

/* A keyframe that names thread 1 follows each chunk. `ends` gets where each chunk's bytes end. */
static struct recording *chunked_recording(size_t starts[CHUNKS], size_t ends[CHUNKS])
{
    struct recording *r = start_recording();
    r->facts.cpu_count = CPUS;
    swy_writer_add(r->writer, &(struct event){.type = EVENT_EXIT, .tid = 3}, 1);
    swy_writer_flush(r->writer);
    struct event *events = plain_events(CHUNKS * CHUNK_EVENTS);
    for (size_t i = 0; i < CHUNKS; i++) {
        starts[i] = swy_file_size(r->file);
        swy_writer_add(r->writer, events + i * CHUNK_EVENTS, CHUNK_EVENTS);
        swy_writer_begin_keyframe(r->writer);
        ends[i] = swy_file_size(r->file);
        struct event keyframe[] = {
            {.type = EVENT_CLOCK, .time_ns = events[(i + 1) * CHUNK_EVENTS - 1].time_ns},
            {.type = EVENT_NAME, .tid = 1},
        };
        swy_writer_add(r->writer, keyframe, COUNT_OF(keyframe));
        swy_writer_flush(r->writer);
    }
    finish_recording(r);
    free(events);
    return r;
}

TEST(a_cut_anywhere_keeps_the_whole_chunks_and_says_so)
{
    size_t starts[CHUNKS], ends[CHUNKS];
    struct recording *r = chunked_recording(starts, ends);
    for (size_t size = r->bytes.count; size >= SWY_MAGIC_SIZE; size -= 3) {
        size_t whole = 0;
        while (whole < CHUNKS && ends[whole] <= size)
            whole++;
        struct read_trace *trace = read_bytes(r->bytes.items, size);
        assert_int_equal(count_events(trace, EVENT_SWITCH), whole * CHUNK_EVENTS);
        assert_int_equal(count_events(trace, EVENT_NAME), 0);
        assert_int_equal(trace->source->facts.truncated, size < r->bytes.count);
        assert_int_equal(trace->source->facts.notes.count, size < r->bytes.count);
        read_trace_free(trace);
    }
    free_recording(r);
}

TEST(a_flipped_byte_costs_only_its_chunk)
{
    size_t starts[CHUNKS], ends[CHUNKS];
    struct recording *r = chunked_recording(starts, ends);
    for (size_t at = 0; at < r->bytes.count; at += 3) {
        bool in_events = false;
        for (size_t i = 0; i < CHUNKS; i++)
            in_events |= at >= starts[i] && at < ends[i];
        r->bytes.items[at] ^= 0x21;
        struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count);
        r->bytes.items[at] ^= 0x21;
        size_t switches = count_events(trace, EVENT_SWITCH);
        /* A zstd frame has a few bits that mean nothing. */
        if (!in_events || !trace->source->facts.truncated) {
            assert_int_equal(switches, CHUNKS * CHUNK_EVENTS);
        } else {
            assert_int_equal(switches, (CHUNKS - 1) * CHUNK_EVENTS);
            assert_int_equal(count_events(trace, EVENT_LOST), CPUS);
            assert_int_equal(count_events(trace, EVENT_NAME), 1);
        }
        read_trace_free(trace);
    }
    free_recording(r);
}

TEST(a_missing_chunk_is_a_gap_up_to_the_next_event)
{
    size_t starts[CHUNKS], ends[CHUNKS];
    struct recording *r = chunked_recording(starts, ends);
    memmove(r->bytes.items + starts[1], r->bytes.items + starts[2], r->bytes.count - starts[2]);
    struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count - starts[2] + starts[1]);
    const struct event *lost = &trace->events.items[1 + CHUNK_EVENTS];
    assert_int_equal(lost->type, EVENT_LOST);
    assert_int_equal(lost->time_ns, (CHUNK_EVENTS - 1) * NS_PER_US);
    assert_int_equal(lost->lost.until_ns, 2 * CHUNK_EVENTS * NS_PER_US);
    assert_true(trace->source->facts.truncated);
    read_trace_free(trace);
    free_recording(r);
}

TEST(the_tail_of_a_recording_starts_from_its_keyframe)
{
    size_t starts[CHUNKS], ends[CHUNKS];
    struct recording *r = chunked_recording(starts, ends);
    struct read_trace *trace = read_bytes(r->bytes.items + ends[1], r->bytes.count - ends[1]);
    assert_int_equal(trace->events.items[1].type, EVENT_NAME);
    assert_int_equal(count_events(trace, EVENT_SWITCH), 2 * CHUNK_EVENTS);
    assert_int_equal(trace->source->facts.cpu_count, CPUS);
    assert_true(trace->source->facts.truncated);
    read_trace_free(trace);
    free_recording(r);
}

TEST(a_newer_major_version_is_refused_by_name)
{
    struct read_trace *trace = read_bytes((const uint8_t *)SWY_MAGIC "\2\7", 6);
    assert_null(trace->source);
    assert_non_null(strstr(trace->error.message, "format version 2.7"));
    read_trace_free(trace);
}

static void put_payload(struct recording *r, uint8_t kind, int64_t first_ns, struct wire payload)
{
    struct swy_packer packer = {0};
    struct swy_chunk chunk = {.kind = kind, .span = {first_ns, first_ns, first_ns}};
    swy_pack(&packer, &payload, 1, &chunk);
    swy_file_sink(r->file).put(r->file, &chunk);
    swy_packer_free(&packer);
}

/* Spelt out from docs/swy-format.md. */
TEST(what_a_later_release_adds_is_passed_over)
{
    uint8_t payload[] = {
        17, 24, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 3, 0, 0, 10, 1, /* sizes, with a 17th column */
        99, 0,  0, 0, 0, 0, 0, 0,                                /* shapes: a new kind, */
        7,  0,  0, 0, 0, 0, 0, 0,                                /* exit, */
        6,  0,  0, 0, 0, 0, 0, 0,                                /* exec */
        0,  1,  2,                                               /* ops */
        5,  2,  0,                                               /* steps */
        3,  9,  9, 9,                                            /* fields: of the new kind, */
        3,  84, 9, 9,                                            /* tid 42 and two more, */
        1,  2,                                                   /* tid 43 and one too few */
        9,
    };
    struct recording *r = start_recording();
    put_payload(r, 77, 100, (struct wire){payload, 5, 0});
    put_payload(r, SWY_EVENTS, 100, (struct wire){payload, sizeof payload, 0});
    finish_recording(r);
    struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count);
    assert_false(trace->source->facts.truncated);
    assert_int_equal(trace->events.count, 2);
    assert_int_equal(trace->events.items[0].type, EVENT_EXIT);
    assert_int_equal(trace->events.items[0].tid, 42);
    assert_int_equal(trace->events.items[0].time_ns, 107);
    assert_int_equal(trace->events.items[1].tid, 43);
    assert_int_equal(trace->events.items[1].exec.old_tid, ID_UNKNOWN);
    read_trace_free(trace);
    free_recording(r);
}

static void put_mutants(void *self, const struct swy_chunk *chunk)
{
    struct swy_unpacker unpacker = {0};
    for (int i = 0; i < 1500; i++) {
        assert_false(swy_unpack(&unpacker, chunk).bad);
        for (uint64_t left = 1 + below(3); left; left--)
            unpacker.payload.items[below(chunk->size)] = (uint8_t)one_of(255, below(9), below(256));
        put_payload(self, SWY_EVENTS, chunk->span.first_ns,
                    (struct wire){unpacker.payload.items, chunk->size, 0});
    }
    swy_unpacker_free(&unpacker);
}

/* Checksums keep chance from reaching the decoder, but not someone who writes a file by hand. */
TEST(nonsense_under_a_good_checksum_yields_only_valid_events)
{
    struct recording *r = start_recording();
    struct event *events = random_events(80, r->facts.stacks);
    struct swy_writer *writer = swy_writer_new(r->facts.stacks, (struct swy_sink){r, put_mutants});
    r->facts.cpu_count = 1;
    swy_writer_add(writer, events, 80);
    swy_writer_flush(writer);
    finish_recording(r);
    struct read_trace *trace = read_bytes(r->bytes.items, r->bytes.count);
    assert_true(trace->source->facts.truncated);
    assert_true(count_events(trace, EVENT_SWITCH) > 0);
    for (size_t i = 0; i < trace->events.count; i++) {
        const struct event *event = &trace->events.items[i];
        assert_in_range(event->time_ns, 0, TIME_MAX);
        assert_in_range(event->cpu, 0, CPU_LIMIT - 1);
        assert_in_range(event->type, 0, EVENT_CGROUP_GONE);
        if (event->type == EVENT_SWITCH)
            assert_true(event->switched.next_tid >= 0);
        else if (event->type <= EVENT_WAKEUP_NEW)
            assert_in_range(event->wake.target_cpu + 1, 0, CPU_LIMIT);
    }
    read_trace_free(trace);
    swy_writer_free(writer);
    free(events);
    free_recording(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_every_event_comes_back),
        cmocka_unit_test(more_threads_and_stacks_than_a_chunk_holds_come_back),
        cmocka_unit_test(a_value_out_of_range_costs_only_itself),
        cmocka_unit_test(facts_come_back_even_if_learnt_last),
        cmocka_unit_test(a_cut_anywhere_keeps_the_whole_chunks_and_says_so),
        cmocka_unit_test(a_flipped_byte_costs_only_its_chunk),
        cmocka_unit_test(a_missing_chunk_is_a_gap_up_to_the_next_event),
        cmocka_unit_test(the_tail_of_a_recording_starts_from_its_keyframe),
        cmocka_unit_test(a_newer_major_version_is_refused_by_name),
        cmocka_unit_test(what_a_later_release_adds_is_passed_over),
        cmocka_unit_test(nonsense_under_a_good_checksum_yields_only_valid_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
