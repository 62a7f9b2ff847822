/* Run queues, and the choice of who runs. */

#include <stdio.h>

#include "support/sim/machine.h"

#define RESCHEDULE_NS 1500
#define BALANCE_NS (2 * NS_PER_MS)

/* Real-time threads go by priority; the others take turns whatever their nice. */
static int rank(const struct sim_thread *thread)
{
    return MIN(thread->prio, PRIO_FIRST_FAIR);
}

void sim_queue(struct sim *sim, struct sim_thread *thread, unsigned cpu)
{
    sim_settle(sim, cpu);
    struct sim_cpu *queue = &sim->cpus[cpu];
    struct sim_thread *after = prio_is_realtime(thread->prio) ? queue->first : NULL;
    while (after && rank(after) <= rank(thread))
        after = after->next;
    thread->cpu = cpu;
    thread->next = after;
    thread->previous = after ? after->previous : queue->last;
    *(thread->previous ? &thread->previous->next : &queue->first) = thread;
    *(after ? &after->previous : &queue->last) = thread;
    queue->queued++;
}

static void unqueue(struct sim *sim, struct sim_thread *thread)
{
    sim_settle(sim, thread->cpu);
    struct sim_cpu *queue = &sim->cpus[thread->cpu];
    *(thread->previous ? &thread->previous->next : &queue->first) = thread->next;
    *(thread->next ? &thread->next->previous : &queue->last) = thread->previous;
    queue->queued--;
}

static struct sim_thread *pick(struct sim *sim, unsigned cpu)
{
    for (struct sim_thread *thread = sim->cpus[cpu].first; thread; thread = thread->next) {
        if (!thread->enqueued)
            continue;
        sim_enforce_quotas(sim, thread);
        if (!sim_is_throttled(sim, thread))
            return thread;
    }
    return NULL;
}

static struct comm name_on(const struct sim_thread *thread, unsigned cpu)
{
    struct comm comm = thread ? thread->comm : (struct comm){{0}};
    if (!thread)
        snprintf(comm.text, sizeof comm.text, "swapper/%u", cpu % CPU_LIMIT);
    return comm;
}

static void emit_switch(struct sim *sim, unsigned cpu, const struct sim_thread *next, char state)
{
    const struct sim_thread *prev = sim->cpus[cpu].current;
    bool preempted = prev && state == 'R' && sim_chance(sim, 50);
    struct event event = {
        .tid = sim_tid(prev),
        .flags = EVENT_NAMED | EVENT_OTHER_NAMED | (preempted ? EVENT_PREEMPTED : 0),
        .switched = {.next_tid = sim_tid(next),
                     .prev_pid = prev ? prev->pid : IDLE_TID,
                     .prev_prio = prev ? prev->prio : PRIO_NICE_0,
                     .next_prio = next ? next->prio : PRIO_NICE_0,
                     .prev_state = state,
                     .prev_comm = name_on(prev, cpu),
                     .next_comm = name_on(next, cpu)},
    };
    sim_emit(sim, EVENT_SWITCH, cpu, event);
    sim->switches++;
}

static void switch_to(struct sim *sim, unsigned cpu, struct sim_thread *next, char state)
{
    struct sim_cpu *self = &sim->cpus[cpu];
    struct sim_thread *prev = self->current;
    sim_settle(sim, cpu);
    if (next) {
        sim_announce_throttles(sim, next->cgroup);
        unqueue(sim, next);
        sim_end_wait(sim, next, sim->now_ns);
    }
    emit_switch(sim, cpu, next, state);
    sim_end_slice(sim, cpu, sim->now_ns, state);
    sim_count_idle(sim, !next - !prev);
    self->current = next;
    self->slice_start_ns = self->accounted_ns = sim->now_ns;
    if (prev && state == 'R') {
        sim_queue(sim, prev, cpu);
        sim_begin_wait(sim, prev, WAIT_PREEMPT, ID_UNKNOWN);
    }
}

static void leave(struct sim *sim, struct sim_thread *thread, char state)
{
    bool sleeps = state == 'S' || state == 'D';
    bool early = sleeps && sim->options.early_wakings && sim_chance(sim, 10);
    int32_t waker_tid = early ? sim_emit_early_waking(sim, thread) : ID_UNKNOWN;
    thread->enqueued = false;
    switch_to(sim, thread->cpu, pick(sim, thread->cpu), state);
    if (early)
        sim_finish_early_waking(sim, thread, waker_tid);
    else if (sleeps)
        sim_after(sim, sim_length_ns(sim, sim->options.sleep_ns), sim_wake,
                  (unsigned)(thread - sim->threads));
}

static bool must_yield(const struct sim *sim, const struct sim_cpu *self,
                       const struct sim_thread *next)
{
    if (rank(next) != rank(self->current) || prio_is_realtime(next->prio))
        return rank(next) < rank(self->current);
    int64_t timeslice_ns = sim->options.timeslice_ns;
    return timeslice_ns &&
           (self->preempt_wanted || sim->now_ns - self->slice_start_ns >= timeslice_ns);
}

static void review_current(struct sim *sim, unsigned cpu)
{
    struct sim_cpu *self = &sim->cpus[cpu];
    struct sim_thread *current = self->current;
    current->burst_left_ns -= sim->now_ns - self->accounted_ns;
    sim_spend(sim, current, sim->now_ns - self->accounted_ns);
    self->accounted_ns = sim->now_ns;
    char state = current->burst_left_ns > 0 ? 'R' : sim_end_burst(sim, current);
    if (state != 'R') {
        leave(sim, current, state);
        return;
    }
    sim_enforce_quotas(sim, current);
    struct sim_thread *next = pick(sim, cpu);
    if (sim_is_throttled(sim, current) || (next && must_yield(sim, self, next)))
        switch_to(sim, cpu, next, 'R');
}

static void decide(struct sim *sim, unsigned cpu)
{
    struct sim_cpu *self = &sim->cpus[cpu];
    /* A timer that an earlier one has replaced does nothing; a held CPU decides when let go. */
    if (self->decision_ns == TIME_UNKNOWN || self->decision_ns > sim->now_ns)
        return;
    self->decision_ns = TIME_UNKNOWN;
    if (sim_is_held(self))
        return;
    struct sim_thread *next;
    if (self->current)
        review_current(sim, cpu);
    else if ((next = pick(sim, cpu)))
        switch_to(sim, cpu, next, 'R');
    self->preempt_wanted = false;
    if (self->current) {
        int64_t delay_ns = MIN(self->current->burst_left_ns, sim_spend(sim, self->current, 0));
        if (sim->options.timeslice_ns)
            delay_ns = MIN(delay_ns, sim->options.timeslice_ns);
        sim_decide_within(sim, cpu, MAX(delay_ns, 1));
    }
}

void sim_decide_within(struct sim *sim, unsigned cpu, int64_t delay_ns)
{
    struct sim_cpu *self = &sim->cpus[cpu];
    if (self->decision_ns != TIME_UNKNOWN && self->decision_ns <= sim->now_ns + delay_ns)
        return;
    self->decision_ns = sim->now_ns + delay_ns;
    sim_after(sim, delay_ns, decide, cpu);
}

void sim_make_eligible(struct sim *sim, struct sim_thread *thread)
{
    struct sim_cpu *self = &sim->cpus[thread->cpu];
    thread->enqueued = true;
    self->preempt_wanted |= self->current && sim_chance(sim, 20);
    if (!self->current && self->decision_ns == TIME_UNKNOWN)
        sim_decide_within(sim, thread->cpu, sim_length_ns(sim, sim->options.idle_exit_ns));
    else if (self->current && (self->preempt_wanted || prio_is_realtime(thread->prio)))
        sim_decide_within(sim, thread->cpu, sim_length_ns(sim, RESCHEDULE_NS));
}

void sim_migrate(struct sim *sim, struct sim_thread *thread, unsigned to, unsigned by_cpu)
{
    struct event event = {.tid = thread->tid,
                          .flags = EVENT_NAMED,
                          .migrate = {(int16_t)thread->cpu, (int16_t)to, thread->comm}};
    sim_emit(sim, EVENT_MIGRATE, by_cpu, event);
    sim_queue(sim, thread, to);
}

/* Pulls the last waiter from a longer queue, throttled or not. */
void sim_balance(struct sim *sim, unsigned cpu)
{
    const struct sim_cpu *other = &sim->cpus[sim_below(sim, sim->options.cpus)];
    struct sim_thread *thread = other->last;
    if (other->queued > sim->cpus[cpu].queued && thread->enqueued &&
        thread->pinned_cpu == CPU_UNKNOWN && !sim->cpus[cpu].stolen) {
        unqueue(sim, thread);
        sim_migrate(sim, thread, cpu, cpu);
        thread->wait.provisional &= !sim_shows(sim, EVENT_MIGRATE);
        sim_make_eligible(sim, thread);
    }
    sim_after(sim, sim_length_ns(sim, MIN(BALANCE_NS, sim->options.run_ns)), sim_balance, cpu);
}
