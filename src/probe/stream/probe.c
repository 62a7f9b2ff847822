#include "probe/stream/probe.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "probe/loader.h"
#include "trace/source.h"

/* bpftool wrote it, to looser rules than ours. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "stream.skel.h"
#pragma GCC diagnostic pop

/* In records. All the lanes together take 16 MiB up to 128 CPUs, and 128 KiB each from there. */
#define ALL_LANES (1U << 20)
#define LARGEST_LANE (1U << 18)
#define SMALLEST_LANE (1U << 13)
/* What the reader takes at one time, over all CPUs: a fraction of a millisecond's work. */
#define BURST_RECORDS 16384U
#define SMALLEST_BELL 256U

#define RING_BYTES (1U << 20)
#define CPUS_PER_RING_SIZE 32
#define STACK_RING_BYTES (8U << 20)

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86 true
#else
#define IS_X86 false
#endif

static unsigned online_count(const struct probe_plan *plan, unsigned cpu_count)
{
    unsigned count = 0;
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        count += cpu_mask_has(plan->online_cpus, cpu);
    return MAX(count, 1);
}

/* Firmware often announces many CPUs that never come, so those offline get little. */
static unsigned lane_size(const struct stream_probe *probe, const struct probe_plan *plan,
                          unsigned online, unsigned lane)
{
    if (!cpu_mask_has(plan->online_cpus, lane % probe->setup.cpu_count))
        return SMALLEST_LANE / 2;
    unsigned size = LARGEST_LANE;
    while (size > SMALLEST_LANE && size * online > ALL_LANES)
        size /= 2;
    return lane < probe->setup.cpu_count ? size : size / 4;
}

static void choose_programs(struct stream_bpf *skeleton, unsigned wants)
{
    struct bpf_program *program = NULL;
    while ((program = bpf_object__next_program(skeleton->obj, program))) {
        const char *name = bpf_program__name(program);
        if (!strncmp(name, "irq_", strlen("irq_")))
            bpf_program__set_autoload(program, wants & WANT_IRQS);
        if (!strncmp(name, "x86_", strlen("x86_")))
            bpf_program__set_autoload(program, wants & WANT_IRQS && IS_X86);
    }
    bpf_program__set_autoload(skeleton->progs.stream_wakeup, wants & WANT_WAKEUPS);
}

static void *share(struct shared_memory *memory, const struct bpf_map *map, int protection)
{
    size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
    void *start = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);
    if (start != MAP_FAILED)
        *memory = (struct shared_memory){start, size};
    return memory->start;
}

static struct stream_setup plan_setup(const struct probe_plan *plan, unsigned cpu_count)
{
    unsigned online = online_count(plan, cpu_count);
    unsigned ring_bytes = online > CPUS_PER_RING_SIZE ? 2 * RING_BYTES : RING_BYTES;
    return (struct stream_setup){
        .cpu_count = cpu_count,
        .mask_words = (cpu_count + 63) / 64,
        .bell_records = MAX(BURST_RECORDS / online, SMALLEST_BELL),
        .ring_bytes = plan->wants & WANT_STACKS ? STACK_RING_BYTES : ring_bytes,
        .cgroup_v1 = plan->cgroup_v1,
        .stacks = (plan->wants & WANT_STACKS) != 0,
    };
}

static bool load(struct stream_probe *probe, const struct probe_plan *plan)
{
    struct stream_bpf *skeleton = probe->skeleton;
    unsigned online = online_count(plan, probe->setup.cpu_count), record_count = 0;
    for (unsigned i = 0; i < probe->lane_count; i++)
        record_count += lane_size(probe, plan, online, i);
    skeleton->rodata->setup = probe->setup;
    choose_programs(skeleton, plan->wants);
    if (bpf_map__set_max_entries(skeleton->maps.lanes, probe->lane_count) ||
        bpf_map__set_max_entries(skeleton->maps.records, record_count) ||
        bpf_map__set_max_entries(skeleton->maps.notes, probe->setup.ring_bytes) ||
        stream_bpf__load(skeleton))
        return false;

    probe->control = &skeleton->bss->control;
    probe->notes_fd = bpf_map__fd(skeleton->maps.notes);
    probe->lanes = share(&probe->lane_memory, skeleton->maps.lanes, PROT_READ | PROT_WRITE);
    probe->records = share(&probe->record_memory, skeleton->maps.records, PROT_READ);
    if (!probe->lanes || !probe->records)
        return false;
    for (unsigned i = 0, first = 0; i < probe->lane_count; first += probe->lanes[i++].size) {
        probe->lanes[i].first = first;
        probe->lanes[i].size = lane_size(probe, plan, online, i);
    }
    return true;
}

static bool open_and_load(struct stream_probe *probe, const struct probe_plan *plan,
                          struct error *error)
{
    struct loader loader;
    loader_begin(&loader, plan->verbose);
    struct stream_bpf *skeleton = probe->skeleton = stream_bpf__open_opts(&loader.open_options);
    bool ok = skeleton ? loader_study_kernel(&loader, skeleton->obj, &skeleton->rodata->kernel_view,
                                             error)
                       : loader_fail(error, "open");
    ok = ok && (load(probe, plan) || loader_fail(error, "load"));
    loader_end(&loader);
    return ok;
}

struct stream_probe *stream_probe_attach(const struct probe_plan *plan, struct error *error)
{
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count <= 0 || cpu_count > CPU_LIMIT) {
        fail(error, "live tracing needs /sys/devices/system/cpu/possible, with at most %d CPUs",
             CPU_LIMIT);
        return NULL;
    }
    struct stream_probe *probe = xcalloc(1, sizeof *probe);
    probe->setup = plan_setup(plan, (unsigned)cpu_count);
    probe->traces_irqs = plan->wants & WANT_IRQS;
    probe->lane_count = probe->setup.cpu_count * (probe->traces_irqs ? 2 : 1);
    if (open_and_load(probe, plan, error) &&
        (stream_bpf__attach(probe->skeleton) == 0 || loader_fail(error, "attach")))
        return probe;
    stream_probe_free(probe);
    return NULL;
}

static void unshare_memory(struct shared_memory memory)
{
    if (memory.start)
        munmap(memory.start, memory.size);
}

void stream_probe_free(struct stream_probe *probe)
{
    if (!probe)
        return;
    unshare_memory(probe->lane_memory);
    unshare_memory(probe->record_memory);
    stream_bpf__destroy(probe->skeleton);
    free(probe);
}

int stream_probe_snapshot(const struct stream_probe *probe)
{
    return bpf_iter_create(bpf_link__fd(probe->skeleton->links.stream_snapshot));
}

uint64_t stream_probe_missed_wakeups(const struct stream_probe *probe)
{
    return loader_program_misses(probe->skeleton->progs.stream_waking) +
           loader_program_misses(probe->skeleton->progs.stream_wakeup);
}

uint64_t stream_probe_other_misses(const struct stream_probe *probe)
{
    uint64_t all = loader_recursion_misses(probe->skeleton->obj);
    uint64_t wakeups = stream_probe_missed_wakeups(probe);
    return all > wakeups ? all - wakeups : 0;
}
