#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Names are offsets in the table's text. */
struct symbol {
    uint64_t address;
    uint32_t size; /* 0 if not known */
    uint32_t name;
    uint32_t module; /* of the kernel; 0 for none */
    uint32_t merit;  /* the highest names an address that has several */
};

/* The functions of one file. Start it zeroed, add to it, finish it, then look things up. */
struct symbol_table {
    ARRAY(struct symbol) symbols;
    ARRAY(char) text;
};

/* Stores a name, cut to a sane length. Returns 0 once the table is full. */
uint32_t symbol_table_store(struct symbol_table *table, const char *name, size_t length);
/* Sorts it, settles aliases, and lets each symbol of unknown size reach to the next. */
void symbol_table_finish(struct symbol_table *table);
/* Leaves it empty and usable. */
void symbol_table_free(struct symbol_table *table);

/* NULL if no symbol covers the address. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

static inline const char *symbol_table_text(const struct symbol_table *table, uint32_t offset)
{
    return offset ? table->text.items + offset : NULL;
}
