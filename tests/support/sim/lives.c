/* Threads and processes: who exists at the start, and who forks, execs and exits. */

#include <stdio.h>

#include "support/sim/machine.h"

#define FIRST_TID 1000

static unsigned words_per_mask(const struct sim *sim)
{
    return (sim->options.cpus + 63) / 64;
}

static void make_masks(struct sim *sim)
{
    size_t cpus = sim->options.cpus, words = words_per_mask(sim);
    sim->masks = xcalloc((cpus + 1) * words, sizeof *sim->masks);
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        sim->masks[cpu * words + cpu / 64] = UINT64_C(1) << cpu % 64;
        sim->masks[cpus * words + cpu / 64] |= UINT64_C(1) << cpu % 64;
    }
}

static void describe(struct sim *sim, const struct sim_thread *thread)
{
    bool realtime = prio_is_realtime(thread->prio);
    struct thread_settings settings = {
        .cgroup_id = thread->cgroup + 1,
        .inner_tid = ID_UNKNOWN,
        .inner_pid = ID_UNKNOWN,
        .policy = realtime ? POLICY_FIFO : POLICY_OTHER,
        .rt_priority = (uint8_t)(realtime ? PRIO_FIRST_FAIR - 1 - thread->prio : 0),
    };
    size_t mask =
        thread->pinned_cpu == CPU_UNKNOWN ? sim->options.cpus : (size_t)thread->pinned_cpu;
    unsigned words = words_per_mask(sim);
    int32_t tid = thread->tid;
    sim_emit(sim, EVENT_PROCESS, 0, (struct event){.tid = tid, .process.pid = thread->pid});
    sim_emit(sim, EVENT_SETTINGS, 0, (struct event){.tid = tid, .settings = settings});
    sim_emit(sim, EVENT_AFFINITY, 0,
             (struct event){.tid = tid, .affinity = {sim->masks + mask * words, words, false}});
}

static void name(struct sim_thread *thread, const char *stem, unsigned number)
{
    thread->comm = (struct comm){{0}};
    snprintf(thread->comm.text, sizeof thread->comm.text, "%.7s-%u", stem, number % 1000000);
}

static void begin_life(struct sim *sim, struct sim_thread *thread)
{
    thread->life = ++sim->lives;
    thread->last_in_ns = sim->now_ns;
    thread->burst_left_ns = sim_length_ns(sim, sim->options.run_ns);
}

static struct sim_thread make_leader(struct sim *sim, unsigned index)
{
    const struct sim_options *options = &sim->options;
    struct sim_thread leader = {.pid = (int32_t)(FIRST_TID + index), .prio = PRIO_NICE_0};
    leader.pinned_cpu =
        sim_chance(sim, options->pinned_percent) ? (int)sim_below(sim, options->cpus) : CPU_UNKNOWN;
    bool realtime = sim_chance(sim, options->realtime_percent);
    if (realtime)
        leader.prio = (int16_t)(10 * (1 + sim_below(sim, 5)));
    else
        leader.cgroup = sim_below(sim, options->cgroups + 1);
    name(&leader, realtime ? "rt" : "app", index / options->threads_per_process);
    return leader;
}

static int32_t take_tid(struct sim *sim)
{
    int32_t *slot = &sim->free_tids.items[sim_below(sim, (unsigned)sim->free_tids.count)];
    int32_t tid = *slot;
    *slot = sim->free_tids.items[--sim->free_tids.count];
    return tid;
}

static void fork_from(struct sim *sim, const struct sim_thread *parent, struct sim_thread *child,
                      enum sim_fate fate)
{
    bool is_thread = fate == FATE_TAKE_OVER;
    int32_t tid = take_tid(sim);
    *child = (struct sim_thread){
        .tid = tid,
        .pid = is_thread ? parent->pid : tid,
        .comm = parent->comm,
        .prio = parent->prio,
        .pinned_cpu = parent->pinned_cpu,
        .cgroup = parent->cgroup,
        .fate = fate,
        .bursts_left = sim_below(sim, 4),
    };
    begin_life(sim, child);
    sim_emit(sim, EVENT_FORK, parent->cpu,
             (struct event){.tid = tid,
                            .flags = EVENT_NAMED,
                            .fork = {parent->tid, child->pid, is_thread, child->comm}});
    describe(sim, child);
    sim_wake_new(sim, child, parent->cpu);
}

static void spawn(struct sim *sim, unsigned index)
{
    static const enum sim_fate fates[] = {FATE_EXIT, FATE_EXEC, FATE_START_THREAD};
    const struct sim_cpu *cpu = &sim->cpus[sim_below(sim, sim->options.cpus)];
    if (cpu->current && !sim_is_held(cpu))
        fork_from(sim, cpu->current, &sim->threads[index], fates[sim_below(sim, COUNT_OF(fates))]);
    else
        sim_after(sim, sim_length_ns(sim, sim->options.run_ns), spawn, index);
}

void sim_populate(struct sim *sim)
{
    const struct sim_options *options = &sim->options;
    make_masks(sim);
    sim->threads = xcalloc(options->threads + 2 * options->children, sizeof *sim->threads);
    struct sim_thread leader = {0};
    for (unsigned index = 0; index < options->threads; index++) {
        if (index % options->threads_per_process == 0)
            leader = make_leader(sim, index);
        struct sim_thread *thread = &sim->threads[index];
        *thread = leader;
        thread->tid = (int32_t)(FIRST_TID + index);
        thread->cpu =
            leader.pinned_cpu == CPU_UNKNOWN ? index % options->cpus : (unsigned)leader.pinned_cpu;
        begin_life(sim, thread);
        describe(sim, thread);
        sim_after(sim, sim_length_ns(sim, options->sleep_ns / 2), sim_wake, index);
    }
    for (unsigned slot = 0; slot < 2 * options->children; slot++) {
        unsigned index = options->threads + slot;
        *ARRAY_PUSH(sim->free_tids) = (int32_t)(FIRST_TID + index);
        if (slot % 2 == 0)
            sim_after(sim, sim_length_ns(sim, options->sleep_ns), spawn, index);
    }
}

static char exec(struct sim *sim, struct sim_thread *thread)
{
    int32_t old_tid = thread->tid;
    if (old_tid != thread->pid) {
        sim_settle(sim, thread->cpu);
        *ARRAY_PUSH(sim->free_tids) = old_tid;
        thread->tid = thread->pid;
    }
    name(thread, "job", sim_below(sim, 20));
    sim_emit(sim, EVENT_EXEC, thread->cpu,
             (struct event){.tid = thread->tid, .exec.old_tid = old_tid});
    thread->fate = FATE_EXIT;
    thread->bursts_left = sim_below(sim, 3);
    return 'R';
}

static char begin_exit(struct sim *sim, const struct sim_thread *thread)
{
    sim_emit(sim, EVENT_EXIT, thread->cpu, (struct event){.tid = thread->tid});
    return sim_chance(sim, 50) ? 'Z' : 'X';
}

char sim_end_burst(struct sim *sim, struct sim_thread *thread)
{
    thread->burst_left_ns = sim_length_ns(sim, sim->options.run_ns);
    if (thread->fate == FATE_IMMORTAL || thread->bursts_left-- > 0)
        return sim_chance(sim, 10) ? 'D' : 'S';
    if (thread->fate == FATE_EXEC || thread->fate == FATE_TAKE_OVER)
        return exec(sim, thread);
    if (thread->fate == FATE_START_THREAD) {
        fork_from(sim, thread, thread + 1, FATE_TAKE_OVER);
        return begin_exit(sim, thread);
    }
    unsigned slot = (unsigned)(thread - sim->threads) - sim->options.threads;
    *ARRAY_PUSH(sim->free_tids) = thread->tid;
    sim_after(sim, sim_length_ns(sim, sim->options.sleep_ns), spawn,
              sim->options.threads + slot / 2 * 2);
    return begin_exit(sim, thread);
}
