/* Stream mode's reader on records and notes written by hand: races that no live test can plant. */

#include "support/unit.h"

#include "probe/stream/lanes.h"

#define LANE_SIZE 8
#define NOW_NS ((INT64_C(5) << RECORD_PRIO_SHIFT) + 10)
#define GROUP 7

static struct rig {
    struct lane shared[2];
    struct record records[2 * LANE_SIZE];
    struct lane_readers lanes;
    struct decoder decoder;
    struct batch batch;
    struct event events[128];
} rig;

static int set_up(void **state)
{
    (void)state;
    rig = (struct rig){.shared = {{.size = LANE_SIZE}, {.first = LANE_SIZE, .size = LANE_SIZE}}};
    lanes_init(&rig.lanes, rig.shared, 2, 2, rig.records);
    rig.batch.next = rig.events;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    lanes_free(&rig.lanes);
    decoder_free(&rig.decoder);
    return 0;
}

static struct record *write_waking(unsigned cpu, int64_t time_ns, uint32_t tid)
{
    struct lane *lane = &rig.shared[cpu];
    uint64_t lap = lane->head & LANE_SIZE ? 0 : RECORD_LAP;
    struct record *record = &rig.records[lane->first + lane->head++ % LANE_SIZE];
    *record = (struct record){lap | (uint64_t)RECORD_WAKING << RECORD_KIND_SHIFT |
                                  ((uint64_t)time_ns & RECORD_TIME_MASK),
                              lap | tid};
    return record;
}

static size_t read_before(int64_t end_ns)
{
    rig.batch.next = rig.events;
    lanes_refresh(&rig.lanes, NOW_NS);
    assert_true(lanes_decode(&rig.lanes, end_ns, &rig.decoder, &rig.batch, rig.events + 100));
    return (size_t)(rig.batch.next - rig.events);
}

TEST(lanes_merge_in_time_order_across_laps_and_the_wrap_of_short_times)
{
    int64_t time_ns = NOW_NS - 30;
    for (int lap = 0; lap < 5; lap++, time_ns += 9) {
        for (unsigned i = 0; i < 9; i++)
            write_waking(i % 3 == 0, time_ns + i, 100 + i);
        assert_int_equal(read_before(INT64_MAX), 9);
        for (int i = 0; i < 9; i++) {
            assert_int_equal(rig.events[i].time_ns, time_ns + i);
            assert_int_equal(rig.events[i].tid, 100 + i);
            assert_int_equal(rig.events[i].cpu, i % 3 == 0);
        }
        assert_int_equal(rig.shared[0].tail, rig.shared[0].head);
    }
}

TEST(a_record_is_not_read_until_both_its_words_have_arrived)
{
    struct record *record = write_waking(0, NOW_NS, 5), whole = *record;
    *record = (struct record){whole.when, 0};
    assert_int_equal(read_before(INT64_MAX), 0);
    *record = (struct record){0, whole.what};
    assert_int_equal(read_before(INT64_MAX), 0);
    *record = whole;
    assert_int_equal(read_before(INT64_MAX), 1);
}

TEST(a_hook_under_way_holds_the_merge_back_and_a_silent_cpu_does_not)
{
    rig.shared[0].stamp = (uint64_t)(NOW_NS - 50) << 1;
    assert_int_equal(lanes_settled_ns(&rig.lanes, NOW_NS), NOW_NS);
    rig.shared[0].stamp |= 1;
    write_waking(1, NOW_NS - 20, 2);
    assert_int_equal(read_before(lanes_settled_ns(&rig.lanes, NOW_NS)), 0);
    write_waking(0, NOW_NS - 40, 1);
    rig.shared[0].stamp = (uint64_t)(NOW_NS - 40) << 1;
    assert_int_equal(read_before(lanes_settled_ns(&rig.lanes, NOW_NS)), 2);
    assert_int_equal(rig.events[0].tid, 1);
}

static void learn(uint64_t id, uint64_t parent_id, const char *name)
{
    struct cgroup_note note = {.id = id, .parent_id = parent_id, .quota_ns = -1};
    memcpy(note.name, name, strlen(name));
    live_cgroups_learn(&rig.decoder.cgroups, &note);
}

TEST(a_cgroup_waits_for_its_ancestors_and_follows_their_renaming)
{
    learn(3, 2, "leaf");
    assert_false(live_cgroups_announce(&rig.decoder.cgroups, 3, &rig.batch));
    learn(2, 1, "old");
    learn(1, 0, "");
    assert_true(live_cgroups_announce(&rig.decoder.cgroups, 3, &rig.batch));
    learn(2, 1, "new");
    assert_true(live_cgroups_announce(&rig.decoder.cgroups, 3, &rig.batch));
    assert_string_equal(rig.events[0].cgroup.path, "/");
    assert_string_equal(rig.events[2].cgroup.path, "/old/leaf");
    assert_string_equal(rig.batch.next[-1].cgroup.path, "/new/leaf");
}

TEST(paths_stop_growing_however_deep_cgroups_nest)
{
    char name[256] = "";
    memset(name, 'n', sizeof name - 1);
    for (uint64_t id = 1; id <= 200; id++) {
        learn(id, id - 1, name);
        rig.batch.next = rig.events;
        assert_true(live_cgroups_announce(&rig.decoder.cgroups, id, &rig.batch));
        assert_in_range(strlen(rig.events[0].cgroup.path), 1,
                        4096 + strlen("/.../") + strlen(name));
    }
}

/* The start and end of the last span that it reports; both 0 if it reports none. */
static void observe(int64_t time_ns, enum throttle_state state, int64_t began_ns, int64_t start_ns,
                    int64_t end_ns)
{
    struct throttle_note note = {
        .cgroup_id = GROUP, .episode = (uint64_t)began_ns, .start_ns = began_ns, .state = state};
    rig.events[0] = (struct event){0};
    rig.batch = (struct batch){.next = rig.events, .time_ns = time_ns};
    live_cgroups_throttle(&rig.decoder.cgroups, &note, &rig.batch);
    const struct event *last = rig.batch.next > rig.events ? rig.batch.next - 1 : rig.events;
    assert_int_equal(last->throttle.start_ns, start_ns);
    assert_int_equal(last->throttle.end_ns, end_ns);
}

TEST(throttling_is_pieced_together_from_switches_and_timers)
{
    learn(GROUP, 0, "");
    observe(21, THROTTLE_ON, 20, 20, TIME_UNKNOWN);
    observe(100, THROTTLE_REFILL_SHORT, 20, 0, 0);
    observe(200, THROTTLE_REFILL, 20, 20, 200);
    /* A switch just before the refill takes effect, and one just after. */
    observe(201, THROTTLE_ON, 20, 0, 0);
    observe(202, THROTTLE_OFF, 0, 0, 0);
    /* Throttled as a thread woke, with no switch; then other CPUs take all of the refill. */
    observe(300, THROTTLE_REFILL, 250, 250, 300);
    observe(400, THROTTLE_REFILL, 250, 300, 400);
    /* The quota is lifted. */
    observe(420, THROTTLE_ON, 420, 420, TIME_UNKNOWN);
    observe(450, THROTTLE_OFF, 0, 420, 450);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(lanes_merge_in_time_order_across_laps_and_the_wrap_of_short_times),
        RIGGED(a_record_is_not_read_until_both_its_words_have_arrived),
        RIGGED(a_hook_under_way_holds_the_merge_back_and_a_silent_cpu_does_not),
        RIGGED(a_cgroup_waits_for_its_ancestors_and_follows_their_renaming),
        RIGGED(paths_stop_growing_however_deep_cgroups_nest),
        RIGGED(throttling_is_pieced_together_from_switches_and_timers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
