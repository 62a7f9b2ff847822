#pragma once

#include "cli/command.h"

void help_overview(struct out *out);
/* `invoked` is how the usage line starts: "schedwhy hist", or "runqlat". */
void help_command(struct out *out, const struct command *command, const char *invoked);
