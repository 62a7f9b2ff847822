#include "support/unit.h"

#include <stdio.h>

#include "support/read_trace.h"

#define AT "  worker-311   [001] d..3  10.000100: "
#define SWITCH_FROM(state)                                                                         \
    "sched_switch: prev_comm=worker prev_pid=311 prev_prio=120 prev_state=" state
#define TO_MIXER " next_comm=mixer next_pid=95 next_prio=98\n"
#define SWITCH SWITCH_FROM("S") " ==>" TO_MIXER
#define PLUGIN_SWITCH "worker:311 [120] S ==> mixer:95 [98]\n"
#define WAKING "sched_waking: comm=mixer pid=95 prio=98 target_cpu=003\n"
#define PERF_AT "worker 311 [001] 10.000100: sched:"

static struct read_trace *trace;

static int forget_trace(void **state __attribute__((unused)))
{
    if (trace)
        read_trace_free(trace);
    trace = NULL;
    return 0;
}

static void read_text(const char *text)
{
    forget_trace(NULL);
    trace = read_trace(input_from_memory(text, strlen(text)), WANT_IRQS | WANT_STACKS);
    if (trace->failed)
        fail_msg("%s: %s", trace->error.message, text);
}

static const struct event *nth(enum event_type type, size_t skipped)
{
    for (size_t i = 0; i < trace->events.count; i++)
        if (trace->events.items[i].type == type && !skipped--)
            return &trace->events.items[i];
    fail_msg("too few events of type %d", type);
    abort();
}

static const struct event *only(enum event_type type, const char *text)
{
    read_text(text);
    if (count_events(trace, type) != 1 || trace->source->facts.notes.count)
        fail_msg("not one clean event: %s", text);
    return nth(type, 0);
}

TEST(every_layout_gives_the_same_switch)
{
    static const struct {
        const char *text, *format;
        int32_t pid;
    } layouts[] = {
        {AT SWITCH, "ftrace-text", ID_UNKNOWN},
        {"worker-311 [001] 10.000100: " SWITCH, "ftrace-text", ID_UNKNOWN},
        {"worker-311   (  300) [001] d..3. 10.000100: " SWITCH, "ftrace-text", 300},
        {"<...>-311 (-----) [001] d..3 10.000100000: " SWITCH, "ftrace-text", ID_UNKNOWN},
        {"com.example.longname-311 (  311) [001] d..3 10.0001: " SWITCH, "ftrace-text", 311},
        {" irq/7-a b:c[D-311    [001] d..3 10.000100: " SWITCH, "ftrace-text", ID_UNKNOWN},
        {"cpus=2\n\tworker-311 [001] 10.000100: sched_switch:         " PLUGIN_SWITCH,
         "trace-cmd-report", ID_UNKNOWN},
        {"cpus=2\nbuf:     worker-311 [001] d..2.10000100000: " SWITCH, NULL, ID_UNKNOWN},
        {"cpus=2\n" AT "(+8406)  sched_switch:         " PLUGIN_SWITCH, "trace-cmd-report",
         ID_UNKNOWN},
        {"version = 6\ncpus=2\n" AT SWITCH_FROM("0x1") TO_MIXER, "trace-cmd-report", ID_UNKNOWN},
        {"  worker   311 [001] 10.000100:        sched:" SWITCH, "perf-script", ID_UNKNOWN},
        {"     :-1    -1 [001] 10.000100: sched:" SWITCH, "perf-script", ID_UNKNOWN},
        {":-1 -1/-1 [001] 10.000100: sched:" SWITCH, "perf-script", ID_UNKNOWN},
        {"worker\t300/311\t[001] 10.000100:\t1 sched:sched_switch: " PLUGIN_SWITCH, "perf-script",
         300},
        {"<!DOCTYPE html>\nf('sched_switch: ');\n" AT SWITCH
         "<script class=\"trace-data\" type=\"application/text\">\n" AT SWITCH "</script>\n",
         "systrace-html", ID_UNKNOWN},
        {"<html>\n var linuxPerfData = \"\\\n" AT SWITCH_FROM(
             "S") " ==> next_comm=mixer next_pid=95 next_prio=98\\n\";\n</script>\n",
         "systrace-html", ID_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        read_text(layouts[i].text);
        assert_int_equal(count_events(trace, EVENT_SWITCH), 1);
        const struct event *event = nth(EVENT_SWITCH, 0);
        assert_int_equal(event->time_ns, 10000100000);
        assert_int_equal(event->cpu, 1);
        assert_int_equal(event->tid, 311);
        assert_int_equal(event->switched.prev_pid, layouts[i].pid);
        assert_int_equal(event->switched.prev_prio, 120);
        assert_int_equal(event->switched.prev_state, 'S');
        assert_int_equal(event->switched.next_tid, 95);
        assert_int_equal(event->switched.next_prio, 98);
        assert_string_equal(event->switched.prev_comm.text, "worker");
        assert_string_equal(event->switched.next_comm.text, "mixer");
        /* A time without a unit earns a note. */
        assert_int_equal(trace->source->facts.notes.count, !layouts[i].format);
        if (layouts[i].format)
            assert_string_equal(trace->source->facts.format, layouts[i].format);
    }
}

TEST(every_layout_gives_the_same_wakeup)
{
    static const char *const layouts[] = {
        AT "sched_wakeup: comm=mixer pid=95 prio=-1 target_cpu=003\n",
        AT "sched_wakeup: comm=mixer pid=95 prio=-1 success=1 target_cpu=003 state=W\n",
        AT "sched_wakeup:         mixer:95 [4294967295] success=1 CPU:003\n",
        PERF_AT "sched_wakeup: mixer:95 [-1]<CANT FIND FIELD success> CPU:003\n",
        PERF_AT
        "sched_wakeup: task mixer:95 [-1] success=1 [003] ffffffff81000000 f ([kernel.kallsyms])\n",
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        const struct event *event = only(EVENT_WAKEUP, layouts[i]);
        assert_int_equal(event->tid, 95);
        assert_int_equal(event->flags, EVENT_NAMED | EVENT_OTHER_NAMED);
        assert_int_equal(event->wake.prio, -1);
        assert_int_equal(event->wake.target_cpu, 3);
        assert_int_equal(event->wake.current_tid, 311);
        assert_string_equal(event->wake.comm.text, "mixer");
        assert_string_equal(event->wake.current_comm.text, "worker");
    }
}

TEST(states_are_decoded)
{
    static const struct {
        const char *text;
        char letter;
        bool preempted;
    } states[] = {
        {"R", 'R', false},  {"R+", 'R', true},  {"D|K", 'D', false},  {"D|N", 'I', false},
        {"x", 'x', false},  {"0", 'R', false},  {"130", 'D', false},  {"1026", 'I', false},
        {"64", 'x', false}, {"256", 'R', true}, {"0x400", 'R', true}, {"4096", 'R', true},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        char text[256];
        snprintf(text, sizeof text, AT SWITCH_FROM("%s") TO_MIXER, states[i].text);
        const struct event *event = only(EVENT_SWITCH, text);
        assert_int_equal(event->switched.prev_state, states[i].letter);
        assert_int_equal(!!(event->flags & EVENT_PREEMPTED), states[i].preempted);
    }
}

TEST(flags_give_the_context)
{
    static const struct {
        const char *flags;
        enum context context;
    } cases[] = {
        {"", CONTEXT_UNKNOWN},        {"d..3", CONTEXT_TASK},    {"dNh2.", CONTEXT_HARDIRQ},
        {"d.H5", CONTEXT_HARDIRQ},    {"..s1", CONTEXT_SOFTIRQ}, {"d.Z1.", CONTEXT_NMI},
        {"dNLh3..", CONTEXT_HARDIRQ},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "a-1 [000] %s 1.0: " WAKING, cases[i].flags);
        assert_int_equal(only(EVENT_WAKING, text)->wake.context, cases[i].context);
    }
}

TEST(raw_flags_give_the_context)
{
    /* As trace-cmd 3.4 prints them with -R. Without it, these are `d..2.`, `dNh2.` and `d.s2.`. */
    static const struct {
        const char *flags;
        enum context context;
    } cases[] = {{"0x1", CONTEXT_TASK}, {"0x2d", CONTEXT_HARDIRQ}, {"0x11", CONTEXT_SOFTIRQ}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "cpus=4\na-1 [003]-%s    10.736404763: " WAKING,
                 cases[i].flags);
        const struct event *event = only(EVENT_WAKING, text);
        assert_int_equal(event->wake.context, cases[i].context);
        assert_int_equal(event->time_ns, 10736404763);
    }
}

static void check_names(const char *prev, const char *next)
{
    char texts[4][256];
    snprintf(texts[0], sizeof texts[0],
             "%16s-311 [001] d..3 10.000100: sched_switch: prev_comm=%s prev_pid=311 prev_prio=120 "
             "prev_state=S ==> next_comm=%s next_pid=95 next_prio=98\n",
             prev, prev, next);
    snprintf(texts[1], sizeof texts[1],
             "%16s-311 [001] 10.000100: sched_switch:         %s:311 [120] S ==> %s:95 [98]\n",
             prev, prev, next);
    snprintf(texts[2], sizeof texts[2],
             "%s 311 [001] 10.000100: sched:sched_switch: %s:311 [120] S ==> %s:95 [98]\n", prev,
             prev, next);
    for (size_t i = 0; i < 3; i++) {
        const struct event *event = only(EVENT_SWITCH, texts[i]);
        assert_int_equal(event->time_ns, 10000100000);
        assert_int_equal(event->tid, 311);
        assert_int_equal(event->switched.next_tid, 95);
        assert_string_equal(event->switched.prev_comm.text, prev);
        assert_string_equal(event->switched.next_comm.text, next);
    }
    snprintf(texts[3], sizeof texts[3],
             "%16s-311 [001] 10.000100: sched_process_exit: comm=%s pid=95 prio=120\n", prev, next);
    assert_int_equal(only(EVENT_EXIT, texts[3])->tid, 95);
}

TEST(no_name_forges_a_field)
{
    static const char *const names[] = {
        "",
        " a ",
        "a ==> b",
        "y prev_pid=7",
        " next_pid=7 ",
        " pid=1 prio=1\n",
        ":1 [1] R ==> ",
        "x:1 [120]\n",
        "x:1 [120] R",
        "-1 [000] 1: x: ",
        " 1 [000] 1.0: x",
        "a-12 [003] d.",
        "new\nline",
        "\n\n#\n",
        "#x",
        "\xc3\xa9\xc3",
        "prev_comm=",
        "(  1)",
        "cpus=9\n",
        "\ttab",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            check_names(names[i], names[j]);
}

TEST(a_name_does_not_reach_into_the_next_line)
{
    read_text(PERF_AT "sched_switch: worker:311 [120] S ==> a:1 [9]\n"
                      " :7 [120] xxxxxx 1 [001] 10.000200: sched:" WAKING);
    assert_int_equal(nth(EVENT_SWITCH, 0)->switched.next_tid, 1);
    assert_int_equal(count_events(trace, EVENT_WAKING), 1);
}

TEST(quoted_events_are_not_events)
{
    only(EVENT_SWITCH, AT "tracing_mark_write: " AT SWITCH AT "0: " AT SWITCH "#"
                          "        " AT SWITCH AT "sys_write(" AT SWITCH AT SWITCH);
}

TEST(lives_are_followed)
{
    read_text(
        "a-311 (300) [001] 1.0: task_newtask: pid=400 comm=a clone_flags=3d0f00 oom_score_adj=0\n"
        "a-311 (300) [001] 1.0: task_newtask: pid=401 comm=a clone_flags=1200000 "
        "oom_score_adj=0\n" AT
        "sched_process_fork: comm=a pid=311 child_comm=b child_pid=1 child_pid=401\n" AT
        "sched_process_exec: filename=/x pid=1 old_pid=2 pid=300 old_pid=400\n" AT
        "task_rename: pid=300 oldcomm=a newcomm=b c oom_score_adj=0\n" AT
        "sched_migrate_task: comm=a pid=300 prio=120 orig_cpu=1 dest_cpu=1200\n" AT
        "sched_pi_setprio: comm=a pid=300 oldprio=120 newprio=9\n" AT
        "sched_process_free: comm=a pid=300 prio=120\n");
    assert_true(nth(EVENT_FORK, 0)->fork.is_thread);
    assert_int_equal(nth(EVENT_FORK, 0)->fork.pid, 300);
    assert_int_equal(nth(EVENT_FORK, 1)->fork.pid, 401);
    assert_int_equal(nth(EVENT_FORK, 2)->tid, 401);
    assert_int_equal(nth(EVENT_FORK, 2)->fork.parent_tid, 311);
    assert_int_equal(nth(EVENT_EXEC, 0)->tid, 300);
    assert_int_equal(nth(EVENT_EXEC, 0)->exec.old_tid, 400);
    assert_string_equal(nth(EVENT_NAME, 0)->name.comm.text, "b c");
    assert_int_equal(nth(EVENT_MIGRATE, 0)->migrate.to_cpu, 1200);
    assert_int_equal(nth(EVENT_BOOST, 0)->boost.new_prio, 9);
    assert_int_equal(nth(EVENT_BOOST, 0)->boost.donor_tid, 311);
    assert_int_equal(count_events(trace, EVENT_EXIT), 0);
}

TEST(interrupts_are_named)
{
    read_text(AT "irq_handler_entry: irq=25 name=eth0 rx\n" AT
                 "irq_handler_exit: irq=25 ret=handled\n" AT
                 "softirq_entry: vec=3 [action=NET_RX]\n" AT "softirq_exit: vec=3 [action=NET_RX]\n"
                 "a 1 [001] 10.000100: irq_vectors:local_timer_entry: vector=236\n" AT
                 "local_timer_exit: vector=236\n" AT "hrtimer_expire_entry: hrtimer=1\n");
    assert_int_equal(count_events(trace, EVENT_IRQ_ENTER), 3);
    assert_int_equal(count_events(trace, EVENT_IRQ_EXIT), 3);
    assert_int_equal(nth(EVENT_IRQ_ENTER, 0)->irq.number, 25);
    assert_string_equal(nth(EVENT_IRQ_ENTER, 0)->irq.name.text, "eth0 rx");
    assert_int_equal(nth(EVENT_IRQ_ENTER, 1)->irq.context, CONTEXT_SOFTIRQ);
    assert_string_equal(nth(EVENT_IRQ_ENTER, 1)->irq.name.text, "NET_RX");
    assert_string_equal(nth(EVENT_IRQ_ENTER, 2)->irq.name.text, "local_timer");
}

TEST(perf_frames_become_a_stack)
{
    const struct event *event =
        only(EVENT_SWITCH, PERF_AT SWITCH
             "\tffffffff81000010 __schedule+0x10 ([kernel.kallsyms])\n"
             "\t    7f10 f(int, char)+0x7 (/lib/a.so (deleted))\n\t    5640 [unknown] "
             "([unknown])\n\n" PERF_AT
             "sched_stat_runtime: x\n\tffffffff81000020 other+0x1 ([kernel.kallsyms])\n");
    const struct frame *frames;
    assert_int_equal(stacks_get(trace->source->facts.stacks, event->switched.stack, &frames), 3);
    assert_string_equal(frames[0].symbol, "__schedule");
    assert_true(frames[0].in_kernel && !frames[1].in_kernel);
    assert_string_equal(frames[1].symbol, "f(int, char)");
    assert_string_equal(frames[1].object, "/lib/a.so (deleted)");
    assert_null(frames[2].symbol);
    assert_int_equal(frames[2].address, 0x5640);
}

TEST(an_ftrace_stack_belongs_to_its_own_cpu)
{
    read_text(AT SWITCH "a-1 [002] d..3 10.000101: " WAKING AT
                        "<stack trace>\n => __schedule+0x10/0x20\n => schedule\n");
    const struct frame *frames;
    assert_int_equal(
        stacks_get(trace->source->facts.stacks, nth(EVENT_SWITCH, 0)->switched.stack, &frames), 2);
    assert_string_equal(frames[0].symbol, "__schedule");
    assert_string_equal(frames[1].symbol, "schedule");
    assert_int_equal(nth(EVENT_WAKING, 0)->wake.stack, NO_STACK);
}

TEST(a_gap_is_sent_where_it_begins)
{
    static const char *const markers[] = {
        "CPU:1 [LOST 42 EVENTS]",
        "CPU:1 [42 EVENTS DROPPED]",
        "buf: CPU:1 [42 EVENTS DROPPED]",
        "a 1 [001] 12.000000: PERF_RECORD_LOST lost 42",
    };
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 AT SWITCH "a-1 [002] 11.0: " WAKING "%s\na-1 [001] 12.0: " WAKING, markers[i]);
        const struct event *gap = only(EVENT_LOST, text);
        assert_ptr_equal(gap, nth(EVENT_SWITCH, 0) + 1);
        assert_int_equal(gap->cpu, 1);
        assert_int_equal(gap->lost.until_ns, 12 * NS_PER_S);
        assert_int_equal(gap->lost.count, 42);
    }
}

TEST(an_overwritten_ring_starts_with_a_gap)
{
    const struct event *gap =
        only(EVENT_LOST, "# entries-in-buffer/entries-written: 500/9000   #P:4\n" AT SWITCH
                         "a-1 [002] 11.0: " WAKING);
    assert_ptr_equal(gap, trace->events.items);
    assert_int_equal(gap->cpu, 2);
    assert_int_equal(gap->lost.until_ns, 11 * NS_PER_S);
    assert_int_equal(trace->source->facts.unplaced_lost_events, 8500);
    assert_int_equal(trace->source->facts.cpu_count, 4);
}

TEST(unrelated_events_bound_the_trace)
{
    read_text("a-1 [000] 1.0: cpu_idle: state=1\n" AT SWITCH "a-1 [000] 20.0: cpu_idle: state=1\n"
              "dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\n");
    assert_int_equal(trace->events.items[0].time_ns, NS_PER_S);
    assert_int_equal(trace->events.items[trace->events.count - 1].time_ns, 20 * NS_PER_S);
}

TEST(tids_of_another_namespace_name_no_waker)
{
    read_text("worker 11 [001] 9.0: sched:" WAKING "worker 11 [001] 10.0: sched:" SWITCH
              "mixer 12 [001] 11.0: sched:" WAKING);
    assert_int_equal(nth(EVENT_WAKING, 0)->wake.current_tid, ID_UNKNOWN);
    assert_int_equal(nth(EVENT_WAKING, 1)->wake.current_tid, ID_UNKNOWN);
}

TEST(an_old_plugins_letters_are_put_right)
{
    read_text(AT "sched_switch: a:311 [120] Z ==> b:2 [120]\n" AT
                 "sched_switch: a:311 [120] W ==> b:2 [120]\n" AT
                 "sched_switch: a:311 [120] x ==> b:2 [120]\n");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(nth(EVENT_SWITCH, i)->switched.prev_state, "XIP"[i]);
}

TEST(an_event_in_two_buffers_counts_once)
{
    only(EVENT_SWITCH, "cpus=2\none:           worker-311 [001] 1.0: " SWITCH
                       "               worker-311 [001] 1.0: " SWITCH);
}

TEST(a_cut_anywhere_in_a_line_is_reported)
{
    char text[] = AT WAKING AT SWITCH;
    size_t first_cut = strlen(AT WAKING "  w"), last_cut = sizeof text - sizeof "98\n";
    for (size_t size = last_cut; size >= first_cut; size--) {
        text[size] = '\0';
        read_text(text);
        assert_true(trace->source->facts.truncated);
        assert_int_equal(count_events(trace, EVENT_SWITCH), 0);
        assert_int_equal(count_events(trace, EVENT_WAKING), 1);
    }
}

int main(void)
{
#define CASE(name) cmocka_unit_test_teardown(name, forget_trace)
    const struct CMUnitTest tests[] = {
        CASE(every_layout_gives_the_same_switch),
        CASE(every_layout_gives_the_same_wakeup),
        CASE(states_are_decoded),
        CASE(flags_give_the_context),
        CASE(raw_flags_give_the_context),
        CASE(no_name_forges_a_field),
        CASE(a_name_does_not_reach_into_the_next_line),
        CASE(quoted_events_are_not_events),
        CASE(lives_are_followed),
        CASE(interrupts_are_named),
        CASE(perf_frames_become_a_stack),
        CASE(an_ftrace_stack_belongs_to_its_own_cpu),
        CASE(a_gap_is_sent_where_it_begins),
        CASE(an_overwritten_ring_starts_with_a_gap),
        CASE(unrelated_events_bound_the_trace),
        CASE(tids_of_another_namespace_name_no_waker),
        CASE(an_old_plugins_letters_are_put_right),
        CASE(an_event_in_two_buffers_counts_once),
        CASE(a_cut_anywhere_in_a_line_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
