#pragma once

#include "source/format.h"
#include "symbols/symbols.h"

/* symbols_new(), with --kallsyms (plain or compressed), --vmlinux and --symfs applied. */
struct symbols *open_symbols(struct trace_facts *facts, const struct read_options *options,
                             struct error *error);
