#include "render/export/trace_packets.h"

#include <stdio.h>

#include "render/export/protobuf.h"
#include "source/perfetto/states.h"

/* Perfetto decodes task states by the version, so one with other bits cannot be passed on. */
#define STAND_IN_RELEASE "5.0.0-schedwhy"
#define MASK_TEXT_SIZE (CPU_LIMIT / 32 * 9 + 1)

static void write_system_info(struct out *out, const struct engine *engine)
{
    const struct trace_facts *facts = engine_facts(engine);
    uint8_t *info = begin_message(begin_packet(out, LONGEST_TEXT_FIELD), PACKET_SYSTEM_INFO);
    uint8_t *names = begin_message(info, SYSTEM_UTSNAME);
    uint8_t *at = put_text(names, UTSNAME_SYSNAME, "Linux");
    at = put_text(at, UTSNAME_RELEASE,
                  states_are_current(facts->kernel_release) ? facts->kernel_release
                                                            : STAND_IN_RELEASE);
    at = put_number(end_message(names, at), SYSTEM_NUM_CPUS,
                    MAX(facts->cpu_count, engine_totals(engine)->cpu_count));
    end_packet(out, SEQUENCE_FACTS, end_message(info, at));
}

static uint8_t *put_clock(uint8_t *at, int id, int64_t time_ns)
{
    uint8_t *clock = begin_short(at, SNAPSHOT_CLOCK);
    at = put_number(clock, SNAPSHOT_CLOCK_ID, id);
    return end_short(clock, put_number(at, SNAPSHOT_CLOCK_TIMESTAMP, time_ns));
}

static void write_wall_clock(struct out *out, const struct engine *engine)
{
    const struct trace_facts *facts = engine_facts(engine);
    int64_t start_ns = engine_covered(engine).start_ns, wall_ns;
    if (!facts->has_wall_clock ||
        __builtin_add_overflow(start_ns, facts->wall_offset_ns, &wall_ns) || wall_ns < 0)
        return;
    uint8_t *snapshot = begin_message(begin_packet(out, LONGEST_TEXT), PACKET_CLOCK_SNAPSHOT);
    uint8_t *at = put_clock(snapshot, BUILTIN_CLOCK_BOOTTIME, start_ns);
    at = put_clock(at, BUILTIN_CLOCK_REALTIME, wall_ns);
    end_packet(out, SEQUENCE_FACTS, end_message(snapshot, at));
}

/* As tracefs has it: groups of 32 CPUs in hex, the highest first. */
static uint8_t *put_cpu_mask(uint8_t *at, const struct cpu_mask *mask)
{
    char text[MASK_TEXT_SIZE] = "";
    size_t length = 0;
    for (size_t group = CPU_LIMIT / 32; group--;) {
        unsigned bits = (uint32_t)(mask->words[group / 2] >> group % 2 * 32);
        if (bits || length || !group)
            length += (size_t)snprintf(text + length, sizeof text - length, length ? ",%08x" : "%x",
                                       bits);
    }
    return put_bytes(at, FTRACE_CONFIG_CPU_MASK, text, length);
}

/* It has only what changes how the events are to be read. */
static void write_config(struct out *out, const struct trace_facts *facts)
{
    uint8_t *config =
        begin_message(begin_packet(out, MASK_TEXT_SIZE + LONGEST_TEXT), PACKET_TRACE_CONFIG);
    uint8_t *source = begin_message(config, CONFIG_DATA_SOURCE);
    uint8_t *settings = begin_message(source, DATA_SOURCE_CONFIG);
    uint8_t *ftrace =
        begin_message(put_text(settings, SOURCE_CONFIG_NAME, "linux.ftrace"), SOURCE_CONFIG_FTRACE);
    uint8_t *at = put_text(ftrace, FTRACE_CONFIG_EVENT, "sched/sched_switch");
    if (facts->observes_migrations)
        at = put_text(at, FTRACE_CONFIG_EVENT, "sched/sched_migrate_task");
    /* Sources do not say which tasks were chosen. */
    if (facts->some_tasks_missing)
        at = put_number(at, FTRACE_CONFIG_TID, IDLE_TID);
    if (facts->some_cpus_missing)
        at = put_cpu_mask(at, &facts->recorded_cpus);
    at = end_message(source, end_message(settings, end_message(ftrace, at)));
    end_packet(out, SEQUENCE_FACTS, end_message(config, at));
}

void write_trace_facts(struct out *out, const struct engine *engine)
{
    write_system_info(out, engine);
    write_wall_clock(out, engine);
    write_config(out, engine_facts(engine));
}

static uint8_t *begin_tree(struct out *out, int64_t time_ns)
{
    uint8_t *at = begin_packet(out, 2 * (size_t)LONGEST_TEXT_FIELD);
    return begin_message(put_number(at, PACKET_TIMESTAMP, time_ns), PACKET_PROCESS_TREE);
}

void write_thread_entry(struct out *out, int64_t time_ns, const struct task_id *task)
{
    uint8_t *tree = begin_tree(out, time_ns), *entry = begin_short(tree, TREE_THREAD);
    uint8_t *at = put_number(entry, TREE_THREAD_TID, task->tid);
    at = end_short(entry, put_number(at, TREE_THREAD_TGID, task->pid));
    end_packet(out, SEQUENCE_FACTS, end_message(tree, at));
}

void write_process_entry(struct out *out, int64_t time_ns, int32_t pid, int32_t parent_pid,
                         const char *name)
{
    uint8_t *tree = begin_tree(out, time_ns), *entry = begin_message(tree, TREE_PROCESS);
    uint8_t *at = put_number(entry, PROCESS_PID, pid);
    if (parent_pid > 0)
        at = put_number(at, PROCESS_PARENT_PID, parent_pid);
    at = end_message(entry, put_text(at, PROCESS_CMDLINE, name));
    end_packet(out, SEQUENCE_FACTS, end_message(tree, at));
}
