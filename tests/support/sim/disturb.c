/* What holds a CPU without a switch: interrupts, and the hypervisor. */

#include "support/sim/machine.h"

#define NETWORK_IRQ 24
#define NET_RX_VECTOR 3

bool sim_is_held(const struct sim_cpu *cpu)
{
    return cpu->in_hardirq || cpu->in_softirq || cpu->stolen;
}

static void set_handler(struct sim *sim, unsigned cpu, enum context context, bool inside)
{
    bool hard = context == CONTEXT_HARDIRQ;
    sim_settle(sim, cpu);
    *(hard ? &sim->cpus[cpu].in_hardirq : &sim->cpus[cpu].in_softirq) = inside;
    struct event event = {
        .flags = inside ? EVENT_NAMED : 0,
        .irq = {(uint8_t)context, hard ? NETWORK_IRQ : NET_RX_VECTOR,
                hard ? (struct comm){"eth0"} : (struct comm){"NET_RX"}},
    };
    sim_emit(sim, inside ? EVENT_IRQ_ENTER : EVENT_IRQ_EXIT, cpu, event);
}

static void let_go(struct sim *sim, unsigned cpu)
{
    if (sim->cpus[cpu].current || sim->cpus[cpu].queued)
        sim_decide_within(sim, cpu, 1);
    sim_after(sim, sim_length_ns(sim, sim->options.undisturbed_ns), sim_disturb, cpu);
}

static void end_hardirq(struct sim *sim, unsigned cpu);

static void begin_hardirq(struct sim *sim, unsigned cpu)
{
    set_handler(sim, cpu, CONTEXT_HARDIRQ, true);
    sim_after(sim, sim_length_ns(sim, sim->options.irq_ns), end_hardirq, cpu);
}

static void end_softirq(struct sim *sim, unsigned cpu)
{
    set_handler(sim, cpu, CONTEXT_SOFTIRQ, false);
    let_go(sim, cpu);
}

/* A softirq may follow, and another hard interrupt may cut into that. */
static void end_hardirq(struct sim *sim, unsigned cpu)
{
    set_handler(sim, cpu, CONTEXT_HARDIRQ, false);
    if (!sim->cpus[cpu].in_softirq) {
        if (sim_chance(sim, 50)) {
            let_go(sim, cpu);
            return;
        }
        set_handler(sim, cpu, CONTEXT_SOFTIRQ, true);
    }
    sim_action *next = sim_chance(sim, 25) ? begin_hardirq : end_softirq;
    sim_after(sim, sim_length_ns(sim, sim->options.irq_ns), next, cpu);
}

static void end_steal(struct sim *sim, unsigned cpu)
{
    sim_settle(sim, cpu);
    sim->cpus[cpu].stolen = false;
    sim_emit(sim, EVENT_STEAL, cpu,
             (struct event){.steal.stolen_ns = sim->now_ns - sim->cpus[cpu].stolen_since_ns});
    let_go(sim, cpu);
}

void sim_disturb(struct sim *sim, unsigned cpu)
{
    if (sim->options.irq_ns && (!sim->options.steal_ns || sim_chance(sim, 50))) {
        begin_hardirq(sim, cpu);
        return;
    }
    sim_settle(sim, cpu);
    sim->cpus[cpu].stolen = true;
    sim->cpus[cpu].stolen_since_ns = sim->now_ns;
    sim_after(sim, sim_length_ns(sim, sim->options.steal_ns), end_steal, cpu);
}
