#include "cli/commands.h"

/* The first is the default. */
const struct command *const commands[] = {
    &check_command,
    &explain_command,
    &blame_command,
    &diff_command,
    &top_command,
    &hist_command,
    &slower_command,
    &latency_command,
    &timehist_command,
    &slices_command,
    &waits_command,
    &info_command,
    &record_command,
    &report_command,
    &export_command,
    &serve_command,
    NULL,
};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}
