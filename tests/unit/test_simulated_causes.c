/* The engine's causes and culprits against the truth of the simulated scheduler. */

#include "support/unit.h"

#include "engine/causes.h"
#include "support/sim/engine_check.h"

#define SEEDS 100
#define MOST_LIVES 8192

/* Time by cause, and for CAUSE_TASK by the culprit's life in the simulator. */
struct ledger {
    int64_t cause_ns[CAUSE_COUNT];
    int64_t culprit_ns[MOST_LIVES];
};

struct run {
    struct sim_options options;
    const struct sim_truth *truth;
    struct engine *engine;
    size_t waits_seen;
    uint64_t life_of_serial[MOST_LIVES];
    int64_t first_switch_ns[CPU_LIMIT];

    /* Truth is added and the engine's answer subtracted, so each must come back to zero. */
    struct ledger walked, charged;
    int64_t walked_to_ns, estimated_ns;
    size_t folded_segments, sampled_waits;
    int64_t throttled_ns, found_ns, false_ns, waited_ns;
};

static const enum cause cause_for[] = {
    [SIM_THROTTLED] = CAUSE_THROTTLED, [SIM_IRQ] = CAUSE_IRQ,   [SIM_SOFTIRQ] = CAUSE_SOFTIRQ,
    [SIM_TASK] = CAUSE_TASK,           [SIM_IDLE] = CAUSE_IDLE,
};

static void add_truth(struct ledger *ledger, const struct sim_wait *truth)
{
    for (size_t i = 0; i < truth->shares.count; i++) {
        const struct sim_share *share = &truth->shares.items[i];
        ledger->cause_ns[cause_for[share->cause]] += share->ns;
        ledger->culprit_ns[share->life] += share->cause == SIM_TASK ? share->ns : 0;
    }
}

static void subtract(const struct run *run, struct ledger *ledger, const struct segment *segment,
                     int64_t ns)
{
    /* Until a CPU's first switch, the stream does not show that it is idle. */
    int64_t first_ns = run->first_switch_ns[segment->cpu];
    bool excused = segment->cause == CAUSE_UNKNOWN && (!first_ns || segment->start_ns < first_ns);
    ledger->cause_ns[excused ? CAUSE_IDLE : segment->cause] -= ns;
    if (segment->cause == CAUSE_TASK)
        ledger->culprit_ns[run->life_of_serial[segment->culprit->serial]] -= ns;
}

static void on_event(void *self, const struct event *event)
{
    struct run *run = self;
    if (event->type == EVENT_SWITCH && !run->first_switch_ns[event->cpu])
        run->first_switch_ns[event->cpu] = event->time_ns;
}

static void on_segment(void *self, const struct segment *segment)
{
    struct run *run = self;
    EXPECT(run, segment->start_ns == run->walked_to_ns, ID_UNKNOWN, segment->start_ns);
    EXPECT(run, segment->length_ns > 0, ID_UNKNOWN, segment->start_ns);
    run->walked_to_ns += segment->length_ns;
    run->folded_segments += segment->folded;
    subtract(run, &run->walked, segment, segment->length_ns);
}

static void on_sample(void *self, const struct segment *segment)
{
    ((struct run *)self)->estimated_ns += segment->length_ns;
}

static void on_charge(void *self, const struct segment *segment, struct charge charge)
{
    struct run *run = self;
    assert_in_range(charge.slow_ns, 0, charge.ns);
    subtract(run, &run->charged, segment, charge.ns);
}

static const struct sim_wait *truth_of(struct run *run, const struct wait *wait)
{
    const struct sim_wait *truth = &run->truth->waits.items[run->waits_seen];
    if (wait->end_ns != TIME_UNKNOWN)
        run->waits_seen++;
    else
        while (truth->tid != wait->task->tid)
            truth++;
    EXPECT(run, truth->start_ns == wait->start_ns, truth->tid, truth->end_ns);
    assert_true(truth->life < MOST_LIVES && wait->thread->serial < MOST_LIVES);
    run->life_of_serial[wait->thread->serial] = truth->life;
    return truth;
}

static void walk(struct run *run, const struct wait *wait)
{
    run->walked_to_ns = wait->start_ns;
    causes_walk(run->engine, wait, on_segment, run);
    EXPECT(run, run->walked_to_ns == wait->start_ns + wait->delay_ns, wait->task->tid,
           wait->start_ns);
}

static void check_wait(void *self, const struct wait *wait)
{
    struct run *run = self;
    const struct sim_wait *truth = truth_of(run, wait);
    add_truth(&run->walked, truth);
    walk(run, wait);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        EXPECT(run, run->walked.cause_ns[cause] == 0, truth->tid, truth->start_ns);
    for (size_t i = 0; i < truth->shares.count; i++)
        EXPECT(run, run->walked.culprit_ns[truth->shares.items[i].life] == 0, truth->tid,
               truth->start_ns);

    run->estimated_ns = 0;
    run->sampled_waits += !causes_estimate(run->engine, wait, wait->delay_ns, on_sample, run);
    EXPECT(run, run->estimated_ns == wait->delay_ns, truth->tid, truth->start_ns);

    add_truth(&run->charged, truth);
    causes_charge(run->engine, wait, wait->delay_ns > NS_PER_MS);
}

static struct run *simulate(struct sim_options options,
                            void (*on_wait)(void *self, const struct wait *wait))
{
    struct run *run = xcalloc(1, sizeof *run);
    struct source *source = sim_open(&options);
    run->options = options;
    run->truth = sim_truth(source);
    run->engine = sim_engine(source, &options);
    engine_observe(
        run->engine,
        &(struct observer){.self = run, .wait = on_wait, .open_wait = on_wait, .event = on_event});
    causes_pay_to(run->engine, on_charge, run);
    sim_feed(source, run->engine);
    engine_free(run->engine);
    source->close(source);
    assert_true(run->waits_seen >= options.switches / 2);
    return run;
}

/* The caller frees the run. */
static struct run *check_exact(struct sim_options options)
{
    static const struct ledger balanced;
    struct run *run = simulate(options, check_wait);
    EXPECT(run, memcmp(&run->charged, &balanced, sizeof balanced) == 0, ID_UNKNOWN, TIME_UNKNOWN);
    return run;
}

static void check_seeds(unsigned omitted, bool from_wakeup)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sim_options options = sim_random_options(seed);
        options.omitted = omitted;
        options.from_wakeup = from_wakeup;
        free(check_exact(options));
    }
}

TEST(every_cause_and_culprit_is_exact)
{
    check_seeds(0, false);
}

TEST(also_with_one_wake_event_or_from_wakeup)
{
    check_seeds(SIM_EVENT(EVENT_WAKEUP), false);
    check_seeds(SIM_EVENT(EVENT_WAKING), false);
    check_seeds(0, true);
}

TEST(long_queues_are_sampled_and_still_sum)
{
    struct sim_options options = sim_plain_options(1);
    options.cpus = 2;
    options.threads = 200;
    options.switches = 8000;
    struct run *run = check_exact(options);
    assert_true(run->sampled_waits > 0);
    free(run);
}

/* Real-time threads keep the only CPU for longer than the history can hold switch by switch. */
TEST(a_starved_thread_keeps_exact_culprits)
{
    struct sim_options options = sim_plain_options(1);
    options.cpus = options.threads_per_process = 1;
    options.migrations = false;
    options.threads = 12;
    options.realtime_percent = 80;
    options.sleep_ns = 10 * NS_PER_US;
    options.switches = 700000;
    struct run *run = check_exact(options);
    assert_true(run->folded_segments > 0);
    free(run);
}

static void score_inference(void *self, const struct wait *wait)
{
    struct run *run = self;
    int64_t *throttled_ns = &run->walked.cause_ns[CAUSE_THROTTLED];
    *throttled_ns = 0;
    add_truth(&run->walked, truth_of(run, wait));
    int64_t true_ns = *throttled_ns;
    walk(run, wait);
    int64_t inferred_ns = true_ns - *throttled_ns;
    run->waited_ns += wait->delay_ns;
    run->throttled_ns += true_ns;
    run->found_ns += MIN(inferred_ns, true_ns);
    run->false_ns += MAX(inferred_ns - true_ns, 0);
}

static struct sim_options foreign_options(uint64_t seed, unsigned threads, int64_t quota_ns)
{
    struct sim_options options = sim_plain_options(seed);
    options.omitted = SIM_FOREIGN | SIM_EVENT(EVENT_WAKEUP);
    options.threads = threads;
    options.run_ns = 2 * NS_PER_MS;
    options.sleep_ns = 6 * NS_PER_MS;
    options.timeslice_ns = 3 * NS_PER_MS;
    options.cgroups = 2;
    options.quota_ns = quota_ns;
    options.period_ns = 100 * NS_PER_MS;
    options.switches = 4000;
    return options;
}

TEST(a_foreign_trace_without_quotas_shows_no_throttling)
{
    for (unsigned threads = 4; threads <= 64; threads *= 2) {
        struct run *run = simulate(foreign_options(threads, threads, 0), score_inference);
        assert_true(run->waited_ns > 0 && run->false_ns <= run->waited_ns / 1000);
        free(run);
    }
}

/* It must be found well enough to lead the verdict, and be a good estimate of the time. */
TEST(throttling_is_inferred_in_a_foreign_trace)
{
    int64_t throttled_ns = 0, found_ns = 0, false_ns = 0;
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct run *run = simulate(foreign_options(seed, 8, 30 * NS_PER_MS), score_inference);
        throttled_ns += run->throttled_ns;
        found_ns += run->found_ns;
        false_ns += run->false_ns;
        free(run);
    }
    assert_true(found_ns > throttled_ns / 4 * 3);
    assert_true(false_ns < throttled_ns / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cause_and_culprit_is_exact),
        cmocka_unit_test(also_with_one_wake_event_or_from_wakeup),
        cmocka_unit_test(long_queues_are_sampled_and_still_sum),
        cmocka_unit_test(a_starved_thread_keeps_exact_culprits),
        cmocka_unit_test(a_foreign_trace_without_quotas_shows_no_throttling),
        cmocka_unit_test(throttling_is_inferred_in_a_foreign_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
