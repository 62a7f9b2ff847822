#pragma once

#include "symbols/symbol_table.h"

#define KALLSYMS_LIMIT (256U << 20)

/* Adds the functions in text such as /proc/kallsyms or System.map. Hidden addresses are skipped. */
void kallsyms_parse(struct symbol_table *table, const char *text, size_t size);
