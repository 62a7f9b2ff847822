/* The engine's waits and slices against the truth of the simulated scheduler. */

#include "support/unit.h"

#include "support/sim/engine_check.h"

#define SEEDS 100

struct run {
    struct sim_options options;
    struct source *source;
    const struct sim_truth *truth;
    struct engine_totals totals;
    ARRAY(struct sim_wait) waits, open_waits;
    ARRAY(struct sim_slice) slices;
};

static struct sim_wait copy_wait(const struct wait *wait)
{
    const struct task_id *waker = wait->kind == WAIT_PREEMPT ? NULL : wakeup_waker(&wait->wakeup);
    return (struct sim_wait){.tid = wait->task->tid,
                             .pid = wait->task->pid,
                             .life = wait->thread->serial,
                             .kind = wait->kind,
                             .start_ns = wait->start_ns,
                             .end_ns = wait->end_ns,
                             .cpu = wait->cpu,
                             .prev_tid = wait->prev.tid,
                             .waker_tid = waker ? waker->tid : ID_UNKNOWN};
}

static void on_wait(void *self, const struct wait *wait)
{
    struct run *run = self;
    EXPECT(run, wait->delay_ns == wait->end_ns - wait->start_ns, wait->task->tid, wait->end_ns);
    *ARRAY_PUSH(run->waits) = copy_wait(wait);
}

static void on_open_wait(void *self, const struct wait *wait)
{
    struct run *run = self;
    EXPECT(run, wait->delay_ns == run->truth->end_ns - wait->start_ns, wait->task->tid,
           wait->start_ns);
    *ARRAY_PUSH(run->open_waits) = copy_wait(wait);
}

static void on_slice(void *self, const struct slice *slice)
{
    struct run *run = self;
    if (slice->duration_ns != TIME_UNKNOWN)
        *ARRAY_PUSH(run->slices) = (struct sim_slice){
            slice->cpu, slice->thread->id.tid, slice->start_ns, slice->end_ns, slice->end_state};
}

static void simulate(struct run *run, struct sim_options options)
{
    options.keep = SIM_KEEP_WAITS;
    *run = (struct run){.options = options, .source = sim_open(&options)};
    run->truth = sim_truth(run->source);
    struct engine *engine = sim_engine(run->source, &options);
    engine_observe(engine, &(struct observer){.self = run,
                                              .wait = on_wait,
                                              .open_wait = on_open_wait,
                                              .slice_end = on_slice});
    sim_feed(run->source, engine);
    run->totals = *engine_totals(engine);
    engine_free(engine);
}

static void end_run(struct run *run)
{
    run->source->close(run->source);
    free(run->waits.items);
    free(run->open_waits.items);
    free(run->slices.items);
}

/* If a preemption was lost, no reader can tell that a later waking of the thread did nothing. */
static bool is_mistaken_for_sleep(const struct run *run, const struct sim_wait *got,
                                  const struct sim_wait *truth)
{
    return run->options.noop_wakings && truth->kind == WAIT_PREEMPT && truth->start_lost &&
           got->kind == WAIT_WAKEUP && got->start_ns > truth->start_ns;
}

static void expect_same_wait(const struct run *run, const struct sim_wait *got,
                             const struct sim_wait *truth)
{
    EXPECT(run, got->tid == truth->tid, truth->tid, truth->end_ns);
    if (is_mistaken_for_sleep(run, got, truth))
        return;
    EXPECT(run, got->start_ns == truth->start_ns, truth->tid, truth->end_ns);
    EXPECT(run, got->kind == truth->kind, truth->tid, truth->end_ns);
    EXPECT(run, got->cpu == truth->cpu, truth->tid, truth->end_ns);
    if (truth->end_ns != TIME_UNKNOWN)
        EXPECT(run, got->prev_tid == truth->prev_tid, truth->tid, truth->end_ns);
    if (!truth->near_loss)
        EXPECT(run, got->waker_tid == truth->waker_tid, truth->tid, truth->end_ns);
}

/* Every wait reported is true, and only loss excuses a missing one. Returns how many are. */
static uint64_t check_completed_waits(const struct run *run)
{
    size_t next = 0;
    uint64_t missing = 0;
    for (size_t i = 0; i < run->truth->waits.count; i++) {
        const struct sim_wait *truth = &run->truth->waits.items[i];
        if (truth->end_ns == TIME_UNKNOWN || truth->end_lost)
            continue;
        if (next < run->waits.count && run->waits.items[next].end_ns == truth->end_ns) {
            expect_same_wait(run, &run->waits.items[next++], truth);
        } else {
            EXPECT(run, truth->near_loss, truth->tid, truth->end_ns);
            missing++;
        }
    }
    EXPECT(run, next == run->waits.count, run->waits.items[next].tid,
           run->waits.items[next].end_ns);
    assert_int_equal(run->totals.waits, run->waits.count);
    return missing;
}

static int by_tid(const void *a, const void *b)
{
    return COMPARE(((const struct sim_wait *)a)->tid, ((const struct sim_wait *)b)->tid);
}

static void check_open_waits(struct run *run)
{
    ARRAY_SORT(run->open_waits, by_tid);
    size_t matched = 0, count = run->open_waits.count;
    for (size_t i = 0; i < run->truth->waits.count; i++) {
        const struct sim_wait *truth = &run->truth->waits.items[i];
        if (truth->end_ns != TIME_UNKNOWN || truth->provisional)
            continue;
        const struct sim_wait *got =
            count ? bsearch(truth, run->open_waits.items, count, sizeof *got, by_tid) : NULL;
        EXPECT(run, got || truth->near_loss, truth->tid, truth->start_ns);
        if (got) {
            expect_same_wait(run, got, truth);
            matched++;
        }
    }
    EXPECT(run, matched == count, ID_UNKNOWN, run->truth->end_ns);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct sim_slice *)a)->start_ns,
                   ((const struct sim_slice *)b)->start_ns);
}

static void check_slices(struct run *run)
{
    ARRAY_SORT(run->slices, by_start);
    size_t matched = 0, count = run->slices.count;
    for (size_t i = 0; i < run->truth->slices.count; i++) {
        const struct sim_slice *truth = &run->truth->slices.items[i];
        const struct sim_slice *got =
            bsearch(truth, run->slices.items, count, sizeof *got, by_start);
        EXPECT(run, got || run->truth->gaps, truth->tid, truth->start_ns);
        if (got) {
            EXPECT(run, got->cpu == truth->cpu, truth->tid, truth->start_ns);
            EXPECT(run, got->end_ns == truth->end_ns, truth->tid, truth->start_ns);
            EXPECT(run, got->tid == truth->tid, truth->tid, truth->start_ns);
            EXPECT(run, got->end_state == truth->end_state, truth->tid, truth->start_ns);
            matched++;
        }
    }
    assert_int_equal(matched, count);
}

/* Two waits belong to one life in the engine exactly when they do in truth. */
static void check_lives(const struct run *run)
{
    size_t size = run->totals.threads + run->options.threads + run->options.cpus + 64;
    uint64_t *serial_of = xcalloc(size, sizeof *serial_of);
    uint64_t *life_of = xcalloc(size, sizeof *life_of);
    for (size_t i = 0; i < run->waits.count; i++) {
        const struct sim_wait *got = &run->waits.items[i], *truth = &run->truth->waits.items[i];
        assert_true(got->life < size && truth->life < size);
        if (!serial_of[truth->life] && !life_of[got->life]) {
            serial_of[truth->life] = got->life;
            life_of[got->life] = truth->life;
        }
        EXPECT(run, serial_of[truth->life] == got->life, truth->tid, truth->end_ns);
        if (!(run->options.omitted & SIM_EVENT(EVENT_PROCESS)))
            EXPECT(run, got->pid == truth->pid, truth->tid, truth->end_ns);
    }
    free(serial_of);
    free(life_of);
}

static void check_exact(struct sim_options options)
{
    struct run run;
    simulate(&run, options);
    assert_true(run.waits.count >= options.switches / 2);
    check_completed_waits(&run);
    check_open_waits(&run);
    check_slices(&run);
    check_lives(&run);
    const struct engine_totals *totals = &run.totals;
    assert_int_equal(totals->dropped_waits + totals->unstarted_waits + totals->broken_switches, 0);
    end_run(&run);
}

static void check_seeds(unsigned omitted, bool from_wakeup)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sim_options options = sim_random_options(seed);
        options.omitted = omitted;
        options.from_wakeup = from_wakeup;
        check_exact(options);
    }
}

TEST(with_both_wake_events)
{
    check_seeds(0, false);
}

TEST(starting_from_wakeup)
{
    check_seeds(0, true);
}

TEST(with_waking_only)
{
    check_seeds(SIM_FOREIGN | SIM_EVENT(EVENT_WAKEUP), false);
}

TEST(with_wakeup_only)
{
    check_seeds(SIM_FOREIGN | SIM_EVENT(EVENT_WAKING), false);
}

TEST(tids_are_reused_with_no_fork_or_exit_events)
{
    check_seeds(SIM_FOREIGN | SIM_EVENT(EVENT_FORK) | SIM_EVENT(EVENT_EXIT), false);
}

TEST(a_large_machine)
{
    struct sim_options options = sim_plain_options(1);
    options.cpus = 256;
    options.threads = 100000;
    options.children = 200;
    options.sleep_ns = 70 * NS_PER_MS;
    options.switches = 200000;
    check_exact(options);
}

static void check_loss(unsigned omitted)
{
    uint64_t all_missing = 0, all_reported = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sim_options options = sim_random_options(seed);
        options.omitted = omitted;
        options.gap_ns = (seed % 2 ? 100 : 1500) * NS_PER_US;
        options.between_gaps_ns = 10 * NS_PER_MS;
        struct run run;
        simulate(&run, options);
        uint64_t missing = check_completed_waits(&run);
        check_open_waits(&run);
        check_slices(&run);
        EXPECT(&run, missing <= run.totals.dropped_waits + run.totals.unstarted_waits, ID_UNKNOWN,
               run.truth->end_ns);
        assert_int_equal(run.totals.gaps, run.truth->gaps);
        all_missing += missing;
        all_reported += run.waits.count;
        end_run(&run);
    }
    assert_true(all_missing > 0 && all_reported > all_missing);
}

TEST(loss_never_makes_a_wrong_wait)
{
    check_loss(0);
    check_loss(SIM_FOREIGN | SIM_EVENT(EVENT_WAKEUP));
    check_loss(SIM_FOREIGN | SIM_EVENT(EVENT_WAKING));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_both_wake_events),
        cmocka_unit_test(starting_from_wakeup),
        cmocka_unit_test(with_waking_only),
        cmocka_unit_test(with_wakeup_only),
        cmocka_unit_test(tids_are_reused_with_no_fork_or_exit_events),
        cmocka_unit_test(a_large_machine),
        cmocka_unit_test(loss_never_makes_a_wrong_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
