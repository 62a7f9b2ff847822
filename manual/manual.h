#pragma once

/* Writes the man pages and the completions from the command tables, at build time. */

#include "cli/options.h"

/* What stands for @NAME@ in a template, where that is a line by itself. */
struct insert {
    const char *name;
    void (*put)(struct out *out);
};

/* Each list ends with a zeroed entry. */
extern const struct insert man_inserts[], bash_inserts[], zsh_inserts[];

void man_command_page(struct out *out, const struct command *command);
