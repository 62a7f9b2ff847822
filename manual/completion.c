#include "cli/help.h"
#include "manual.h"

typedef void put_option_function(struct out *out, const struct offered_option *option);

/* A branch of `case` for each command, which fills the array `offered`. */
static void put_branches(struct out *out, put_option_function *put_option)
{
    for (const struct command *const *command = commands; *command; command++) {
        struct offered_option options[MOST_OPTIONS];
        size_t count = offered_options(*command, options);
        out_printf(out, "    %s) offered=(\n", (*command)->name);
        for (size_t i = 0; i < count; i++)
            put_option(out, &options[i]);
        put_option(out, &help_option);
        out_text(out, "    ) ;;\n");
    }
}

static void put_bash_option(struct out *out, const struct offered_option *option)
{
    const char *value = option->spec->value_name ? option->spec->value_name : "";
    out_printf(out, "        [--%s]='%s'", option->name, value);
    if (option->letter)
        out_printf(out, " [-%c]='%s'", option->letter, value);
    out_char(out, '\n');
}

static void put_bash_options(struct out *out)
{
    put_branches(out, put_bash_option);
}

static void put_bash_commands(struct out *out)
{
    for (const struct command *const *command = commands; *command; command++)
        out_printf(out, "        %s\n", (*command)->name);
}

const struct insert bash_inserts[] = {
    {"@COMMANDS@", put_bash_commands},
    {"@OPTIONS@", put_bash_options},
    {0},
};

/* Between single quotes, in a description for _arguments or _describe. */
static void put_zsh_text(struct out *out, const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            out_text(out, "'\\''");
        else
            out_printf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void put_zsh_option(struct out *out, const struct offered_option *option)
{
    const char *value = option->spec->value_name;
    out_printf(out, "        %s", option->spec->kind == OPTION_PARSED ? "\\*" : "");
    if (option->letter)
        out_printf(out, "{-%c%s,", option->letter, value ? "+" : "");
    out_printf(out, "--%s%s%s'[", option->name, value ? "=" : "", option->letter ? "}" : "");
    put_zsh_text(out, option->help ? option->help : option->spec->help);
    out_char(out, ']');
    if (value) {
        out_char(out, ':');
        put_zsh_text(out, value);
        out_printf(out, ":{_schedwhy_value \"%s\"}", value);
    }
    out_text(out, "'\n");
}

static void put_zsh_options(struct out *out)
{
    put_branches(out, put_zsh_option);
}

static void put_zsh_commands(struct out *out)
{
    for (const struct command *const *command = commands; *command; command++) {
        out_printf(out, "        '%s:", (*command)->name);
        put_zsh_text(out, (*command)->summary);
        out_text(out, "'\n");
    }
}

const struct insert zsh_inserts[] = {
    {"@COMMANDS@", put_zsh_commands},
    {"@OPTIONS@", put_zsh_options},
    {0},
};
