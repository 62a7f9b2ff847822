#pragma once

/* Turns a --comm value into what the probe can run: the same matches as selection_has_comm(). */

#include "probe/bpf/count_shared.h"

/* A value is tried as a name and, if it has a wildcard, as a pattern. Returns 1 or 2. */
unsigned name_patterns_of(const char *wanted, struct name_pattern patterns[2]);
