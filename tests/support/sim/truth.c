/* The books: every wait, its causes, and every slice. */

#include "support/sim/machine.h"

void sim_count_idle(struct sim *sim, int change)
{
    for (unsigned others = 0; others < 2; others++)
        sim->idle_ns[others] += sim->idle_cpus > others ? sim->now_ns - sim->idle_counted_ns : 0;
    sim->idle_counted_ns = sim->now_ns;
    sim->idle_cpus = (unsigned)((int)sim->idle_cpus + change);
}

static struct sim_share cause_now(const struct sim *sim, const struct sim_thread *waiter)
{
    const struct sim_cpu *cpu = &sim->cpus[waiter->cpu];
    struct sim_share share = {.cause = SIM_IDLE, .tid = ID_UNKNOWN};
    if (sim_is_throttled(sim, waiter))
        share.cause = SIM_THROTTLED;
    else if (cpu->in_hardirq)
        share.cause = SIM_IRQ;
    else if (cpu->in_softirq)
        share.cause = SIM_SOFTIRQ;
    else if (cpu->current)
        share = (struct sim_share){SIM_TASK, cpu->current->tid, cpu->current->life, 0};
    return share;
}

static void charge(struct sim_wait *wait, struct sim_share share, int64_t length_ns)
{
    for (size_t i = wait->shares.count; i-- > 0;) {
        struct sim_share *known = &wait->shares.items[i];
        if (known->cause == share.cause && known->tid == share.tid && known->life == share.life) {
            known->ns += length_ns;
            return;
        }
    }
    share.ns = length_ns;
    *ARRAY_PUSH(wait->shares) = share;
}

void sim_settle(struct sim *sim, unsigned cpu)
{
    struct sim_cpu *self = &sim->cpus[cpu];
    int64_t length_ns = sim->now_ns - self->settled_ns;
    if (sim->options.keep != SIM_KEEP_CAUSES || length_ns == 0)
        return;
    sim_count_idle(sim, 0);
    size_t itself_idle = !self->current;
    for (struct sim_thread *thread = self->first; thread; thread = thread->next) {
        struct sim_wait *wait = &thread->wait;
        if (wait->kind == WAIT_NONE)
            continue;
        charge(wait, cause_now(sim, thread), length_ns);
        wait->idle_elsewhere_ns += sim->idle_ns[itself_idle] - self->settled_idle_ns[itself_idle];
        wait->stolen_ns += self->stolen ? length_ns : 0;
    }
    self->settled_ns = sim->now_ns;
    memcpy(self->settled_idle_ns, sim->idle_ns, sizeof sim->idle_ns);
}

void sim_begin_wait(struct sim *sim, struct sim_thread *thread, enum wait_kind kind,
                    int32_t waker_tid)
{
    sim_settle(sim, thread->cpu);
    free(thread->wait.shares.items);
    thread->wait = (struct sim_wait){.kind = kind, .start_ns = sim->now_ns, .waker_tid = waker_tid};
    thread->wait.start_lost = sim_in_gap(sim, thread->cpu);
}

void sim_end_wait(struct sim *sim, struct sim_thread *thread, int64_t end_ns)
{
    struct sim_wait wait = thread->wait;
    bool open = end_ns == TIME_UNKNOWN;
    wait.tid = thread->tid;
    wait.pid = thread->pid;
    wait.life = thread->life;
    wait.cgroup_id = thread->cgroup + 1;
    wait.end_ns = end_ns;
    wait.cpu = (int)thread->cpu;
    wait.prev_tid = open ? ID_UNKNOWN : sim_tid(sim->cpus[thread->cpu].current);
    wait.provisional &= open;
    wait.end_lost = !open && sim_in_gap(sim, thread->cpu);
    wait.near_loss = sim->last_gap_end_ns >= thread->last_in_ns;
    if (sim->options.keep != SIM_KEEP_NOTHING)
        *ARRAY_PUSH(sim->truth.waits) = wait;
    thread->wait = (struct sim_wait){0};
    thread->last_in_ns = sim->now_ns;
}

void sim_end_slice(struct sim *sim, unsigned cpu, int64_t end_ns, char end_state)
{
    const struct sim_cpu *self = &sim->cpus[cpu];
    if (sim->options.keep != SIM_KEEP_NOTHING && self->slice_start_ns != TIME_UNKNOWN)
        *ARRAY_PUSH(sim->truth.slices) = (struct sim_slice){
            (int)cpu, sim_tid(self->current), self->slice_start_ns, end_ns, end_state};
}

void sim_close_books(struct sim *sim)
{
    sim->truth.end_ns = sim->now_ns;
    for (unsigned cpu = 0; cpu < sim->options.cpus; cpu++) {
        sim_settle(sim, cpu);
        for (struct sim_thread *thread = sim->cpus[cpu].first; thread; thread = thread->next)
            if (thread->wait.kind != WAIT_NONE)
                sim_end_wait(sim, thread, TIME_UNKNOWN);
        sim_end_slice(sim, cpu, TIME_UNKNOWN, STATE_UNKNOWN);
    }
}
