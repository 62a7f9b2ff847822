#pragma once

/* The flight recorder's options, for each command that can run one. */

#include "cli/command.h"
#include "record/flight.h"

/* What a command's settings start with. */
#define FLIGHT_UNSET                                                                               \
    {                                                                                              \
        .trigger_ns = TIME_UNKNOWN, .keep_ns = TIME_UNKNOWN                                        \
    }

#define FLIGHT_OPTION(base, name, kind, member, value_name, help, parse)                           \
    {                                                                                              \
        name, 0, kind, (base) + offsetof(struct flight_options, member), value_name, help, parse   \
    }

/* `base` is the offset of a `struct flight_options` in the command's settings. */
#define FLIGHT_OPTION_SPECS(base)                                                                  \
    FLIGHT_OPTION(base, "trigger", OPTION_PARSED, trigger_ns, "TIME",                              \
                  "save a file when a thread waits longer than this", parse_threshold),            \
        FLIGHT_OPTION(base, "keep", OPTION_DURATION, keep_ns, "TIME",                              \
                      "how much to save from before the wait (default: 5s)", NULL),                \
        FLIGHT_OPTION(base, "max-files", OPTION_PARSED, files.most_files, "N",                     \
                      "beyond this many files, remove this run's oldest (default: 20)",            \
                      parse_file_count),                                                           \
        FLIGHT_OPTION(base, "max-size", OPTION_PARSED, files.most_bytes, "SIZE",                   \
                      "likewise for their total size (default: 512M)", parse_flight_size),         \
        FLIGHT_OPTION(base, "memory", OPTION_PARSED, memory_bytes, "SIZE",                         \
                      "the most memory for the recent past (default: 16M)", parse_flight_size)

bool parse_file_count(void *field, const char *value, struct error *error);
bool parse_flight_size(void *field, const char *value, struct error *error);

bool wants_flight(const struct flight_options *given);
bool check_flight_options(const struct flight_options *given, struct error *error);
/* Fills in the defaults, sends its news to stderr, and has it save on SIGUSR1. */
struct flight *open_flight(struct request *request, const struct flight_options *given,
                           struct error *error);
