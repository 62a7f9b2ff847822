#pragma once

#include "cli/command.h"

/* An option as one command offers it. */
struct offered_option {
    const char *name;
    const struct option_spec *spec; /* what stores the value: never COMMON or SYNONYM */
    const char *help;               /* NULL for a synonym */
    char letter;
    bool common; /* `spec->offset` is in the request, not in the settings */
};

#define MOST_OPTIONS 64

/* The command's own first, then the common ones. */
size_t offered_options(const struct command *command, struct offered_option options[MOST_OPTIONS]);

enum parse_result {
    PARSE_FAILED,
    PARSE_RUN,
    PARSE_HELP,
    PARSE_VERSION,
};

/* `argv[0]` is skipped. The request keeps pointers into `argv`. */
enum parse_result parse_arguments(int argc, char **argv, struct request *request, void *settings,
                                  struct error *error);
