/* Writes a run of the simulated scheduler to standard output, as a trace. */

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "source/swy/file.h"
#include "source/swy/writer.h"
#include "support/simulator.h"

#define USAGE                                                                                      \
    "usage: simulate text|swy [--random SEED] [--switches N] [--SETTING VALUE]...\n"               \
    "Settings are named after the members of struct sim_options: --cpus 8 --sleep 20us\n"

/* What each CPU is running, for the start of its lines. */
static struct {
    int32_t tid;
    struct comm comm;
} running[CPU_LIMIT];

static void begin_line(const struct event *event, enum context context, const char *name)
{
    int32_t tid = running[event->cpu].tid;
    char flag = context == CONTEXT_HARDIRQ ? 'h' : context == CONTEXT_SOFTIRQ ? 's' : '.';
    printf("%16s-%-7d [%03d] d.%c2. %5" PRId64 ".%09" PRId64 ": %s: ",
           tid == IDLE_TID ? "<idle>" : running[event->cpu].comm.text, tid, event->cpu, flag,
           event->time_ns / NS_PER_S, event->time_ns % NS_PER_S, name);
}

static void print_switch(const struct event *event)
{
    begin_line(event, CONTEXT_TASK, "sched_switch");
    printf("prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%c%s ==> "
           "next_comm=%s next_pid=%d next_prio=%d\n",
           event->switched.prev_comm.text, event->tid, event->switched.prev_prio,
           event->switched.prev_state, event->flags & EVENT_PREEMPTED ? "+" : "",
           event->switched.next_comm.text, event->switched.next_tid, event->switched.next_prio);
    running[event->cpu].tid = event->switched.next_tid;
    running[event->cpu].comm = event->switched.next_comm;
}

static void print_wake(const struct event *event, const char *name)
{
    begin_line(event, event->wake.context, name);
    printf("comm=%s pid=%d prio=%d target_cpu=%03d\n", event->wake.comm.text, event->tid,
           event->wake.prio, event->wake.target_cpu);
}

static void print_irq(const struct event *event)
{
    bool enters = event->type == EVENT_IRQ_ENTER;
    if (event->irq.context == CONTEXT_SOFTIRQ) {
        begin_line(event, CONTEXT_SOFTIRQ, enters ? "softirq_entry" : "softirq_exit");
        printf("vec=%d [action=%s]\n", event->irq.number, event->irq.name.text);
    } else if (enters) {
        begin_line(event, CONTEXT_HARDIRQ, "irq_handler_entry");
        printf("irq=%d name=%s\n", event->irq.number, event->irq.name.text);
    } else {
        begin_line(event, CONTEXT_HARDIRQ, "irq_handler_exit");
        printf("irq=%d ret=handled\n", event->irq.number);
    }
}

static void print_event(const struct event *event)
{
    const char *current = running[event->cpu].comm.text;
    switch (event->type) {
    case EVENT_SWITCH:
        print_switch(event);
        break;
    case EVENT_WAKING:
        print_wake(event, "sched_waking");
        break;
    case EVENT_WAKEUP:
        print_wake(event, "sched_wakeup");
        break;
    case EVENT_WAKEUP_NEW:
        print_wake(event, "sched_wakeup_new");
        break;
    case EVENT_MIGRATE:
        begin_line(event, CONTEXT_TASK, "sched_migrate_task");
        printf("comm=%s pid=%d prio=120 orig_cpu=%d dest_cpu=%d\n", event->migrate.comm.text,
               event->tid, event->migrate.from_cpu, event->migrate.to_cpu);
        break;
    case EVENT_FORK:
        begin_line(event, CONTEXT_TASK, "sched_process_fork");
        printf("comm=%s pid=%d child_comm=%s child_pid=%d\n", current, event->fork.parent_tid,
               event->fork.comm.text, event->tid);
        break;
    case EVENT_EXEC:
        running[event->cpu].tid = event->tid;
        begin_line(event, CONTEXT_TASK, "sched_process_exec");
        printf("filename=/bin/job pid=%d old_pid=%d\n", event->tid, event->exec.old_tid);
        break;
    case EVENT_EXIT:
        begin_line(event, CONTEXT_TASK, "sched_process_exit");
        printf("comm=%s pid=%d prio=120\n", current, event->tid);
        break;
    case EVENT_IRQ_ENTER:
    case EVENT_IRQ_EXIT:
        print_irq(event);
        break;
    default: /* ftrace has no such event */
        break;
    }
}

static bool write_text(struct source *source, struct error *error)
{
    printf("# tracer: nop\n#\n# entries-in-buffer/entries-written: 0/0   #P:%u\n#\n",
           source->facts.cpu_count);
    struct event batch[EVENT_BATCH];
    for (ssize_t count; (count = source->read(source, batch, error)) > 0;)
        for (ssize_t i = 0; i < count; i++)
            print_event(&batch[i]);
    return (fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(error, "cannot write");
}

static bool write_swy(struct source *source, struct error *error)
{
    struct swy_file *file = swy_file_new(STDOUT_FILENO, &source->facts);
    struct swy_writer *writer = swy_writer_new(source->facts.stacks, swy_file_sink(file));
    struct event batch[EVENT_BATCH];
    for (ssize_t count; (count = source->read(source, batch, error)) > 0;)
        swy_writer_add(writer, batch, (size_t)count);
    swy_writer_flush(writer);
    bool written = swy_file_finish(file, error);
    swy_writer_free(writer);
    swy_file_free(file);
    return written;
}

static bool set(struct sim_options *options, const char *name, const char *text)
{
    const struct {
        const char *name;
        unsigned *count;
        int64_t *length_ns;
    } settings[] = {
        {"--cpus", .count = &options->cpus},
        {"--threads", .count = &options->threads},
        {"--threads-per-process", .count = &options->threads_per_process},
        {"--children", .count = &options->children},
        {"--cgroups", .count = &options->cgroups},
        {"--realtime-percent", .count = &options->realtime_percent},
        {"--pinned-percent", .count = &options->pinned_percent},
        {"--run", .length_ns = &options->run_ns},
        {"--sleep", .length_ns = &options->sleep_ns},
        {"--idle-exit", .length_ns = &options->idle_exit_ns},
        {"--timeslice", .length_ns = &options->timeslice_ns},
        {"--quota", .length_ns = &options->quota_ns},
        {"--period", .length_ns = &options->period_ns},
        {"--irq", .length_ns = &options->irq_ns},
        {"--steal", .length_ns = &options->steal_ns},
        {"--undisturbed", .length_ns = &options->undisturbed_ns},
    };
    int64_t value = 0;
    bool is_count = parse_count(text, INT32_MAX, &value);
    if (strcmp(name, "--random") == 0) {
        *options = sim_random_options((uint64_t)value);
        return is_count;
    }
    if (strcmp(name, "--switches") == 0) {
        options->switches = (uint64_t)value;
        return is_count;
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(name, settings[i].name) != 0)
            continue;
        if (settings[i].length_ns)
            return parse_duration(text, 1, settings[i].length_ns);
        *settings[i].count = (unsigned)value;
        return is_count;
    }
    return false;
}

static bool is_sound(const struct sim_options *options)
{
    return options->cpus > 0 && options->cpus <= CPU_LIMIT && options->threads > 0 &&
           options->threads_per_process > 0 && (!options->quota_ns || options->period_ns);
}

int main(int argc, char **argv)
{
    struct sim_options options = sim_plain_options(1);
    bool understood = argc % 2 == 0 && (!strcmp(argv[1], "text") || !strcmp(argv[1], "swy"));
    for (int i = 2; understood && i < argc; i += 2)
        understood = set(&options, argv[i], argv[i + 1]);
    if (!understood || !is_sound(&options))
        return fputs(USAGE, stderr), 2;

    options.keep = SIM_KEEP_NOTHING;
    struct source *source = sim_open(&options);
    struct error error;
    bool written = (strcmp(argv[1], "text") ? write_swy : write_text)(source, &error);
    source->close(source);
    if (!written)
        fprintf(stderr, "simulate: %s\n", error.message);
    return !written;
}
