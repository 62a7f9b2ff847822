#pragma once

/* What the commands that give causes share. */

#include "cli/session.h"
#include "view/limits.h"

#define SLOW_OPTION(offset)                                                                        \
    {                                                                                              \
        "slow", 0, OPTION_PARSED, offset, "TIME",                                                  \
            "a longer wait is slow (default: 10ms, or 1ms for a real-time thread)",                \
            parse_threshold                                                                        \
    }
#define FAIL_OVER_OPTION(offset)                                                                   \
    {                                                                                              \
        "fail-over", 0, OPTION_PARSED, offset, "LIMIT,...",                                        \
            "exit 3 if any selected thread exceeds one, as in p99=2ms,max=20ms,share=5%",          \
            limits_parse                                                                           \
    }

/*
 * The trace as a next command would name it to see the same waits, quoted for a shell; NULL if
 * live. The caller frees it.
 */
char *quoted_source(const struct request *request);
/* Notes each limit that was exceeded, and sets the exit status. */
void enforce_limits(struct request *request, const struct limits *limits);
