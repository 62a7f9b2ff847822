/* Chance, timers and the stream. */

#include "support/sim/machine.h"

uint64_t sim_mix(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15); /* SplitMix64 */
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

unsigned sim_below(struct sim *sim, unsigned bound)
{
    return (unsigned)((sim_mix(&sim->random_state) >> 32) * bound >> 32);
}

bool sim_chance(struct sim *sim, unsigned percent)
{
    return sim_below(sim, 100) < percent;
}

int64_t sim_length_ns(struct sim *sim, int64_t mean_ns)
{
    return 1 + (int64_t)(sim_mix(&sim->random_state) % (uint64_t)(2 * mean_ns + 1));
}

void sim_after(struct sim *sim, int64_t delay_ns, sim_action *action, unsigned index)
{
    struct sim_timer timer = {sim->now_ns + delay_ns, action, index};
    size_t at = sim->timers.count;
    *ARRAY_PUSH(sim->timers) = timer;
    struct sim_timer *heap = sim->timers.items;
    for (; at > 0 && heap[(at - 1) / 2].due_ns > timer.due_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = timer;
}

static struct sim_timer take_earliest(struct sim *sim)
{
    struct sim_timer *heap = sim->timers.items;
    size_t count = --sim->timers.count, at = 0;
    struct sim_timer earliest = heap[0], moved = heap[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].due_ns < heap[child].due_ns;
        if (heap[child].due_ns >= moved.due_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return earliest;
}

/* No two actions share a nanosecond, so their order is never in doubt. */
void sim_step(struct sim *sim)
{
    struct sim_timer timer = take_earliest(sim);
    sim->now_ns = MAX(sim->now_ns + 1, timer.due_ns);
    timer.action(sim, timer.index);
}

bool sim_shows(const struct sim *sim, enum event_type type)
{
    return !(sim->options.omitted & SIM_EVENT(type));
}

bool sim_in_gap(const struct sim *sim, unsigned cpu)
{
    return sim->now_ns < sim->cpus[cpu].gap_end_ns;
}

void sim_emit(struct sim *sim, enum event_type type, unsigned cpu, struct event event)
{
    bool survives_gap = type >= EVENT_LOST || type == EVENT_THROTTLE;
    if (!sim_shows(sim, type) || (sim_in_gap(sim, cpu) && !survives_gap))
        return;
    event.time_ns = sim->now_ns;
    event.type = (uint8_t)type;
    event.cpu = (uint16_t)cpu;
    *ARRAY_PUSH(sim->events) = event;
}

void sim_open_gap(struct sim *sim, unsigned unused)
{
    unsigned cpu = sim_below(sim, sim->options.cpus);
    if (!sim_in_gap(sim, cpu)) {
        int64_t end_ns = sim->now_ns + sim_length_ns(sim, sim->options.gap_ns);
        sim->cpus[cpu].gap_end_ns = end_ns;
        sim->last_gap_end_ns = MAX(sim->last_gap_end_ns, end_ns);
        sim->truth.gaps++;
        sim_emit(sim, EVENT_LOST, cpu, (struct event){.lost.until_ns = end_ns});
    }
    sim_after(sim, sim_length_ns(sim, sim->options.between_gaps_ns), sim_open_gap, unused);
}
