#include "probe/stream/machine.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "trace/selection.h"

#define CPUS "/sys/devices/system/cpu"

/* The file's first line, which the caller frees; NULL if it has none. */
static char *read_line(const char *path)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    if (file && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
    } else {
        free(line);
        line = NULL;
    }
    if (file)
        fclose(file);
    return line;
}

static bool read_cpu_list(const char *path, struct cpu_mask *mask)
{
    char *list = read_line(path);
    *mask = (struct cpu_mask){0};
    bool parsed = list && cpu_mask_parse(mask, list);
    free(list);
    return parsed;
}

void machine_online_cpus(struct cpu_mask *online)
{
    if (!read_cpu_list(CPUS "/online", online))
        memset(online, 0xff, sizeof *online);
}

static void read_topology_id(unsigned cpu, const char *name, int32_t *id)
{
    char path[96];
    snprintf(path, sizeof path, CPUS "/cpu%u/topology/%s", cpu, name);
    char *text = read_line(path);
    int64_t number;
    if (text && parse_count(text, INT32_MAX, &number))
        *id = (int32_t)number;
    free(text);
}

static void describe_nodes(struct trace_facts *facts)
{
    static const char prefix[] = "/sys/devices/system/node/node";
    glob_t found;
    if (glob("/sys/devices/system/node/node[0-9]*/cpulist", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct cpu_mask cpus;
        read_cpu_list(found.gl_pathv[i], &cpus);
        for (unsigned cpu = 0; cpu < facts->topology.count; cpu++)
            if (cpu_mask_has(&cpus, cpu))
                facts->topology.items[cpu].node =
                    (int32_t)strtol(found.gl_pathv[i] + strlen(prefix), NULL, 10);
    }
    globfree(&found);
}

void machine_describe_cpus(struct trace_facts *facts, const struct cpu_mask *online,
                           unsigned possible_count)
{
    for (unsigned cpu = 0; cpu < possible_count; cpu++) {
        if (!cpu_mask_has(online, cpu))
            continue;
        while (facts->topology.count <= cpu)
            *ARRAY_PUSH(facts->topology) = (struct cpu_place){ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN};
        read_topology_id(cpu, "core_id", &facts->topology.items[cpu].core);
        read_topology_id(cpu, "physical_package_id", &facts->topology.items[cpu].package);
    }
    facts->cpu_count = (unsigned)facts->topology.count;
    describe_nodes(facts);
}

void machine_describe_kernel(struct trace_facts *facts)
{
    struct utsname system;
    if (uname(&system) == 0)
        snprintf(facts->kernel_release, sizeof facts->kernel_release, "%s", system.release);
    snprintf(facts->clock, sizeof facts->clock, "monotonic");
    facts->has_wall_clock = true;
    facts->wall_offset_ns = wall_now_ns() - monotonic_now_ns();
    char *state = read_line("/sys/kernel/sched_ext/state");
    facts->sched_ext = state && !strcmp(state, "enabled");
    free(state);
}

uint32_t machine_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (uint32_t)status.st_ino : 0;
}
