#pragma once

/* The options that mean the same in both versions of the file. */

#include "source/tracedat/layout.h"

enum option {
    OPTION_DONE = 0,
    OPTION_DATE = 1,
    OPTION_CPU_STATISTICS = 2,
    OPTION_BUFFER = 3,
    OPTION_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_OFFSET = 7,
    OPTION_CPU_COUNT = 8,
    OPTION_PROCESS_MAPS = 10,
    OPTION_TSC_TO_NS = 14,
    OPTION_PAGE_LAYOUT = 16,
    OPTION_FTRACE_FORMATS = 17,
    OPTION_EVENT_FORMATS = 18,
    OPTION_KALLSYMS = 19,
    OPTION_SAVED_NAMES = 21,
    OPTION_BUFFER_TEXT = 22,
};

/* Ignores those that say nothing of use. */
void tracedat_option_take(struct tracedat_layout *layout, enum option option, struct cursor *body);
/* Copies the name that a `trace_clock` file has in brackets, if it has one. */
void tracedat_current_clock(const char *clocks, char clock[CLOCK_NAME_SIZE]);
