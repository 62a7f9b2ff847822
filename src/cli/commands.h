#pragma once

#include "cli/command.h"

extern const struct command check_command;
extern const struct command explain_command;
extern const struct command blame_command;
extern const struct command diff_command;
extern const struct command hist_command;
extern const struct command slower_command;
extern const struct command latency_command;
extern const struct command timehist_command;
extern const struct command slices_command;
extern const struct command waits_command;
extern const struct command info_command;
extern const struct command record_command;
extern const struct command top_command;
extern const struct command report_command;
extern const struct command export_command;
extern const struct command serve_command;

/* What the binary is when it is run through a link of that name. */
extern const struct command runqlat_command;
extern const struct command runqslower_command;
