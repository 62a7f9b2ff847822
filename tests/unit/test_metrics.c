/* The counters of `serve`: against the simulated scheduler, and through the lives of cgroups. */

#include "support/unit.h"

#include <math.h>
#include <pthread.h>

#include "render/metrics.h"
#include "serve/handover.h"
#include "support/simulator.h"

#define SEEDS 20
#define CGROUPS 5
#define MOST_LIVES 4096
#define EXPIRE_S 10

struct rig {
    struct selection selection;
    struct trace_facts facts;
    struct engine *engine;
    struct metrics_view *view;
    struct metrics metrics;
    int64_t now_ns;
};

static void open_rig(struct rig *rig, const struct trace_facts *facts, size_t most_cgroups,
                     bool thins)
{
    *rig = (struct rig){.selection = SELECT_ALL, .now_ns = NS_PER_S};
    facts_init(&rig->facts, "test");
    rig->engine =
        engine_new(facts ? facts : &rig->facts,
                   &(struct engine_options){.selection = &rig->selection, .causes = true});
    rig->view =
        metrics_view_new(rig->engine, &(struct metrics_options){most_cgroups, EXPIRE_S * NS_PER_S,
                                                                thins, metric_label});
}

static void close_rig(struct rig *rig)
{
    engine_free(rig->engine);
    metrics_view_free(rig->view);
    metrics_free(&rig->metrics);
    facts_free(&rig->facts);
}

/* NULL if it is not shown. */
static const struct wait_counters *shown(struct rig *rig, const char *label)
{
    metrics_view_copy(rig->view, &rig->metrics);
    for (size_t i = 0; i < rig->metrics.cgroups.count; i++)
        if (!strcmp(rig->metrics.texts.items + rig->metrics.cgroups.items[i].label_at, label))
            return &rig->metrics.cgroups.items[i].counters;
    return NULL;
}

static uint64_t count_of(const struct wait_counters *counters)
{
    assert_non_null(counters);
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(counters->buckets); i++)
        count += counters->buckets[i];
    return count;
}

static void expect(const struct sim_truth *truth, struct wait_counters *by_id)
{
    static const enum cause causes[] = {CAUSE_THROTTLED, CAUSE_IRQ, CAUSE_SOFTIRQ, CAUSE_TASK,
                                        CAUSE_IDLE};
    static uint64_t cgroup_of_life[MOST_LIVES];
    for (size_t i = 0; i < truth->waits.count; i++) {
        const struct sim_wait *wait = &truth->waits.items[i];
        struct wait_counters *own = &by_id[wait->cgroup_id];
        cgroup_of_life[wait->life] = wait->cgroup_id;
        if (wait->end_ns == TIME_UNKNOWN) {
            own->longest_open_ns = MAX(own->longest_open_ns, truth->end_ns - wait->start_ns);
            continue;
        }
        size_t edges_passed = 0;
        for (size_t edge = 0; edge < METRIC_EDGE_COUNT; edge++)
            edges_passed += wait->end_ns - wait->start_ns > metric_edges_ns[edge];
        own->buckets[edges_passed]++;
        own->total_ns += wait->end_ns - wait->start_ns;
        for (size_t at = 0; at < wait->shares.count; at++) {
            const struct sim_share *share = &wait->shares.items[at];
            own->cause_ns[causes[share->cause]] += share->ns;
            if (share->cause == SIM_TASK && cgroup_of_life[share->life] != wait->cgroup_id) {
                own->suffered_ns += share->ns;
                by_id[cgroup_of_life[share->life]].inflicted_ns += share->ns;
            }
        }
    }
}

typedef void comparison(const struct wait_counters *found, const struct wait_counters *expected);

static void simulate(uint64_t seed, uint64_t switches, bool thins, comparison *compare)
{
    struct sim_options options = sim_plain_options(seed);
    options.switches = switches;
    options.cgroups = CGROUPS;
    options.quota_ns = 2 * NS_PER_MS;
    options.period_ns = 10 * NS_PER_MS;
    options.keep = SIM_KEEP_CAUSES;
    struct source *source = sim_open(&options);
    struct rig rig;
    open_rig(&rig, &source->facts, CGROUPS + 1, thins);
    struct event batch[EVENT_BATCH];
    for (ssize_t count; (count = source->read(source, batch, &(struct error){0})) > 0;)
        engine_feed(rig.engine, batch, (size_t)count);

    struct wait_counters expected[CGROUPS + 2] = {0};
    expect(sim_truth(source), expected);
    for (uint64_t id = 1; id < COUNT_OF(expected); id++) {
        const struct wait_counters *found =
            shown(&rig, engine_cgroup(rig.engine, id)->settings.path);
        struct wait_counters counters = found ? *found : (struct wait_counters){0};
        /* Until a CPU's first switch, the stream does not show that it is idle. */
        counters.cause_ns[CAUSE_IDLE] += counters.cause_ns[CAUSE_UNKNOWN];
        counters.cause_ns[CAUSE_UNKNOWN] = 0;
        compare(&counters, &expected[id]);
    }
    assert_true(rig.metrics.machine.cause_ns[CAUSE_TASK] > 0);
    close_rig(&rig);
    source->close(source);
}

static void assert_same(const struct wait_counters *found, const struct wait_counters *expected)
{
    assert_memory_equal(found, expected, sizeof *found);
}

TEST(every_counter_matches_the_simulated_scheduler)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        simulate(seed, 4000, false, assert_same);
}

/* Four standard deviations of counting whole milliseconds at random. */
static void assert_near(int64_t found_ns, int64_t expected_ns)
{
    assert_true(llabs(found_ns - expected_ns) <= 4 * sqrt((double)expected_ns * NS_PER_MS));
}

static void assert_alike(const struct wait_counters *found, const struct wait_counters *expected)
{
    assert_memory_equal(found->buckets, expected->buckets, sizeof found->buckets);
    int64_t unexplained_ns = expected->total_ns;
    for (size_t i = 0; i < CAUSE_COUNT; i++) {
        assert_near(found->cause_ns[i], expected->cause_ns[i]);
        unexplained_ns -= found->cause_ns[i];
    }
    assert_in_range(unexplained_ns, 0, NS_PER_MS - 1);
    assert_int_equal(found->total_ns, expected->total_ns);
    assert_near(found->suffered_ns, expected->suffered_ns);
    assert_near(found->inflicted_ns, expected->inflicted_ns);
}

TEST(thinning_keeps_the_histogram_exact_and_the_causes_close)
{
    simulate(1, 200000, true, assert_alike);
}

static void feed(struct rig *rig, struct event event)
{
    event.time_ns = rig->now_ns;
    engine_feed(rig->engine, &event, 1);
}

/* With one thread, whose tid is the cgroup's id. */
static void make_cgroup(struct rig *rig, int32_t id, const char *path)
{
    feed(rig, (struct event){.type = EVENT_CGROUP, .cgroup = {.id = (uint64_t)id, .path = path}});
    feed(rig, (struct event){.type = EVENT_SETTINGS, .tid = id, .settings = {(uint64_t)id}});
}

static void remove_cgroup(struct rig *rig, int32_t id)
{
    feed(rig, (struct event){.type = EVENT_CGROUP_GONE, .cgroup = {.id = (uint64_t)id}});
}

static void wake(struct rig *rig, int32_t tid)
{
    feed(rig,
         (struct event){.type = EVENT_WAKING, .tid = tid, .wake = {.current_tid = ID_UNKNOWN}});
}

static void wait_for(struct rig *rig, int32_t tid, int64_t delay_ns)
{
    wake(rig, tid);
    rig->now_ns += delay_ns;
    feed(rig, (struct event){.type = EVENT_SWITCH, .switched = {tid, .prev_state = 'R'}});
    rig->now_ns++;
    feed(rig, (struct event){.type = EVENT_SWITCH, .tid = tid, .switched = {.prev_state = 'S'}});
    rig->now_ns++;
}

static void pass(struct rig *rig, int64_t seconds)
{
    rig->now_ns += seconds * NS_PER_S;
    feed(rig, (struct event){.type = EVENT_CLOCK});
}

TEST(a_wait_on_an_edge_is_within_it)
{
    struct rig rig;
    open_rig(&rig, NULL, 1, true);
    make_cgroup(&rig, 1, "/a");
    wait_for(&rig, 1, NS_PER_MS);
    wait_for(&rig, 1, NS_PER_MS + 1);
    wait_for(&rig, 1, 20 * NS_PER_S);
    shown(&rig, "/a");
    struct out *out = out_to_memory();
    render_metrics(out, &rig.metrics);
    char *text = out_take_text(out);
    static const char *const lines[] = {
        "_bucket{cgroup=\"/a\",name=\"/a\",le=\"0.0005\"} 0\n",
        "_bucket{cgroup=\"/a\",name=\"/a\",le=\"0.001\"} 1\n",
        "_bucket{cgroup=\"/a\",name=\"/a\",le=\"10\"} 2\n",
        "_bucket{cgroup=\"/a\",name=\"/a\",le=\"+Inf\"} 3\n",
        "_sum{cgroup=\"/a\",name=\"/a\"} 20.002000001\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_non_null(strstr(text, lines[i]));
    free(text);
    close_rig(&rig);
}

TEST(a_dead_cgroup_expires_and_makes_room_for_one_in_other)
{
    struct rig rig;
    open_rig(&rig, NULL, 1, true);
    make_cgroup(&rig, 1, "/first");
    make_cgroup(&rig, 2, "/second");
    wait_for(&rig, 1, 100);
    wait_for(&rig, 2, 100);
    assert_null(shown(&rig, "/second"));
    assert_int_equal(rig.metrics.cgroups_in_other, 1);
    remove_cgroup(&rig, 1);
    pass(&rig, EXPIRE_S - 1);
    assert_int_equal(count_of(shown(&rig, "/first")), 1);
    pass(&rig, 3);
    assert_null(shown(&rig, "/first"));

    wait_for(&rig, 2, 100);
    pass(&rig, 3 * EXPIRE_S);
    assert_int_equal(count_of(shown(&rig, "/second")), 1);
    assert_int_equal(count_of(shown(&rig, "other")), 1);
    assert_int_equal(count_of(&rig.metrics.machine), 3);
    assert_int_equal(rig.metrics.cgroups_in_other, 0);
    close_rig(&rig);
}

TEST(a_quiet_cgroup_yields_its_place_only_when_another_needs_it)
{
    struct rig rig;
    open_rig(&rig, NULL, 1, true);
    make_cgroup(&rig, 1, "/quiet");
    wait_for(&rig, 1, 100);
    pass(&rig, 5 * EXPIRE_S);
    assert_non_null(shown(&rig, "/quiet"));
    make_cgroup(&rig, 2, "/busy");
    wait_for(&rig, 2, 100);
    pass(&rig, 1);
    wait_for(&rig, 2, 100);
    wait_for(&rig, 1, 100);
    assert_null(shown(&rig, "/quiet"));
    assert_int_equal(count_of(shown(&rig, "/busy")), 1);
    assert_int_equal(count_of(shown(&rig, "other")), 2);
    close_rig(&rig);
}

TEST(a_path_that_comes_back_soon_carries_on)
{
    struct rig rig;
    open_rig(&rig, NULL, 1, true);
    static const struct {
        uint64_t count;
        int64_t pause_s;
    } lives[] = {{1, 0}, {2, EXPIRE_S + 2}, {3, 2 * EXPIRE_S + 2}, {1, 0}};
    for (int32_t id = 1; id <= (int32_t)COUNT_OF(lives); id++) {
        make_cgroup(&rig, id, "/a.service");
        wait_for(&rig, id, 100);
        assert_int_equal(count_of(shown(&rig, "/a.service")), lives[id - 1].count);
        assert_int_equal(count_of(&rig.metrics.machine), id);
        remove_cgroup(&rig, id);
        pass(&rig, lives[id - 1].pause_s);
    }
    close_rig(&rig);
}

TEST(a_renamed_cgroup_counts_under_its_new_path)
{
    struct rig rig;
    open_rig(&rig, NULL, 2, true);
    make_cgroup(&rig, 1, "/old");
    wait_for(&rig, 1, 100);
    make_cgroup(&rig, 1, "/new");
    pass(&rig, 1);
    wait_for(&rig, 1, 100);
    assert_int_equal(count_of(shown(&rig, "/old")), 1);
    assert_int_equal(count_of(shown(&rig, "/new")), 1);
    close_rig(&rig);
}

TEST(a_thread_that_never_runs_shows_at_once)
{
    struct rig rig;
    open_rig(&rig, NULL, 2, true);
    make_cgroup(&rig, 1, "/starved");
    make_cgroup(&rig, 2, "/fine");
    wait_for(&rig, 2, 100);
    wake(&rig, 1);
    pass(&rig, 7);
    assert_int_equal(shown(&rig, "/starved")->longest_open_ns, 7 * NS_PER_S);
    assert_int_equal(shown(&rig, "/fine")->longest_open_ns, 0);
    assert_int_equal(rig.metrics.machine.longest_open_ns, 7 * NS_PER_S);
    close_rig(&rig);
}

/* Prometheus refuses a scrape that has one series twice. */
TEST(paths_that_look_alike_once_escaped_share_a_series)
{
    struct rig rig;
    open_rig(&rig, NULL, 9, true);
    make_cgroup(&rig, 1, "/\"\xff");
    make_cgroup(&rig, 2, "/\"\\xff");
    wait_for(&rig, 1, 100);
    wait_for(&rig, 2, 100);
    assert_int_equal(count_of(shown(&rig, "/\\\"\\\\xff")), 2);
    close_rig(&rig);
}

TEST(long_labels_are_cut_between_characters_and_stay_apart)
{
    char path[1002] = "/";
    for (size_t at = 1; at < sizeof path - 1; at += 2)
        memcpy(path + at, (char[]){'\xc3', '\xa9'}, 2);
    char *first = metric_label(path);
    path[sizeof path - 2] = '\xa8';
    char *second = metric_label(path);
    assert_string_not_equal(first, second);
    assert_memory_equal(first, path, 399);
    assert_int_equal(strstr(first, "...") - first, 399);
    free(first);
    free(second);
}

#define HANDOVERS 200000

static void *give_many(void *handover)
{
    for (uint64_t number = 1; number <= HANDOVERS; number++) {
        struct metrics *metrics = handover_to_fill(handover);
        metrics->switches = metrics->gaps = number;
        handover_give(handover);
    }
    return NULL;
}

TEST(the_taker_gets_whole_copies_in_order_and_the_last)
{
    struct handover handover = HANDOVER_EMPTY;
    pthread_t giver;
    assert_false(handover_take(&handover));
    assert_int_equal(pthread_create(&giver, NULL, give_many, &handover), 0);
    for (uint64_t last = 0; last < HANDOVERS;) {
        if (!handover_take(&handover))
            continue;
        const struct metrics *metrics = handover_taken(&handover);
        assert_true(metrics->switches > last);
        assert_int_equal(last = metrics->switches, metrics->gaps);
    }
    pthread_join(giver, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_counter_matches_the_simulated_scheduler),
        cmocka_unit_test(thinning_keeps_the_histogram_exact_and_the_causes_close),
        cmocka_unit_test(a_wait_on_an_edge_is_within_it),
        cmocka_unit_test(a_dead_cgroup_expires_and_makes_room_for_one_in_other),
        cmocka_unit_test(a_quiet_cgroup_yields_its_place_only_when_another_needs_it),
        cmocka_unit_test(a_path_that_comes_back_soon_carries_on),
        cmocka_unit_test(a_renamed_cgroup_counts_under_its_new_path),
        cmocka_unit_test(a_thread_that_never_runs_shows_at_once),
        cmocka_unit_test(paths_that_look_alike_once_escaped_share_a_series),
        cmocka_unit_test(long_labels_are_cut_between_characters_and_stay_apart),
        cmocka_unit_test(the_taker_gets_whole_copies_in_order_and_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
