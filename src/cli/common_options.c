/* The long options that mean the same in every command. */

#include <assert.h>

#include "cli/options.h"

static bool add_pids(void *selection, const char *value, struct error *error)
{
    return selection_add_pids(selection, value, error);
}

static bool add_tids(void *selection, const char *value, struct error *error)
{
    return selection_add_tids(selection, value, error);
}

static bool add_cpus(void *selection, const char *value, struct error *error)
{
    return selection_add_cpus(selection, value, error);
}

static bool set_window(void *selection, const char *value, struct error *error)
{
    return selection_set_window(selection, value, error);
}

static bool add_comm(void *field, const char *value, struct error *error)
{
    (void)error;
    *ARRAY_PUSH(((struct selection *)field)->comms) = value;
    return true;
}

static bool add_cgroup(void *field, const char *value, struct error *error)
{
    if (!*value)
        return fail_usage(error, "--cgroup needs a path, such as /system.slice");
    *ARRAY_PUSH(((struct selection *)field)->cgroups) = value;
    return true;
}

static bool set_from(void *from_wakeup, const char *value, struct error *error)
{
    *(bool *)from_wakeup = strcmp(value, "wakeup") == 0;
    return *(bool *)from_wakeup || strcmp(value, "waking") == 0 ||
           fail_usage(error, "--from takes waking|wakeup, not '%s'", value);
}

#define IN_REQUEST(member) offsetof(struct request, member)

static const struct {
    enum option_group group;
    struct option_spec spec;
} common_options[] = {
    {TAKES_INPUT,
     {"input", 'i', OPTION_PATH, IN_REQUEST(paths[0]), "FILE",
      "read this trace; - is standard input", NULL}},
    {TAKES_LIVE,
     {"duration", 0, OPTION_DURATION, IN_REQUEST(span.duration_ns), "TIME",
      "live: stop after this long, such as 5s", NULL}},
    {TAKES_LIVE,
     {"all", 'a', OPTION_FLAG, IN_REQUEST(all_tasks), NULL,
      "with -- COMMAND: every thread, not only the command's", NULL}},
    {TAKES_LIVE,
     {"irqs", 0, OPTION_FLAG, IN_REQUEST(irqs), NULL, "live: capture hard and soft interrupts too",
      NULL}},
    {TAKES_LIVE,
     {"verbose", 'v', OPTION_FLAG, IN_REQUEST(verbose), NULL, "live: show libbpf's messages",
      NULL}},
    {TAKES_FILTERS,
     {"pid", 0, OPTION_PARSED, IN_REQUEST(selection), "PID,...", "only threads of these processes",
      add_pids}},
    {TAKES_FILTERS,
     {"tid", 0, OPTION_PARSED, IN_REQUEST(selection), "TID,...", "only these threads", add_tids}},
    {TAKES_FILTERS,
     {"comm", 0, OPTION_PARSED, IN_REQUEST(selection), "NAME",
      "only threads of this name; * and ? match any", add_comm}},
    {TAKES_FILTERS,
     {"cgroup", 0, OPTION_PARSED, IN_REQUEST(selection), "PATH",
      "only threads in or below this cgroup", add_cgroup}},
    {TAKES_FILTERS,
     {"cpu", 0, OPTION_PARSED, IN_REQUEST(selection), "LIST", "only on these CPUs, such as 0,2-5",
      add_cpus}},
    {TAKES_WINDOW,
     {"time", 0, OPTION_PARSED, IN_REQUEST(selection), "START,END",
      "only this window, in seconds; +1.5 counts from the start", set_window}},
    {TAKES_FILTERS,
     {"from", 0, OPTION_PARSED, IN_REQUEST(from_wakeup), "waking|wakeup",
      "the event that starts a sleeper's wait", set_from}},
    {TAKES_FORMAT,
     {"format", 0, OPTION_CHOICE, IN_REQUEST(format), "text|json|csv", "json is one object a line",
      NULL}},
    {TAKES_SYMBOLS,
     {"kallsyms", 0, OPTION_PATH, IN_REQUEST(read.kallsyms_path), "FILE",
      "the traced kernel's /proc/kallsyms", NULL}},
    {TAKES_SYMBOLS,
     {"vmlinux", 0, OPTION_PATH, IN_REQUEST(read.vmlinux_path), "FILE",
      "the traced kernel's image, with symbols", NULL}},
    {TAKES_SYMBOLS,
     {"symfs", 0, OPTION_PATH, IN_REQUEST(read.symfs_path), "DIR",
      "look for the traced programs below this folder", NULL}},
};

static struct offered_option offer_by_name(const struct command *command, const char *name)
{
    for (const struct option_spec *spec = command->options; spec->name; spec++)
        if (spec->kind < OPTION_COMMON && strcmp(spec->name, name) == 0)
            return (struct offered_option){.spec = spec, .help = spec->help};
    size_t i = 0;
    while (strcmp(common_options[i].spec.name, name) != 0) {
        i++;
        assert(i < COUNT_OF(common_options));
    }
    const struct option_spec *spec = &common_options[i].spec;
    return (struct offered_option){.spec = spec, .help = spec->help, .common = true};
}

size_t offered_options(const struct command *command, struct offered_option options[MOST_OPTIONS])
{
    size_t count = 0;
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++) {
        bool synonym = spec->kind == OPTION_SYNONYM;
        struct offered_option option =
            offer_by_name(command, synonym ? spec->value_name : spec->name);
        option.name = spec->name;
        option.letter = spec->letter;
        option.help = spec->help || synonym ? spec->help : option.help;
        options[count++] = option;
    }
    size_t own = count;
    for (size_t i = 0; i < COUNT_OF(common_options); i++) {
        const struct option_spec *spec = &common_options[i].spec;
        struct offered_option option = {spec->name, spec, spec->help, spec->letter, true};
        bool offered = command->groups & common_options[i].group;
        for (size_t k = 0; k < own; k++) {
            offered &= strcmp(options[k].name, spec->name) != 0;
            if (options[k].letter == option.letter)
                option.letter = 0;
        }
        if (offered)
            options[count++] = option;
    }
    assert(count < MOST_OPTIONS);
    return count;
}
