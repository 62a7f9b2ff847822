#include "probe/stream/hotplug.h"

#include "probe/stream/machine.h"

void cpu_watch_look(struct cpu_watch *watch, const struct stream_probe *probe, int64_t now_ns,
                    struct trace_facts *facts)
{
    struct cpu_mask online;
    machine_online_cpus(&online);
    struct cpu_mask seen = online;
    for (unsigned cpu = 0; cpu < probe->setup.cpu_count; cpu++) {
        /* A CPU can come and go between two looks. */
        uint64_t stamp = __atomic_load_n(&probe->lanes[cpu].stamp, __ATOMIC_RELAXED);
        bool was_there =
            cpu_mask_has(&watch->online, cpu) || (int64_t)(stamp >> 1) > watch->looked_ns;
        if (was_there && !cpu_mask_has(&online, cpu)) {
            cpu_mask_add(&seen, cpu);
            *ARRAY_PUSH(watch->departed) = cpu;
        }
    }
    if (watch->departed.count || memcmp(&online, &watch->online, sizeof online) != 0) {
        machine_describe_cpus(facts, &seen, probe->setup.cpu_count);
        facts_note(facts,
                   "CPUs went on or off line; the kernel traces nothing on one that is going");
    }
    watch->online = online;
    watch->looked_ns = now_ns;
}
