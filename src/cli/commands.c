#include "cli/commands.h"

static const struct command *const all[] = {
    &check_command,    &explain_command, &blame_command,  &diff_command,
    &top_command,      &hist_command,    &slower_command, &latency_command,
    &timehist_command, &slices_command,  &waits_command,  &info_command,
    &record_command,   &report_command,  &export_command, &serve_command,
};

const struct command *commands[COUNT_OF(all) + 1];

__attribute__((constructor)) static void list_commands(void)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i])
            commands[count++] = all[i];
}
