/* Every format, cut short and with bytes changed; and what the fuzzer has found. */

#include "support/unit.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/engine.h"
#include "source/format.h"
#include "support/fuzz_targets.h"

#define CUTS 300
#define FLIPS 200

/* What a file's bytes can show of harm done to them. */
enum proof {
    SHOWS_NOTHING,   /* a cut between two records or lines looks like the end */
    SHOWS_CUTS,      /* it says how long it is */
    SHOWS_ALL,       /* and it has checksums */
    SHOWS_IN_THE_END /* one checksum, which is tested after the bytes were used */
};

struct sample {
    const char *path;
    enum proof proof;
    bool is_one_piece; /* all its events are in one compressed packet */
};

/* The last kind is read as it is, and the others are unpacked first. */
static const struct sample samples[] = {
    {FIXTURES "/perf/chain-irq.data.xz", SHOWS_CUTS, false},
    {FIXTURES "/perf/idle-stacks.data.xz", SHOWS_CUTS, false},
    {FIXTURES "/perf/crowd-zstd.data.xz", SHOWS_CUTS, false},
    {FIXTURES "/perf/renice-pipe.data.xz", SHOWS_NOTHING, false},
    {FIXTURES "/tracedat/chain-instance.dat.xz", SHOWS_CUTS, false},
    {FIXTURES "/tracedat/names-v6.dat.xz", SHOWS_CUTS, false},
    {FIXTURES "/tracedat/names-v7.dat.xz", SHOWS_CUTS, false},
    {FIXTURES "/tracedat/throttle-v7-plain.dat.xz", SHOWS_CUTS, false},
    {FIXTURES "/perfetto/chain-deflate.pftrace", SHOWS_NOTHING, true},
    {FIXTURES "/perfetto/names-plain.pftrace.xz", SHOWS_NOTHING, false},
    {FIXTURES "/text/names-report.txt.xz", SHOWS_NOTHING, false},
    {FIXTURES "/text/names-script.txt.xz", SHOWS_NOTHING, false},
    {FIXTURES "/text/names-tracefs.txt.xz", SHOWS_NOTHING, false},
    {FIXTURES "/swy/version-1.swy", SHOWS_ALL, false},
    {FIXTURES "/text/names-report.txt.xz", SHOWS_IN_THE_END, false},
};

struct bytes {
    uint8_t *start;
    size_t size;
};

static struct bytes load(const char *path, bool unpacked)
{
    struct bytes bytes;
    if (unpacked) {
        struct input *input = input_open(path, &(struct error){0});
        const uint8_t *start;
        bytes.size = input_peek(input, SIZE_MAX, &start);
        bytes.start = memcpy(xmalloc(bytes.size), start, bytes.size);
        input_close(input);
        return bytes;
    }
    const size_t room = 1 << 20;
    FILE *file = fopen(path, "rb");
    bytes.start = xmalloc(room);
    bytes.size = fread(bytes.start, 1, room, file);
    assert_true(feof(file));
    fclose(file);
    return bytes;
}

struct span_of_wait {
    int64_t tid, start_ns, end_ns;
};

struct answer {
    bool failed, truncated;
    uint64_t switches;
    ARRAY(struct span_of_wait) waits;
};

static void keep_wait(void *self, const struct wait *wait)
{
    struct answer *answer = self;
    assert_true(wait->delay_ns >= 0);
    *ARRAY_PUSH(answer->waits) =
        (struct span_of_wait){wait->task->tid, wait->start_ns, wait->end_ns};
}

static int compare_waits(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct span_of_wait));
}

static void assert_keeps_contract(const struct event *event)
{
    assert_true(event->tid >= ID_UNKNOWN);
    if (event->type < EVENT_FIRST_DESCRIPTION)
        assert_true(event->time_ns >= 0 && event->time_ns <= TIME_MAX && event->cpu < CPU_LIMIT);
}

static struct answer answer_from(const uint8_t *bytes, size_t size, unsigned wants)
{
    static struct event batch[EVENT_BATCH];
    const struct selection all = SELECT_ALL;
    const struct read_options options = {.wants = wants, .symfs_path = "/nonexistent"};
    struct error error = {0};
    struct answer answer = {.failed = true};
    struct input *input = input_from_memory(bytes, size);
    struct source *source = source_open(input, &options, &error);
    if (source) {
        struct engine *engine =
            engine_new(&source->facts, &(struct engine_options){&all, .causes = wants});
        engine_observe(engine, &(struct observer){&answer, .wait = keep_wait});
        ssize_t count;
        while ((count = source->read(source, batch, &error)) > 0) {
            for (ssize_t i = 0; i < count; i++)
                assert_keeps_contract(&batch[i]);
            engine_feed(engine, batch, (size_t)count);
        }
        engine_finish(engine);
        answer.failed = count < 0;
        answer.truncated = source->facts.truncated;
        answer.switches = engine_totals(engine)->switches;
        assert_true(!answer.truncated || source->facts.notes.count);
        engine_free(engine);
        source->close(source);
    }
    assert_true(!answer.failed || *error.message);
    input_close(input);
    ARRAY_SORT(answer.waits, compare_waits);
    return answer;
}

static void assert_invents_nothing(const struct answer *part, const struct answer *whole,
                                   const char *path, size_t offset)
{
    for (size_t i = 0; i < part->waits.count; i++) {
        const struct span_of_wait *wait = &part->waits.items[i];
        if (!bsearch(wait, whole->waits.items, whole->waits.count, sizeof *wait, compare_waits))
            fail_msg("%s at byte %zu: thread %" PRId64 " did not wait from %" PRId64 " to %" PRId64,
                     path, offset, wait->tid, wait->start_ns, wait->end_ns);
    }
}

static bool is_silently_short(const struct answer *part, const struct answer *whole)
{
    return !part->failed && !part->truncated &&
           (part->switches != whole->switches || part->waits.count != whole->waits.count);
}

static void cuts_invent_nothing_and_show(void **state)
{
    const struct sample *sample = *state;
    struct bytes bytes = load(sample->path, sample->proof != SHOWS_IN_THE_END);
    struct answer whole = answer_from(bytes.start, bytes.size, 0);
    assert_true(whole.waits.count && !whole.failed && !whole.truncated);
    size_t silent = 0, partial = 0;
    for (size_t i = 0; i < CUTS; i++) {
        size_t size = bytes.size * i / CUTS + i % 7;
        struct answer part = answer_from(bytes.start, size, 0);
        assert_invents_nothing(&part, &whole, sample->path, size);
        if (is_silently_short(&part, &whole) && sample->proof != SHOWS_NOTHING)
            fail_msg("%s: the cut at byte %zu goes unmentioned", sample->path, size);
        silent += is_silently_short(&part, &whole) && part.switches;
        partial += part.truncated && part.switches;
        free(part.waits.items);
    }
    /* Few cuts fall between two records. */
    if (silent > CUTS / 10 || !(partial || sample->is_one_piece))
        fail_msg("%s: %zu cuts go unmentioned, and %zu give a partial answer", sample->path, silent,
                 partial);
    free(whole.waits.items);
    free(bytes.start);
}

static void changed_bytes_are_survived(void **state)
{
    const struct sample *sample = *state;
    struct bytes bytes = load(sample->path, sample->proof != SHOWS_IN_THE_END);
    struct answer whole = answer_from(bytes.start, bytes.size, 0);
    uint8_t *changed = xmalloc(bytes.size);
    uint64_t seed = 1;
    for (unsigned round = 0; round < FLIPS; round++) {
        memcpy(changed, bytes.start, bytes.size);
        size_t offset = 0;
        for (unsigned left = round % 2 ? 1 : 1 + round % 16; left; left--) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            offset = (seed >> 32) % (round % 5 ? bytes.size : 2000);
            changed[offset] ^= (uint8_t)(1 + (seed >> 16) % 255);
        }
        struct answer part =
            answer_from(changed, bytes.size, round % 7 ? 0 : WANT_IRQS | WANT_STACKS);
        if (sample->proof == SHOWS_ALL)
            assert_invents_nothing(&part, &whole, sample->path, offset);
        if (sample->proof >= SHOWS_ALL && is_silently_short(&part, &whole))
            fail_msg("%s: the change at byte %zu goes unmentioned", sample->path, offset);
        free(part.waits.items);
    }
    free(changed);
    free(whole.waits.items);
    free(bytes.start);
}

/* Each is named TARGET-FAULT. A target aborts if a command fails with no message. */
TEST(the_fuzzers_findings_stay_fixed)
{
    glob_t found;
    assert_int_equal(glob(FIXTURES "/findings/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;
        char *target_name = xstrndup(name, strcspn(name, "-"));
        const struct fuzz_target *target = fuzz_target_named(target_name);
        assert_non_null(target);
        struct bytes bytes = load(found.gl_pathv[i], true);
        for (unsigned turn = 0; turn < FUZZ_TURNS; turn++)
            target->run(bytes.start, bytes.size, turn);
        free(bytes.start);
        free(target_name);
    }
    globfree(&found);
}

int main(void)
{
    struct CMUnitTest tests[2 * COUNT_OF(samples) + 1] = {
        cmocka_unit_test(the_fuzzers_findings_stay_fixed)};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        void *sample = (void *)&samples[i];
        tests[2 * i + 1] =
            (struct CMUnitTest)cmocka_unit_test_prestate(cuts_invent_nothing_and_show, sample);
        tests[2 * i + 2] =
            (struct CMUnitTest)cmocka_unit_test_prestate(changed_bytes_are_survived, sample);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
