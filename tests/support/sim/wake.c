/* The ways in which a thread is woken. */

#include "support/sim/machine.h"

#define WAKING_TO_WAKEUP_NS 1000

static enum context context_on(const struct sim *sim, unsigned cpu, const struct sim_thread *wakee)
{
    const struct sim_cpu *self = &sim->cpus[cpu];
    if (self->in_softirq && !self->in_hardirq)
        return CONTEXT_SOFTIRQ;
    bool by_task = self->current && self->current != wakee && !self->in_hardirq;
    return by_task ? CONTEXT_TASK : CONTEXT_HARDIRQ;
}

/* Returns the waker's tid, or ID_UNKNOWN for an interrupt. */
static int32_t emit_wake(struct sim *sim, enum event_type type, const struct sim_thread *thread)
{
    const struct sim_thread *current = sim->cpus[thread->waker_cpu].current;
    enum context context = context_on(sim, thread->waker_cpu, thread);
    struct event event = {
        .tid = thread->tid,
        .flags = EVENT_NAMED | (current ? EVENT_OTHER_NAMED : 0),
        .wake = {.current_tid = sim_tid(current),
                 .current_pid = current ? current->pid : IDLE_TID,
                 .prio = thread->prio,
                 .target_cpu = (int16_t)thread->cpu,
                 .context = (uint8_t)context,
                 .comm = thread->comm,
                 .current_comm = current ? current->comm : (struct comm){{0}}},
    };
    sim_emit(sim, type, thread->waker_cpu, event);
    return context == CONTEXT_TASK ? sim_tid(current) : ID_UNKNOWN;
}

static int32_t emit_waking(struct sim *sim, struct sim_thread *thread)
{
    unsigned cpu = sim_below(sim, sim->options.cpus);
    for (unsigned tries = 1; tries < sim->options.cpus && sim->cpus[cpu].stolen; tries++)
        cpu = (cpu + 1) % sim->options.cpus;
    thread->waker_cpu = cpu;
    return emit_wake(sim, EVENT_WAKING, thread);
}

static unsigned load(const struct sim_cpu *cpu)
{
    return cpu->queued + (cpu->current != NULL);
}

static unsigned choose_cpu(struct sim *sim, const struct sim_thread *thread)
{
    if (!sim->options.migrations || thread->pinned_cpu != CPU_UNKNOWN)
        return thread->cpu;
    unsigned other = sim_below(sim, sim->options.cpus);
    return load(&sim->cpus[other]) < load(&sim->cpus[thread->cpu]) ? other : thread->cpu;
}

static void complete_wakeup(struct sim *sim, unsigned index)
{
    struct sim_thread *thread = &sim->threads[index];
    int32_t waker_tid = emit_wake(sim, EVENT_WAKEUP, thread);
    if (!sim_shows(sim, EVENT_WAKING))
        sim_begin_wait(sim, thread, WAIT_WAKEUP, waker_tid);
    else if (sim->options.from_wakeup && sim_shows(sim, EVENT_WAKEUP))
        sim_begin_wait(sim, thread, WAIT_WAKEUP, thread->wait.waker_tid);
    thread->wait.provisional &= !sim_shows(sim, EVENT_WAKEUP);
    sim_make_eligible(sim, thread);
}

static void place(struct sim *sim, struct sim_thread *thread, int32_t waker_tid)
{
    unsigned cpu = choose_cpu(sim, thread);
    if (cpu == thread->cpu)
        sim_queue(sim, thread, cpu);
    else
        sim_migrate(sim, thread, cpu, thread->waker_cpu);
    if (sim_shows(sim, EVENT_WAKING))
        sim_begin_wait(sim, thread, WAIT_WAKEUP, waker_tid);
    sim_after(sim, sim_length_ns(sim, WAKING_TO_WAKEUP_NS), complete_wakeup,
              (unsigned)(thread - sim->threads));
}

void sim_wake(struct sim *sim, unsigned thread)
{
    place(sim, &sim->threads[thread], emit_waking(sim, &sim->threads[thread]));
}

void sim_wake_new(struct sim *sim, struct sim_thread *child, unsigned parent_cpu)
{
    child->waker_cpu = child->cpu = parent_cpu;
    sim_queue(sim, child, choose_cpu(sim, child));
    sim_begin_wait(sim, child, WAIT_NEW, emit_wake(sim, EVENT_WAKEUP_NEW, child));
    sim_make_eligible(sim, child);
}

int32_t sim_emit_early_waking(struct sim *sim, struct sim_thread *thread)
{
    int32_t waker_tid = emit_waking(sim, thread);
    sim->now_ns++;
    return waker_tid;
}

void sim_finish_early_waking(struct sim *sim, struct sim_thread *thread, int32_t waker_tid)
{
    unsigned last_cpu = thread->cpu;
    place(sim, thread, waker_tid);
    thread->wait.provisional = thread->cpu == last_cpu || !sim_shows(sim, EVENT_MIGRATE);
}

void sim_wake_in_vain(struct sim *sim, unsigned cpu)
{
    struct sim_thread *thread = sim->cpus[cpu].last;
    if (!thread || thread->wait.kind != WAIT_PREEMPT)
        thread = sim->cpus[cpu].current;
    if (thread) {
        emit_waking(sim, thread);
        emit_wake(sim, EVENT_WAKEUP, thread);
    }
    sim_after(sim, sim_length_ns(sim, 5 * sim->options.run_ns), sim_wake_in_vain, cpu);
}
