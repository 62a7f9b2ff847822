/* Real perf.data and trace.dat files: whole, cut short, and with bytes changed. */

#include "support/unit.h"

#include "support/read_trace.h"

#define ALL_WANTS (WANT_STACKS | WANT_IRQS | WANT_WAKEUPS)

static const char *const fixtures[] = {
    FIXTURES "/perf/chain-irq.data.xz",         FIXTURES "/perf/idle-stacks.data.xz",
    FIXTURES "/perf/crowd-zstd.data.xz",        FIXTURES "/perf/renice-pipe.data.xz",
    FIXTURES "/tracedat/chain-instance.dat.xz", FIXTURES "/tracedat/names-v6.dat.xz",
};

static struct read_trace *read_fixture(size_t index, unsigned wants)
{
    struct error error;
    struct read_trace *trace = read_trace(input_open(fixtures[index], &error), wants);
    assert_false(trace->failed);
    return trace;
}

static uint8_t *unpack(const char *path, size_t *size)
{
    struct error error;
    struct input *input = input_open(path, &error);
    const uint8_t *bytes;
    *size = input_peek(input, SIZE_MAX, &bytes);
    uint8_t *copy = memcpy(xmalloc(*size), bytes, *size);
    input_close(input);
    return copy;
}

static void assert_keeps_contract(const struct read_trace *trace)
{
    int64_t now_ns = 0;
    for (size_t i = 0; i < trace->events.count; i++) {
        const struct event *event = &trace->events.items[i];
        assert_true(event->tid >= ID_UNKNOWN);
        if (event->type >= EVENT_FIRST_DESCRIPTION)
            continue;
        assert_true(event->time_ns >= now_ns && event->time_ns <= TIME_MAX);
        assert_true(event->cpu < CPU_LIMIT);
        now_ns = event->time_ns;
    }
}

static size_t count_handlers(const struct read_trace *trace, const char *name, enum context context)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->events.count; i++) {
        const struct event *event = &trace->events.items[i];
        count += event->type == EVENT_IRQ_ENTER && event->irq.context == context &&
                 strcmp(event->irq.name.text, name) == 0;
    }
    return count;
}

/* The counts are from `perf script` and `trace-cmd report`. */
TEST(handlers_are_read_only_when_wanted)
{
    struct read_trace *trace = read_fixture(0, WANT_IRQS);
    assert_true(trace->source->facts.observes_irqs);
    assert_int_equal(count_handlers(trace, "local_timer", CONTEXT_HARDIRQ), 79);
    assert_int_equal(count_handlers(trace, "SCHED", CONTEXT_SOFTIRQ), 29);
    read_trace_free(trace);

    trace = read_fixture(4, WANT_IRQS);
    assert_int_equal(count_handlers(trace, "SCHED", CONTEXT_SOFTIRQ), 100);
    read_trace_free(trace);

    trace = read_fixture(0, 0);
    assert_false(trace->source->facts.observes_irqs);
    assert_int_equal(count_events(trace, EVENT_IRQ_ENTER), 0);
    read_trace_free(trace);
}

TEST(lives_are_followed)
{
    struct read_trace *trace = read_fixture(5, 0);
    size_t threads = 0;
    for (size_t i = 0; i < trace->events.count; i++)
        threads +=
            trace->events.items[i].type == EVENT_FORK && trace->events.items[i].fork.is_thread;
    assert_int_equal(threads, 20);
    assert_int_equal(count_events(trace, EVENT_EXEC), 2);
    assert_int_equal(count_events(trace, EVENT_EXIT), 22);
    read_trace_free(trace);
}

TEST(a_cut_file_says_so_or_lost_nothing)
{
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        size_t size;
        uint8_t *bytes = unpack(fixtures[i], &size);
        struct read_trace *whole = read_fixture(i, 0);
        /* An odd length: a stream that ends between two records looks complete. */
        for (size_t cut = 17; cut < size; cut += size / 100 * 2) {
            struct read_trace *trace = read_trace(input_from_memory(bytes, cut), 0);
            assert_keeps_contract(trace);
            if (!trace->failed && !trace->source->facts.truncated)
                assert_int_equal(trace->events.count, whole->events.count);
            read_trace_free(trace);
        }
        read_trace_free(whole);
        free(bytes);
    }
}

TEST(changed_bytes_never_break_the_contract)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        size_t size;
        uint8_t *bytes = unpack(fixtures[i], &size), *changed = xmalloc(size);
        for (unsigned round = 0; round < 100; round++) {
            memcpy(changed, bytes, size);
            for (unsigned left = 1 + round % 16; left; left--) {
                seed = seed * 6364136223846793005U + 1442695040888963407U;
                changed[(seed >> 32) % (round % 4 ? size : 2000)] = (uint8_t)(seed >> 24);
            }
            struct read_trace *trace =
                read_trace(input_from_memory(changed, size), round % 10 ? WANT_IRQS : ALL_WANTS);
            assert_keeps_contract(trace);
            read_trace_free(trace);
        }
        free(changed);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handlers_are_read_only_when_wanted),
        cmocka_unit_test(lives_are_followed),
        cmocka_unit_test(a_cut_file_says_so_or_lost_nothing),
        cmocka_unit_test(changed_bytes_never_break_the_contract),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
