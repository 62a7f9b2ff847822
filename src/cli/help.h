#pragma once

#include "cli/options.h"

/* Every command has it. */
extern const struct offered_option help_option;
extern const struct example overview_examples[];

void help_overview(struct out *out);
/* `invoked` is how the usage line starts: "schedwhy hist", or "runqlat". */
void help_command(struct out *out, const struct command *command, const char *invoked);
