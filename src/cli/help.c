#include "cli/help.h"

#include "render/wrap.h"

#define HELP_WIDTH 80
#define OPTION_HELP_COLUMN 28

const struct offered_option help_option = {
    .name = "help",
    .letter = 'h',
    .spec = &(const struct option_spec){.kind = OPTION_FLAG},
    .help = "show this help",
};

const struct example overview_examples[] = {
    {"sudo schedwhy", "Watch for five seconds and give a verdict."},
    {"schedwhy perf.data", "The same from a trace."},
    {"sudo schedwhy slower -P 5000", "Each wait over 5 ms, as it ends."},
    {0},
};

static void put_examples(struct out *out, const struct example *example)
{
    out_text(out, "\nexamples:\n");
    for (; example->line; example++) {
        out_printf(out, "  %s\n      ", example->line);
        out_wrapped(out, example->meaning, 6, HELP_WIDTH);
    }
}

void help_overview(struct out *out)
{
    out_text(out,
             "schedwhy: how long threads waited for a CPU, why, and who is to blame\n\n"
             "usage: schedwhy [COMMAND] [OPTIONS] [TRACE | -- PROGRAM ARGS...]\n\n"
             "With no COMMAND it runs check. With no TRACE it watches this machine, as root.\n\n"
             "commands:\n");
    for (const struct command *const *command = commands; *command; command++)
        out_printf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    put_examples(out, overview_examples);
    out_text(out, "\n`schedwhy COMMAND --help` has the options and more examples.\n");
}

static void put_option(struct out *out, const struct offered_option *option)
{
    const char *value = option->spec->value_name;
    char *left = xformat("  %c%c%c --%s%s%s", option->letter ? '-' : ' ',
                         option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
                         option->name, value ? " " : "", value ? value : "");
    int used = (int)strlen(left);
    out_text(out, left);
    free(left);
    if (used + 2 > OPTION_HELP_COLUMN) {
        out_char(out, '\n');
        used = 0;
    }
    out_repeat(out, ' ', OPTION_HELP_COLUMN - used);
    if (option->help)
        out_wrapped(out, option->help, OPTION_HELP_COLUMN, HELP_WIDTH);
    else
        out_printf(out, "the same as --%s\n", option->spec->name);
}

void help_command(struct out *out, const struct command *command, const char *invoked)
{
    out_printf(out, "usage: %s [OPTIONS]%s%s\n\n", invoked, command->operands ? " " : "",
               command->operands ? command->operands : "");
    out_wrapped(out, command->description, 0, HELP_WIDTH);
    out_text(out, "\noptions:\n");
    struct offered_option options[MOST_OPTIONS];
    size_t count = offered_options(command, options);
    for (size_t i = 0; i < count; i++)
        put_option(out, &options[i]);
    put_option(out, &help_option);
    put_examples(out, command->examples);
}
