/* Field numbers are spelt out here, so that a wrong one in fields.h cannot hide. */

#include "support/unit.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "support/protobuf.h"
#include "support/read_trace.h"

static struct read_trace *trace;

static int clean_up(void **state __attribute__((unused)))
{
    if (trace)
        read_trace_free(trace);
    trace = NULL;
    free_messages();
    return 0;
}

#define PACKET(...) MESSAGE(1, __VA_ARGS__)
#define BUNDLE(cpu, ...) PACKET(MESSAGE(1, number(1, cpu), __VA_ARGS__), number(10, 2))
#define EVENT(time_ns, tid, kind, ...)                                                             \
    MESSAGE(2, number(1, time_ns), number(2, tid), MESSAGE(kind, __VA_ARGS__))
#define DROPPED(sequence) PACKET(number(10, sequence), number(42, 1))

static struct pb switched(int64_t time_ns, int prev, int64_t state, int next)
{
    return EVENT(time_ns, prev, 4, text(1, "prev"), number(2, prev), number(3, 120),
                 number(4, state), text(5, "next"), number(6, next), number(7, 110));
}

static struct pb tick(int64_t time_ns)
{
    return switched(time_ns, 1, 0, 1);
}

static struct pb kernel(const char *release)
{
    return PACKET(MESSAGE(45, MESSAGE(1, text(3, release))));
}

static void load(struct pb file, unsigned wants)
{
    if (trace)
        read_trace_free(trace);
    trace = read_trace(input_from_memory(file.bytes, file.size), wants);
}

static void load_good(struct pb file, unsigned wants)
{
    load(file, wants);
    if (trace->failed || !trace->source)
        fail_msg("%s", trace->error.message);
    assert_string_equal(trace->source->facts.format, "perfetto");
    int64_t last_ns = 0;
    for (size_t i = 0; i < trace->events.count; i++) {
        const struct event *event = &trace->events.items[i];
        if (event->type < EVENT_FIRST_DESCRIPTION) {
            assert_true(event->time_ns >= last_ns);
            last_ns = event->time_ns;
        }
    }
}

#define LOAD(...) load_good(JOIN(__VA_ARGS__), 0)

static const struct event *nth(enum event_type type, size_t index)
{
    for (size_t i = 0; i < trace->events.count; i++)
        if (trace->events.items[i].type == type && !index--)
            return &trace->events.items[i];
    fail_msg("too few events of type %d", type);
    abort();
}

static void assert_noted(const char *words)
{
    const struct trace_facts *facts = &trace->source->facts;
    for (size_t i = 0; i < facts->notes.count; i++)
        if (strstr(facts->notes.items[i], words))
            return;
    fail_msg("no note says \"%s\"", words);
}

/* Each gap is a CPU, a start and an end. */
static void assert_gaps(const int64_t *values, size_t count)
{
    assert_int_equal(count_events(trace, EVENT_LOST), count / 3);
    for (size_t i = 0; i < count / 3; i++) {
        const struct event *gap = nth(EVENT_LOST, i);
        assert_int_equal(gap->cpu, values[3 * i]);
        assert_int_equal(gap->time_ns, values[3 * i + 1]);
        assert_int_equal(gap->lost.until_ns, values[3 * i + 2]);
    }
}

#define ASSERT_GAPS(...) assert_gaps(LIST(int64_t, __VA_ARGS__))

TEST(switches_and_wakeups_keep_their_fields)
{
    LOAD(kernel("6.1.0"),
         BUNDLE(3, EVENT(5, 0, 13, number(1, 0)), switched(10, 4000000, 0x100, 8),
                MESSAGE(2,
                        MESSAGE(20, number(5, 2), number(3, -1), number(2, 9),
                                text(1, "a name of over 15 bytes")),
                        number(5, 0x19), number(2, 8), number(1, 20)),
                EVENT(30, 8, 17, number(2, 9), number(4, 0)), EVENT(40, 8, 114, number(2, 11)),
                EVENT(45, 8, 240, number(2, 7)), EVENT(50, 0, 13, number(1, 0))));
    assert_int_equal(trace->events.count, 6);
    assert_int_equal(nth(EVENT_CLOCK, 0)->time_ns, 5);
    assert_int_equal(nth(EVENT_CLOCK, 1)->time_ns, 50);
    const struct event *event = nth(EVENT_SWITCH, 0);
    assert_true(event->cpu == 3 && event->tid == 4000000 && event->switched.next_tid == 8);
    assert_true(event->switched.prev_prio == 120 && event->switched.next_prio == 110);
    assert_int_equal(event->flags, EVENT_NAMED | EVENT_OTHER_NAMED | EVENT_PREEMPTED);
    assert_string_equal(event->switched.prev_comm.text, "prev");
    assert_string_equal(event->switched.next_comm.text, "next");
    event = nth(EVENT_WAKING, 0);
    assert_true(event->time_ns == 20 && event->tid == 9 && event->wake.current_tid == 8);
    assert_true(event->wake.prio == -1 && event->wake.target_cpu == 2);
    assert_true(event->wake.context == CONTEXT_HARDIRQ && event->flags == EVENT_NAMED);
    assert_string_equal(event->wake.comm.text, "a name of over ");
    event = nth(EVENT_WAKEUP, 0);
    assert_true(event->flags == EVENT_WAKE_FAILED && event->wake.context == CONTEXT_UNKNOWN);
    assert_true(event->wake.prio == PRIO_UNKNOWN && event->wake.target_cpu == CPU_UNKNOWN);
    assert_int_equal(nth(EVENT_WAKEUP_NEW, 0)->tid, 11);
}

TEST(events_of_a_threads_life)
{
    LOAD(BUNDLE(0, EVENT(1, 5, 235, number(1, 6), text(2, "kid"), number(3, 0x3d0f00)),
                EVENT(2, 5, 235, number(1, 7), number(3, 0x1200011)),
                EVENT(3, 5, 239, number(2, 5), text(3, "kid"), number(4, 7)),
                EVENT(4, 5, 237, number(2, 5), number(3, 6)),
                EVENT(5, 5, 236, number(1, 7), text(2, "old"), text(3, "new")),
                EVENT(6, 5, 491, number(2, 7), number(4, 1), number(5, 2)),
                EVENT(7, 5, 353, number(2, 9), number(3, 120), number(4, 7)),
                EVENT(8, 7, 238, number(2, 7))));
    const struct event *event = nth(EVENT_FORK, 0);
    assert_true(event->tid == 6 && event->fork.parent_tid == 5 && event->fork.is_thread);
    assert_true(nth(EVENT_FORK, 1)->fork.pid == 7 && !nth(EVENT_FORK, 1)->fork.is_thread);
    assert_true(nth(EVENT_FORK, 2)->tid == 7 && nth(EVENT_FORK, 2)->fork.pid == ID_UNKNOWN);
    assert_true(nth(EVENT_EXEC, 0)->tid == 5 && nth(EVENT_EXEC, 0)->exec.old_tid == 6);
    assert_string_equal(nth(EVENT_NAME, 0)->name.comm.text, "new");
    event = nth(EVENT_MIGRATE, 0);
    assert_true(event->tid == 7 && event->migrate.from_cpu == 1 && event->migrate.to_cpu == 2);
    event = nth(EVENT_BOOST, 0);
    assert_true(event->tid == 7 && event->boost.donor_tid == 5 && event->boost.new_prio == 9);
    assert_int_equal(nth(EVENT_EXIT, 0)->tid, 7);
}

TEST(interrupts_come_only_when_wanted)
{
    struct pb file = BUNDLE(0, EVENT(1, 0, 36, number(1, 24), text(2, "eth0")),
                            EVENT(2, 0, 37, number(1, 24)), EVENT(3, 0, 24, number(1, 3)),
                            EVENT(4, 0, 25, number(1, 3)), EVENT(5, 0, 559, number(1, 236)));
    LOAD(file);
    assert_int_equal(count_events(trace, EVENT_IRQ_ENTER), 0);
    load_good(file, WANT_IRQS);
    assert_true(trace->source->facts.observes_irqs);
    assert_string_equal(nth(EVENT_IRQ_ENTER, 0)->irq.name.text, "eth0");
    assert_int_equal(nth(EVENT_IRQ_EXIT, 0)->irq.number, 24);
    assert_int_equal(nth(EVENT_IRQ_ENTER, 1)->irq.number, 3);
    assert_int_equal(nth(EVENT_IRQ_EXIT, 1)->irq.context, CONTEXT_SOFTIRQ);
    assert_int_equal(nth(EVENT_IRQ_ENTER, 2)->irq.number, ID_UNKNOWN);
}

TEST(compact_events_mix_with_the_others)
{
    LOAD(BUNDLE(1, EVENT(25, 7, 17, number(2, 8)),
                MESSAGE(4, text(5, "one"), text(5, "two"), COLUMN(1, 10, 15), COLUMN(2, 0, 1),
                        COLUMN(3, 7, 8), COLUMN(4, 120, -1), COLUMN(6, 0, 1), COLUMN(7, 25),
                        COLUMN(8, 8), COLUMN(9, 1), COLUMN(10, 99), COLUMN(11, 1),
                        COLUMN(12, 0x10))));
    const struct event *first = nth(EVENT_SWITCH, 0), *second = nth(EVENT_SWITCH, 1);
    const struct event *waking = nth(EVENT_WAKING, 0);
    assert_true(first->time_ns == 10 && first->tid == ID_UNKNOWN && first->switched.next_tid == 7);
    assert_true(second->switched.prev_state == 'S' && second->switched.next_prio == -1);
    assert_string_equal(second->switched.next_comm.text, "two");
    assert_true(waking->wake.current_tid == ID_UNKNOWN && waking->wake.prio == 99);
    assert_true(waking->wake.context == CONTEXT_SOFTIRQ && waking->wake.target_cpu == 1);
    assert_true(waking < second && nth(EVENT_WAKEUP, 0) < second);
}

static struct pb compact_switches(const int64_t *steps_ns, size_t count)
{
    return MESSAGE(4, column(1, steps_ns, count), column(2, steps_ns, count),
                   nest(3, (struct pb){memset(with_room(count).bytes, 1, count), count}));
}

TEST(steps_of_every_length_add_up)
{
    int64_t steps_ns[500], end_ns = 0;
    for (size_t i = 0; i < COUNT_OF(steps_ns); i++)
        end_ns += steps_ns[i] =
            (int64_t)(i * 0x9e3779b97f4a7c15U >> (i % 97 ? 36 + i * 7 % 27 : 20));
    LOAD(BUNDLE(0, compact_switches(steps_ns, COUNT_OF(steps_ns))));
    assert_int_equal(nth(EVENT_SWITCH, 499)->time_ns, end_ns);
    assert_int_equal(nth(EVENT_CLOCK, 1)->time_ns, end_ns);
}

TEST(equal_times_go_by_the_order_of_the_file_however_long_the_trace)
{
    const int64_t week_ns = INT64_C(7) * 24 * 3600 * 1000000000;
    LOAD(BUNDLE(1, switched(20, 1, 0, 2), switched(week_ns, 2, 0, 3)),
         BUNDLE(0, switched(10, 4, 0, 5), switched(20, 5, 0, 6), switched(week_ns - 1, 6, 0, 7),
                switched(week_ns, 7, 0, 8)));
    const int tids[] = {4, 1, 5, 6, 2, 7};
    for (size_t i = 0; i < COUNT_OF(tids); i++)
        assert_int_equal(nth(EVENT_SWITCH, i)->tid, tids[i]);
}

static struct pb ftrace_config(struct pb settings)
{
    return PACKET(
        MESSAGE(33, MESSAGE(2, MESSAGE(1, text(1, "linux.ftrace"), nest(100, settings)))));
}

TEST(the_config_says_what_was_recorded)
{
    struct pb two_cpus = PACKET(MESSAGE(45, number(8, 2)));
    LOAD(ftrace_config(JOIN(text(1, "sched/sched_switch"), text(37, "3"))), two_cpus,
         BUNDLE(0, tick(1)));
    const struct trace_facts *facts = &trace->source->facts;
    assert_false(facts->observes_migrations || facts->some_cpus_missing ||
                 facts->some_tasks_missing);

    LOAD(ftrace_config(
             JOIN(text(1, "sched/sched_migrate_task"), number(35, 7), text(37, "A,00000102"))),
         two_cpus, BUNDLE(1, tick(1)));
    facts = &trace->source->facts;
    assert_true(facts->observes_migrations && facts->some_cpus_missing &&
                facts->some_tasks_missing);
    assert_int_equal(facts->recorded_cpus.words[0], 0xa00000102);
}

TEST(migrations_that_were_asked_for_may_be_missing)
{
    const char *name = "sched/sched_migrate_task";
    const struct {
        struct pb packet;
        bool observed;
    } cases[] = {
        {PACKET(MESSAGE(34, number(1, 1), text(6, name))), false},
        {PACKET(MESSAGE(34, number(1, 1), text(7, name))), false},
        {PACKET(MESSAGE(34, number(1, 1), text(7, "sched/sched_pi_setprio"))), true},
        {BUNDLE(1, EVENT(2, 7, 327, text(1, "sched_migrate_task"))), false},
        {BUNDLE(1, EVENT(2, 7, 327, text(1, "sched_stat_wait"))), true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LOAD(cases[i].packet, ftrace_config(text(1, name)), BUNDLE(0, tick(1)));
        assert_int_equal(trace->source->facts.observes_migrations, cases[i].observed);
    }
}

TEST(states_follow_the_kernel_version)
{
    static const struct {
        const char *release;
        int raw;
        const char *state;
    } cases[] = {
        {"6.1.0", 0, "R"},        {"6.1.0", 2, "D"},       {"6.1.0", 0x20, "Z"},
        {"6.1.0", 0x40, "P"},     {"6.1.0", 0x80, "I"},    {"4.14.180", 0x100, "R+"},
        {"4.14.0", 0x1000, "R+"}, {"4.9.1", 0x1000, "R+"}, {"4.9.1", 0x402, "I"},
        {"4.4.1", 0x800, "R+"},   {"4.4.1", 0x40, "x"},    {"4.4.1", 0x82, "D"},
        {"3.10.0", 0x401, "R+"},  {"3.4.0", 0x200, "R+"},  {"", 0x800, "R+"},
        {"", 0x100, "R+"},        {"", 0x80, "I"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LOAD(BUNDLE(0, switched(1, 5, cases[i].raw, 6)), kernel(cases[i].release));
        assert_int_equal(nth(EVENT_SWITCH, 0)->switched.prev_state, cases[i].state[0]);
        assert_int_equal(!(nth(EVENT_SWITCH, 0)->flags & EVENT_PREEMPTED), !cases[i].state[1]);
    }
    LOAD(kernel("4.14.50"),
         BUNDLE(0, switched(1, 0, 1, 5), switched(2, 5, 1, 6), switched(3, 6, 2, 0)));
    assert_int_equal(nth(EVENT_SWITCH, 1)->switched.prev_state, 'R');
    assert_int_equal(nth(EVENT_SWITCH, 2)->switched.prev_state, 'S');
    assert_noted("one bit too high");
}

TEST(any_order_is_sorted_without_false_gaps)
{
    LOAD(BUNDLE(0, number(10, 30), tick(60), tick(40)),
         BUNDLE(1, number(10, 0), tick(20), tick(50)), DROPPED(2),
         BUNDLE(0, number(10, 0), tick(10), tick(30)), BUNDLE(1, number(10, 50), tick(70)));
    assert_int_equal(count_events(trace, EVENT_SWITCH), 7);
    assert_int_equal(count_events(trace, EVENT_LOST), 0);
}

TEST(more_bundles_than_are_sorted_in_memory)
{
    enum {
        COUNT = 40000
    };
    struct pb file = with_room(COUNT * 40);
    for (int i = 0; i < COUNT; i++)
        put(&file, BUNDLE(i % 7, EVENT(i * 7919 % COUNT, 1, 238, number(2, 1))));
    LOAD(file);
    assert_int_equal(count_events(trace, EVENT_EXIT), COUNT);
}

TEST(more_overlapping_bytes_than_are_held_in_memory)
{
    /* A field that nobody knows makes each large. */
    struct pb padding =
        nest(99, (struct pb){memset(with_room(1 << 20).bytes, 0, 1 << 20), 1 << 20});
    int64_t ones[100];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    struct pb columns =
        JOIN(column(1, ones, 100), column(2, ones, 100), column(3, ones, 100), padding);
    struct pb file = with_room(11 << 20);
    for (int cpu = 0; cpu < 10; cpu++)
        put(&file, BUNDLE(cpu, nest(4, columns)));
    LOAD(file);
    assert_int_equal(count_events(trace, EVENT_SWITCH), 1000);
    assert_true(nth(EVENT_SWITCH, 999)->cpu == 9 && nth(EVENT_SWITCH, 999)->time_ns == 100);
}

static struct pb packed(struct pb packets, bool with_zstd)
{
    struct pb to = with_room(packets.size + 100);
    uLongf size = packets.size + 100;
    if (with_zstd)
        size = ZSTD_compress(to.bytes, size, packets.bytes, packets.size, 1);
    else
        assert_int_equal(compress(to.bytes, &size, packets.bytes, packets.size), Z_OK);
    to.size = size;
    return PACKET(nest(with_zstd ? 133 : 50, to));
}

TEST(compressed_packets_mix_with_plain_ones)
{
    LOAD(packed(JOIN(BUNDLE(0, tick(1)), BUNDLE(1, tick(4))), true), BUNDLE(2, tick(3)),
         packed(BUNDLE(3, tick(2)), false));
    assert_int_equal(count_events(trace, EVENT_SWITCH), 4);
    assert_int_equal(nth(EVENT_SWITCH, 1)->cpu, 3);
    load(packed(packed(packed(BUNDLE(0, tick(1)), true), true), true), 0);
    assert_non_null(strstr(trace->error.message, "limit of 2"));
}

static struct pb overruns(int phase, int on_cpu_0, int on_cpu_1)
{
    return PACKET(MESSAGE(34, number(1, phase), MESSAGE(2, number(1, 0), number(3, on_cpu_0)),
                          MESSAGE(2, number(1, 1), number(3, on_cpu_1))));
}

TEST(an_overrun_begins_where_the_last_bundle_ends)
{
    LOAD(BUNDLE(0, tick(10), tick(20)), BUNDLE(1, tick(15), tick(30)), BUNDLE(0, number(3, 1)),
         BUNDLE(0, tick(50)), overruns(1, 5, 0), overruns(2, 105, 7));
    ASSERT_GAPS(0, 20, 50);
    assert_ptr_equal(nth(EVENT_LOST, 0), nth(EVENT_SWITCH, 2) + 1);
    assert_int_equal(nth(EVENT_LOST, 0)->lost.count, 100);
    assert_int_equal(trace->source->facts.unplaced_lost_events, 7);
}

TEST(dropped_packets_matter_only_among_bundles)
{
    LOAD(DROPPED(2), BUNDLE(0, tick(10)), DROPPED(3), BUNDLE(0, tick(20)));
    assert_int_equal(count_events(trace, EVENT_LOST), 0);
    LOAD(BUNDLE(0, tick(10)), BUNDLE(1, tick(12)), DROPPED(2), BUNDLE(0, tick(40), tick(45)));
    ASSERT_GAPS(0, 10, 40, 1, 12, 45);
}

TEST(the_previous_bundles_end_shows_which_cpu_lost_one)
{
    LOAD(BUNDLE(0, number(10, 0), tick(10)), BUNDLE(1, number(10, 0), tick(12)), DROPPED(2),
         BUNDLE(0, number(10, 30), tick(40)), BUNDLE(1, number(10, 12), tick(45)));
    ASSERT_GAPS(0, 10, 30);
    LOAD(BUNDLE(0, tick(10)), BUNDLE(0, tick(20), MESSAGE(8, number(1, 25)), tick(30)));
    ASSERT_GAPS(0, 10, 30);
}

TEST(cpus_of_a_wrapped_ring_start_at_different_times)
{
    LOAD(BUNDLE(0, number(10, 5), tick(10)), BUNDLE(1, number(10, 30), tick(40)),
         BUNDLE(2, number(10, 0), tick(50)));
    ASSERT_GAPS(1, 10, 30);
    assert_noted("overwritten");
    struct pb old = JOIN(BUNDLE(0, tick(10)), BUNDLE(1, tick(40)));
    LOAD(old);
    assert_int_equal(count_events(trace, EVENT_LOST), 0);
    LOAD(old, PACKET(MESSAGE(35, MESSAGE(1, number(3, 9)))));
    ASSERT_GAPS(1, 10, 40);
}

TEST(a_cut_or_full_trace_ends_with_gaps_on_the_cpus_that_are_behind)
{
    struct pb whole = JOIN(BUNDLE(0, tick(10)), BUNDLE(1, tick(12)), BUNDLE(0, tick(50)));
    struct pb file = JOIN(whole, BUNDLE(1, tick(45)));
    file.size -= 3;
    LOAD(file);
    assert_true(trace->source->facts.truncated);
    assert_noted(*ARRAY_PUSH(allocations) =
                     xformat("cut short in the packet at byte %zu;", whole.size));
    ASSERT_GAPS(1, 12, 50);
    LOAD(whole, PACKET(MESSAGE(35, MESSAGE(1, number(18, 1)))));
    ASSERT_GAPS(1, 12, 50);
    assert_noted("filled up");
}

TEST(nonsense_is_reported)
{
    LOAD(BUNDLE(0, tick(1), switched(2, 1, 0, -5)));
    assert_true(trace->source->facts.truncated);
    ASSERT_GAPS(0, 2, 2);
    LOAD(BUNDLE(0, tick(1)), BUNDLE(0, MESSAGE(4, COLUMN(1, 5, 5), COLUMN(2, 0), COLUMN(3, 1, 1))));
    assert_noted("damaged");
    load(BUNDLE(8192, tick(1)), 0);
    assert_non_null(strstr(trace->error.message, "limit of 8192 CPUs"));
}

static struct pb tree(int64_t time_ns, int tid, int pid)
{
    return PACKET(number(8, time_ns), MESSAGE(2, MESSAGE(2, number(1, tid), number(3, pid))));
}

TEST(a_late_tree_describes_a_thread_from_its_birth)
{
    struct pb events = BUNDLE(0, switched(10, 0, 0, 7), switched(20, 7, 0x10, 1),
                              EVENT(30, 1, 239, number(2, 1), number(4, 7)), switched(40, 1, 1, 7));
    LOAD(events, tree(15, 7, 100), tree(90, 7, 200));
    assert_true(nth(EVENT_PROCESS, 0)->process.pid == 100 &&
                nth(EVENT_PROCESS, 0) < nth(EVENT_SWITCH, 0));
    assert_ptr_equal(nth(EVENT_PROCESS, 1), nth(EVENT_FORK, 0) + 1);
    LOAD(events, tree(90, 7, 200));
    assert_ptr_equal(nth(EVENT_PROCESS, 0), nth(EVENT_FORK, 0) + 1);
}

TEST(without_forks_a_death_still_parts_two_lives)
{
    LOAD(BUNDLE(0, MESSAGE(4, COLUMN(1, 10, 10, 10), COLUMN(2, 0, 0x10, 0), COLUMN(3, 7, 0, 7))),
         tree(90, 7, 200), tree(90, 8, 300));
    assert_true(nth(EVENT_PROCESS, 0)->tid == 8 && nth(EVENT_PROCESS, 0) < nth(EVENT_SWITCH, 0));
    assert_ptr_equal(nth(EVENT_PROCESS, 1), nth(EVENT_SWITCH, 1) + 1);
}

TEST(a_gap_may_hide_a_birth)
{
    LOAD(BUNDLE(0, switched(10, 0, 0, 7)), BUNDLE(0, number(3, 1), tick(50), tick(60)),
         tree(90, 7, 200));
    assert_true(nth(EVENT_PROCESS, 0) > nth(EVENT_LOST, 0));
}

TEST(names_from_a_tree_wait_for_the_rename)
{
    struct pb file =
        JOIN(BUNDLE(0, tick(10), EVENT(20, 7, 237, number(2, 7), number(3, 7)), tick(30)),
             PACKET(number(8, 90),
                    MESSAGE(2, MESSAGE(1, number(1, 7), text(3, "/bin/server"), text(3, "-v")),
                            MESSAGE(2, number(1, 8), text(2, "worker"), number(3, 7)))));
    LOAD(file);
    assert_string_equal(nth(EVENT_NAME, 0)->name.comm.text, "worker");
    assert_null(nth(EVENT_PROCESS, 0)->process.name);
    assert_ptr_equal(nth(EVENT_PROCESS, 2), nth(EVENT_EXEC, 0) + 1);
    /* It all came in one batch, and the empty read after that leaves the names alone. */
    assert_string_equal(nth(EVENT_PROCESS, 2)->process.name, "server");
}

TEST(the_wall_clock_follows_ftraces_clock)
{
    struct pb snapshot = PACKET(MESSAGE(6, MESSAGE(1, number(1, 6), number(2, 1000)),
                                        MESSAGE(1, number(1, 1), number(2, 50000)),
                                        MESSAGE(1, number(1, 5), number(2, 900))));
    LOAD(snapshot, BUNDLE(0, tick(1)));
    assert_true(trace->source->facts.has_wall_clock);
    assert_int_equal(trace->source->facts.wall_offset_ns, 49000);
    LOAD(snapshot, BUNDLE(0, tick(1), number(5, 4)));
    assert_string_equal(trace->source->facts.clock, "mono_raw");
    assert_int_equal(trace->source->facts.wall_offset_ns, 49100);
    LOAD(snapshot, BUNDLE(0, tick(1), number(5, 2), number(6, 1700), number(7, 2000)));
    assert_string_equal(trace->source->facts.clock, "global");
    assert_int_equal(trace->source->facts.wall_offset_ns, 49300);
}

TEST(other_machines_are_left_out)
{
    LOAD(BUNDLE(0, tick(1)), PACKET(MESSAGE(1, number(1, 0), tick(2)), number(98, 77)));
    assert_int_equal(count_events(trace, EVENT_SWITCH), 1);
    assert_noted("several machines");
}

TEST(text_that_starts_with_a_newline_is_no_trace)
{
    static const char lines[] =
        "# tracer: nop\n#\n  <idle>-0 [000] d..2 1.0: sched_switch: prev_comm=a\x01\n";
    uint8_t head[FORMAT_HEAD_SIZE] = {'\n'};
    for (size_t i = 3; i < sizeof head; i++)
        head[i] = (uint8_t)lines[(i - 3) % (sizeof lines - 1)];
    for (head[1] = '\t'; head[1] <= '~'; head[1] = head[1] == '\n' ? ' ' : head[1] + 1)
        for (head[2] = ' '; head[2] <= '~'; head[2]++)
            assert_false(perfetto_format.recognises(head, sizeof head) ||
                         perfetto_format.recognises(head, 60));
    struct pb letters = {memset(with_room(9000).bytes, 'a', 9000), 9000};
    LOAD(PACKET(nest(78, letters)), BUNDLE(0, tick(1)));
}

static void load_fixture(const char *path)
{
    struct error error;
    trace = read_trace(input_open(path, &error), 0);
    assert_false(trace->failed);
    assert_false(trace->source->facts.truncated);
    assert_int_equal(count_events(trace, EVENT_LOST), 0);
}

/* trace_processor finds 705 slices here, having dropped the first switch of both CPUs. */
TEST(a_real_compact_and_deflated_trace)
{
    load_fixture(FIXTURES "/perfetto/chain-deflate.pftrace");
    assert_int_equal(count_events(trace, EVENT_SWITCH), 705 + 2);
    assert_string_equal(trace->source->facts.kernel_release, "5.10.0-32-amd64");
    assert_int_equal(trace->source->facts.cpu_count, 2);
}

TEST(a_real_plain_trace)
{
    load_fixture(FIXTURES "/perfetto/names-plain.pftrace.xz");
    assert_int_equal(count_events(trace, EVENT_SWITCH), 512);
}

TEST(every_cut_and_flipped_byte_is_survived)
{
    struct pb file =
        JOIN(kernel("4.19.1"), tree(5, 7, 7), overruns(2, 1, 1),
             BUNDLE(0, number(10, 1), tick(10), EVENT(11, 1, 235, number(1, 6), text(2, "kid")),
                    MESSAGE(4, text(5, "one"), COLUMN(1, 10, 300), COLUMN(2, 0, 1), COLUMN(3, 7, 8),
                            COLUMN(6, 0, 0))),
             packed(BUNDLE(1, tick(12)), false));
    for (size_t at = 0; at < file.size; at++) {
        load((struct pb){file.bytes, at}, 0);
        assert_true(count_events(trace, EVENT_SWITCH) < 4);
        for (int bit = 1; bit < 256; bit <<= 7) {
            file.bytes[at] ^= (uint8_t)bit;
            load(file, WANT_IRQS);
            for (size_t i = 0; i < trace->events.count; i++)
                assert_in_range(trace->events.items[i].time_ns, 0, TIME_MAX);
            file.bytes[at] ^= (uint8_t)bit;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(switches_and_wakeups_keep_their_fields, clean_up),
        cmocka_unit_test_teardown(events_of_a_threads_life, clean_up),
        cmocka_unit_test_teardown(interrupts_come_only_when_wanted, clean_up),
        cmocka_unit_test_teardown(compact_events_mix_with_the_others, clean_up),
        cmocka_unit_test_teardown(steps_of_every_length_add_up, clean_up),
        cmocka_unit_test_teardown(migrations_that_were_asked_for_may_be_missing, clean_up),
        cmocka_unit_test_teardown(states_follow_the_kernel_version, clean_up),
        cmocka_unit_test_teardown(equal_times_go_by_the_order_of_the_file_however_long_the_trace,
                                  clean_up),
        cmocka_unit_test_teardown(the_config_says_what_was_recorded, clean_up),
        cmocka_unit_test_teardown(any_order_is_sorted_without_false_gaps, clean_up),
        cmocka_unit_test_teardown(more_bundles_than_are_sorted_in_memory, clean_up),
        cmocka_unit_test_teardown(more_overlapping_bytes_than_are_held_in_memory, clean_up),
        cmocka_unit_test_teardown(compressed_packets_mix_with_plain_ones, clean_up),
        cmocka_unit_test_teardown(an_overrun_begins_where_the_last_bundle_ends, clean_up),
        cmocka_unit_test_teardown(dropped_packets_matter_only_among_bundles, clean_up),
        cmocka_unit_test_teardown(the_previous_bundles_end_shows_which_cpu_lost_one, clean_up),
        cmocka_unit_test_teardown(cpus_of_a_wrapped_ring_start_at_different_times, clean_up),
        cmocka_unit_test_teardown(a_cut_or_full_trace_ends_with_gaps_on_the_cpus_that_are_behind,
                                  clean_up),
        cmocka_unit_test_teardown(nonsense_is_reported, clean_up),
        cmocka_unit_test_teardown(a_late_tree_describes_a_thread_from_its_birth, clean_up),
        cmocka_unit_test_teardown(without_forks_a_death_still_parts_two_lives, clean_up),
        cmocka_unit_test_teardown(a_gap_may_hide_a_birth, clean_up),
        cmocka_unit_test_teardown(names_from_a_tree_wait_for_the_rename, clean_up),
        cmocka_unit_test_teardown(the_wall_clock_follows_ftraces_clock, clean_up),
        cmocka_unit_test_teardown(other_machines_are_left_out, clean_up),
        cmocka_unit_test_teardown(text_that_starts_with_a_newline_is_no_trace, clean_up),
        cmocka_unit_test_teardown(a_real_compact_and_deflated_trace, clean_up),
        cmocka_unit_test_teardown(a_real_plain_trace, clean_up),
        cmocka_unit_test_teardown(every_cut_and_flipped_byte_is_survived, clean_up),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(allocations.items);
    return failures;
}
