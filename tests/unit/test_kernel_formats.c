/* Real perf.data and trace.dat files. */

#include "support/unit.h"

#include "support/read_trace.h"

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
    assert_true(trace->source->facts.observes_migrations);
    assert_int_equal(count_events(trace, EVENT_EXEC), 2);
    assert_int_equal(count_events(trace, EVENT_EXIT), 22);
    read_trace_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handlers_are_read_only_when_wanted),
        cmocka_unit_test(lives_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
