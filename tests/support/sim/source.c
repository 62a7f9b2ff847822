/* The simulator as a source, and its stock options. */

#include "support/sim/machine.h"

#define START_NS (100 * NS_PER_S)

struct sim_options sim_plain_options(uint64_t seed)
{
    return (struct sim_options){
        .seed = seed,
        .switches = 2000,
        .cpus = 4,
        .threads = 16,
        .threads_per_process = 4,
        .run_ns = 200 * NS_PER_US,
        .sleep_ns = 1400 * NS_PER_US,
        .idle_exit_ns = 5 * NS_PER_US,
        .timeslice_ns = 300 * NS_PER_US,
        .migrations = true,
        .keep = SIM_KEEP_CAUSES,
    };
}

static unsigned draw(uint64_t *state, unsigned bound)
{
    return (unsigned)(sim_mix(state) % bound);
}

struct sim_options sim_random_options(uint64_t seed)
{
    struct sim_options options = sim_plain_options(seed);
    uint64_t state = ~seed;
    options.cpus = 1 + draw(&state, 8);
    options.threads = 1 + draw(&state, 12 * options.cpus);
    options.threads_per_process = 1 + draw(&state, 4);
    options.idle_exit_ns *= draw(&state, 4) ? 1 : 50;
    options.timeslice_ns *= draw(&state, 3);
    options.realtime_percent = 15 * draw(&state, 2);
    options.pinned_percent = 30 * draw(&state, 2);
    options.migrations = draw(&state, 4);
    options.early_wakings = draw(&state, 2);
    options.noop_wakings = draw(&state, 2);
    options.children = 3 * draw(&state, 3);
    options.cgroups = draw(&state, 6);
    options.period_ns = 5 * NS_PER_MS;
    options.quota_ns = draw(&state, 3) * NS_PER_MS;
    options.late_throttle_news = draw(&state, 2);
    options.irq_ns = 20 * NS_PER_US * draw(&state, 2);
    options.steal_ns = 100 * NS_PER_US * draw(&state, 2);
    options.undisturbed_ns = 500 * NS_PER_US;
    return options;
}

static void finish(struct sim *sim)
{
    for (unsigned cgroup = 0; cgroup <= sim->options.cgroups; cgroup++)
        sim_announce_throttles(sim, cgroup);
    sim_emit(sim, EVENT_CLOCK, 0, (struct event){0});
    sim_close_books(sim);
    sim->finished = true;
}

static ssize_t read_events(struct source *source, struct event *batch, struct error *error)
{
    (void)error;
    struct sim *sim = (struct sim *)source;
    if (sim->events_read == sim->events.count) {
        sim->events_read = sim->events.count = 0;
        while (!sim->finished && sim->events.count < EVENT_BATCH / 2) {
            sim_step(sim);
            if (sim->switches >= sim->options.switches)
                finish(sim);
        }
    }
    size_t count = MIN(sim->events.count - sim->events_read, EVENT_BATCH);
    memcpy(batch, sim->events.items + sim->events_read, count * sizeof *batch);
    sim->events_read += count;
    return (ssize_t)count;
}

static void close_sim(struct source *source)
{
    struct sim *sim = (struct sim *)source;
    if (!sim->finished)
        sim_close_books(sim);
    for (size_t i = 0; i < sim->truth.waits.count; i++)
        free(sim->truth.waits.items[i].shares.items);
    for (unsigned i = 0; i <= sim->options.cgroups; i++) {
        free(sim->cgroups[i].path);
        free(sim->cgroups[i].throttled_since_ns);
        free(sim->cgroups[i].news.items);
    }
    free(sim->truth.waits.items);
    free(sim->truth.slices.items);
    free(sim->timers.items);
    free(sim->events.items);
    free(sim->free_tids.items);
    free(sim->cpus);
    free(sim->threads);
    free(sim->cgroups);
    free(sim->masks);
    facts_free(&source->facts);
    free(sim);
}

static void start_cpu(struct sim *sim, unsigned cpu)
{
    const struct sim_options *options = &sim->options;
    sim->cpus[cpu].slice_start_ns = sim->cpus[cpu].decision_ns = TIME_UNKNOWN;
    if (options->migrations)
        sim_after(sim, 0, sim_balance, cpu);
    if (options->noop_wakings)
        sim_after(sim, 0, sim_wake_in_vain, cpu);
    if (options->irq_ns || options->steal_ns)
        sim_after(sim, sim_length_ns(sim, options->undisturbed_ns), sim_disturb, cpu);
}

struct source *sim_open(const struct sim_options *options)
{
    struct sim *sim = xcalloc(1, sizeof *sim);
    sim->options = *options;
    sim->random_state = options->seed;
    sim->now_ns = sim->idle_counted_ns = START_NS;
    sim->idle_cpus = options->cpus;
    sim->cpus = xcalloc(options->cpus, sizeof *sim->cpus);
    for (unsigned cpu = 0; cpu < options->cpus; cpu++)
        start_cpu(sim, cpu);
    sim_make_cgroups(sim);
    sim_populate(sim);
    if (options->gap_ns)
        sim_after(sim, sim_length_ns(sim, options->between_gaps_ns), sim_open_gap, 0);

    struct source *source = &sim->source;
    source->read = read_events;
    source->close = close_sim;
    facts_init(&source->facts, "simulated");
    source->facts.cpu_count = options->cpus;
    source->facts.observes_throttling = sim_shows(sim, EVENT_THROTTLE);
    source->facts.observes_irqs = sim_shows(sim, EVENT_IRQ_ENTER);
    source->facts.observes_migrations = sim_shows(sim, EVENT_MIGRATE);
    return source;
}

const struct sim_truth *sim_truth(const struct source *source)
{
    return &((const struct sim *)source)->truth;
}
