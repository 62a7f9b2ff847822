/* Cgroups, whose quota is one pool for the machine and whose throttling is CPU by CPU. */

#include "support/sim/machine.h"

#define UNTHROTTLE_TO_RUN_NS 2000

static void announce(struct sim *sim, unsigned index)
{
    struct sim_cgroup *cgroup = &sim->cgroups[index];
    for (size_t i = 0; i < cgroup->news.count; i++) {
        struct sim_throttle span = cgroup->news.items[i];
        sim_emit(sim, EVENT_THROTTLE, span.cpu,
                 (struct event){.throttle = {index + 1, span.start_ns, span.end_ns}});
    }
    cgroup->news.count = 0;
}

void sim_announce_throttles(struct sim *sim, unsigned cgroup)
{
    for (; cgroup != SIM_ROOT_CGROUP; cgroup = sim->cgroups[cgroup].parent)
        announce(sim, cgroup);
}

/* News of a span's end replaces news of its start that is still unsent. */
static void note(struct sim *sim, unsigned index, struct sim_throttle span)
{
    struct sim_cgroup *cgroup = &sim->cgroups[index];
    size_t at = 0;
    while (at < cgroup->news.count && (cgroup->news.items[at].cpu != span.cpu ||
                                       cgroup->news.items[at].start_ns != span.start_ns))
        at++;
    *(at < cgroup->news.count ? &cgroup->news.items[at] : ARRAY_PUSH(cgroup->news)) = span;
    if (!sim->options.late_throttle_news)
        announce(sim, index);
}

static void refill(struct sim *sim, unsigned index)
{
    struct sim_cgroup *cgroup = &sim->cgroups[index];
    cgroup->left_ns = cgroup->quota_ns;
    for (unsigned cpu = 0; cpu < sim->options.cpus; cpu++) {
        int64_t since_ns = cgroup->throttled_since_ns[cpu];
        if (since_ns == TIME_UNKNOWN)
            continue;
        sim_settle(sim, cpu);
        cgroup->throttled_since_ns[cpu] = TIME_UNKNOWN;
        note(sim, index, (struct sim_throttle){cpu, since_ns, sim->now_ns});
        sim_decide_within(sim, cpu, sim_length_ns(sim, UNTHROTTLE_TO_RUN_NS));
    }
    sim_after(sim, sim->options.period_ns, refill, index);
}

void sim_make_cgroups(struct sim *sim)
{
    const struct sim_options *options = &sim->options;
    sim->cgroups = xcalloc(options->cgroups + 1, sizeof *sim->cgroups);
    for (unsigned index = 0; index <= options->cgroups; index++) {
        struct sim_cgroup *cgroup = &sim->cgroups[index];
        bool is_root = index == SIM_ROOT_CGROUP, limited = options->quota_ns && index % 3 != 0;
        cgroup->parent = sim_chance(sim, 50) ? sim_below(sim, index) : SIM_ROOT_CGROUP;
        const char *above = cgroup->parent ? sim->cgroups[cgroup->parent].path : "";
        cgroup->path = is_root ? xstrdup("/") : xformat("%s/group%u", above, index);
        cgroup->quota_ns = cgroup->left_ns = limited ? options->quota_ns : TIME_UNKNOWN;
        cgroup->throttled_since_ns = xcalloc(options->cpus, sizeof(int64_t));
        for (unsigned cpu = 0; cpu < options->cpus; cpu++)
            cgroup->throttled_since_ns[cpu] = TIME_UNKNOWN;
        struct cgroup_settings settings = {
            .id = index + 1,
            .parent_id = is_root ? NO_CGROUP : cgroup->parent + 1,
            .path = cgroup->path,
            .quota_ns = cgroup->quota_ns,
            .period_ns = limited ? options->period_ns : TIME_UNKNOWN,
            .weight = 100,
        };
        sim_emit(sim, EVENT_CGROUP, 0, (struct event){.cgroup = settings});
        if (limited)
            sim_after(sim, sim_length_ns(sim, options->period_ns / 2), refill, index);
    }
}

int64_t sim_spend(struct sim *sim, const struct sim_thread *thread, int64_t ran_ns)
{
    int64_t least_ns = TIME_MAX;
    for (unsigned at = thread->cgroup; at != SIM_ROOT_CGROUP; at = sim->cgroups[at].parent) {
        struct sim_cgroup *cgroup = &sim->cgroups[at];
        if (cgroup->quota_ns == TIME_UNKNOWN)
            continue;
        cgroup->left_ns -= ran_ns;
        least_ns = MIN(least_ns, cgroup->left_ns);
    }
    return least_ns;
}

void sim_enforce_quotas(struct sim *sim, const struct sim_thread *thread)
{
    for (unsigned at = thread->cgroup; at != SIM_ROOT_CGROUP; at = sim->cgroups[at].parent) {
        struct sim_cgroup *cgroup = &sim->cgroups[at];
        if (cgroup->quota_ns == TIME_UNKNOWN || cgroup->left_ns > 0 ||
            cgroup->throttled_since_ns[thread->cpu] != TIME_UNKNOWN)
            continue;
        sim_settle(sim, thread->cpu);
        cgroup->throttled_since_ns[thread->cpu] = sim->now_ns;
        note(sim, at, (struct sim_throttle){thread->cpu, sim->now_ns, TIME_UNKNOWN});
    }
}

bool sim_is_throttled(const struct sim *sim, const struct sim_thread *thread)
{
    for (unsigned at = thread->cgroup; at != SIM_ROOT_CGROUP; at = sim->cgroups[at].parent)
        if (sim->cgroups[at].throttled_since_ns[thread->cpu] != TIME_UNKNOWN)
            return true;
    return false;
}
