#pragma once

/* A command is a table: the parser, --help, the man pages and the completions all read it. */

#include <stddef.h>

#include "probe/live.h"
#include "render/rows.h"
#include "source/format.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_WRONG_USAGE = 2,
    EXIT_OVER_LIMIT = 3,
};

/* The type that the value is stored as. */
enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_PATH,     /* const char * */
    OPTION_COUNT,    /* int64_t, not negative */
    OPTION_DURATION, /* int64_t ns; a bare number is in seconds */
    OPTION_CHOICE,   /* int: its place in `value_name`, which reads "a|b|c" */
    OPTION_PARSED,   /* whatever `parse` makes of it; it may be repeated */
    OPTION_COMMON,   /* gives a letter to the common option of this name */
    OPTION_SYNONYM,  /* another name for the option, of either sort, that `value_name` names */
};

struct option_spec {
    const char *name;
    char letter; /* 0 for none */
    enum option_kind kind;
    size_t offset; /* in the command's settings */
    const char *value_name;
    const char *help;
    bool (*parse)(void *field, const char *value, struct error *error);
};

/* The groups of common options. */
enum option_group {
    TAKES_INPUT = 1,    /* -i, and a file as an operand */
    TAKES_LIVE = 2,     /* --duration, --irqs, -a, and -- COMMAND */
    TAKES_FILTERS = 4,  /* --pid --tid --comm --cgroup --cpu --from */
    TAKES_WINDOW = 8,   /* --time */
    TAKES_FORMAT = 16,  /* --format */
    TAKES_SYMBOLS = 32, /* --kallsyms --vmlinux --symfs */
    TAKES_USUAL = TAKES_INPUT | TAKES_LIVE | TAKES_FILTERS | TAKES_WINDOW | TAKES_FORMAT,
};

#define MOST_OPERANDS 2

/* What the common options and the operands asked for. */
struct request {
    const struct command *command;
    const char *paths[MOST_OPERANDS]; /* the first is NULL for a live run */
    const char *numbers[MOST_OPERANDS];
    int format; /* enum output_format */
    struct selection selection;
    bool from_wakeup, all_tasks, irqs, verbose;
    struct live_span span;
    struct read_options read;
    struct out *out; /* standard output; flushed and checked after the command */
    int exit_status; /* a command that succeeds may change it */
};

struct example {
    const char *line;
    const char *meaning;
};

struct command {
    const char *name;
    const char *summary;               /* a few words, in lower case */
    const char *operands;              /* for the usage line; may be NULL */
    const char *description;           /* paragraphs, parted by blank lines */
    const struct example *examples;    /* these two end with a zeroed entry */
    const struct option_spec *options; /* may be NULL */
    unsigned groups;                   /* enum option_group */
    unsigned most_numbers;             /* numeric operands */
    bool takes_two_paths;
    bool looks_for_perf_data; /* when no source is named, as perf does */
    const void *defaults;     /* of its settings; NULL zeroes them */
    size_t settings_size;
    bool (*run)(struct request *request, void *settings, struct error *error);
};

/* Ends with NULL. */
extern const struct command *const commands[];
/* NULL if there is none. */
const struct command *command_named(const char *name);

/* For a length of wait. It needs a unit: a bare 20, taken as seconds, would never be reached. */
bool parse_threshold(void *field, const char *value, struct error *error);

/* One line on stderr, escaped for a terminal, after flushing what has been printed. */
void note(const struct request *request, const char *format, ...) PRINTF_LIKE(2);
