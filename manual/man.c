#include <ctype.h>

#include "cli/help.h"
#include "manual.h"

/* As plain text, except that `this` is bold and a blank line starts a paragraph. */
static void put_text(struct out *out, const char *text)
{
    bool bold = false;
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            out_text(out, "\\&");
        if (at[0] == '\n' && at[1] == '\n')
            out_text(out, "\n.PP");
        else if (*at == '`')
            out_text(out, (bold = !bold) ? "\\fB" : "\\fR");
        else if (*at == '-')
            out_text(out, "\\-");
        else if (*at == '\'')
            out_text(out, "\\(aq");
        else if (*at == '\\')
            out_text(out, "\\e");
        else
            out_char(out, *at);
    }
}

/* Frees `text`. */
static void put_line(struct out *out, char *text)
{
    put_text(out, text);
    out_char(out, '\n');
    free(text);
}

/* Options and paths must not be hyphenated. */
static void put_title(struct out *out, const char *name)
{
    out_text(out, ".TH ");
    for (; *name; name++)
        out_char(out, (char)toupper((unsigned char)*name));
    out_text(out, " 1 \"\" \"schedwhy " SCHEDWHY_VERSION "\" \"schedwhy manual\"\n.nh\n.ad l\n");
}

static void put_option(struct out *out, const struct offered_option *option)
{
    out_text(out, ".TP\n");
    if (option->letter)
        out_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    out_text(out, "\\fB\\-\\-");
    put_text(out, option->name);
    if (option->spec->value_name) {
        out_text(out, " \\fI");
        put_text(out, option->spec->value_name);
    }
    out_text(out, "\\fR\n");
    put_line(out, option->help ? xstrdup(option->help)
                               : xformat("the same as --%s", option->spec->name));
}

static void put_examples(struct out *out, const struct example *example)
{
    for (; example->line; example++) {
        out_text(out, ".TP 4\n");
        put_line(out, xformat("`%s`", example->line));
        put_line(out, xstrdup(example->meaning));
    }
}

void man_command_page(struct out *out, const struct command *command)
{
    char *name = xformat("schedwhy-%s", command->name);
    put_title(out, name);
    out_text(out, ".SH NAME\n");
    put_line(out, xformat("%s - %s", name, command->summary));
    free(name);
    out_text(out, ".SH SYNOPSIS\n");
    put_line(out, xformat("`schedwhy %s` [OPTIONS] %s", command->name,
                          command->operands ? command->operands : ""));
    out_text(out, ".SH DESCRIPTION\n");
    put_line(out, xstrdup(command->description));

    out_text(out, ".SH OPTIONS\n");
    struct offered_option options[MOST_OPTIONS];
    size_t count = offered_options(command, options);
    for (size_t i = 0; i < count; i++)
        put_option(out, &options[i]);
    put_option(out, &help_option);

    out_text(out, ".SH EXAMPLES\n");
    put_examples(out, command->examples);
    out_text(out, ".SH SEE ALSO\n.BR schedwhy (1)\n"
                  "for sources, filters, output formats and the exit status.\n");
}

static void put_overview_title(struct out *out)
{
    put_title(out, "schedwhy");
}

static void put_commands(struct out *out)
{
    for (const struct command *const *command = commands; *command; command++) {
        out_printf(out, ".TP\n.BR schedwhy\\-%s (1)\n", (*command)->name);
        put_line(out, xstrdup((*command)->summary));
    }
}

static void put_overview_examples(struct out *out)
{
    put_examples(out, overview_examples);
}

const struct insert man_inserts[] = {
    {"@TITLE@", put_overview_title},
    {"@COMMANDS@", put_commands},
    {"@EXAMPLES@", put_overview_examples},
    {0},
};
