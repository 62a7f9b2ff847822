/* The simulator is the other tests' oracle, so its own books must balance. */

#include "support/unit.h"

#include "support/simulator.h"

#define SEEDS 60

static struct source *run_to_end(const struct sim_options *options, size_t *counts_by_type)
{
    struct source *source = sim_open(options);
    struct event batch[EVENT_BATCH];
    int64_t last_ns = 0;
    for (ssize_t count; (count = source->read(source, batch, NULL)) > 0;) {
        for (ssize_t i = 0; i < count; i++) {
            assert_true(batch[i].time_ns >= last_ns);
            last_ns = batch[i].time_ns;
            counts_by_type[batch[i].type]++;
        }
    }
    return source;
}

TEST(shares_sum_to_each_wait_and_every_feature_occurs)
{
    size_t events[EVENT_CGROUP_GONE + 1] = {0};
    int64_t by_cause_ns[SIM_IDLE + 1] = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sim_options options = sim_random_options(seed);
        struct source *source = run_to_end(&options, events);
        const struct sim_truth *truth = sim_truth(source);
        for (size_t i = 0; i < truth->waits.count; i++) {
            const struct sim_wait *wait = &truth->waits.items[i];
            int64_t end_ns = wait->end_ns == TIME_UNKNOWN ? truth->end_ns : wait->end_ns;
            int64_t sum_ns = 0;
            for (size_t j = 0; j < wait->shares.count; j++) {
                const struct sim_share *share = &wait->shares.items[j];
                assert_true(share->ns > 0 && share->life != wait->life);
                sum_ns += share->ns;
                by_cause_ns[share->cause] += share->ns;
            }
            assert_int_equal(sum_ns, end_ns - wait->start_ns);
            assert_in_range(wait->idle_elsewhere_ns, 0, options.cpus > 1 ? sum_ns : 0);
        }
        source->close(source);
    }
    for (size_t cause = 0; cause < COUNT_OF(by_cause_ns); cause++)
        assert_true(by_cause_ns[cause] > 0);
    for (size_t type = EVENT_SWITCH; type <= EVENT_STEAL; type++)
        assert_true(events[type] > 0 || type == EVENT_BOOST);
}

/* With neither quotas nor interrupts, a waiter that stays put is held up by that CPU's slices. */
TEST(culprits_match_the_overlapping_slices)
{
    size_t events[EVENT_CGROUP_GONE + 1] = {0};
    struct sim_options options = sim_plain_options(7);
    options.migrations = false;
    options.threads = 32;
    options.switches = 1000;
    struct source *source = run_to_end(&options, events);
    const struct sim_truth *truth = sim_truth(source);
    size_t checked = 0;
    for (size_t i = 0; truth->waits.items[i].end_ns != TIME_UNKNOWN; i++) {
        const struct sim_wait *wait = &truth->waits.items[i];
        for (size_t j = 0; j < wait->shares.count; j++) {
            const struct sim_share *share = &wait->shares.items[j];
            int64_t overlap_ns = 0;
            for (size_t k = 0; k < truth->slices.count; k++) {
                const struct sim_slice *slice = &truth->slices.items[k];
                int64_t from_ns = MAX(slice->start_ns, wait->start_ns);
                if (slice->cpu == wait->cpu && slice->tid == share->tid)
                    overlap_ns += MAX(MIN(slice->end_ns, wait->end_ns) - from_ns, 0);
            }
            assert_int_equal(overlap_ns, share->cause == SIM_TASK ? share->ns : 0);
            checked += share->cause == SIM_TASK;
        }
    }
    assert_true(checked > options.switches);
    source->close(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_sum_to_each_wait_and_every_feature_occurs),
        cmocka_unit_test(culprits_match_the_overlapping_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
