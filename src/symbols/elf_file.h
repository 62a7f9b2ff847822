#pragma once

/* The only user of libelf. */

#include "symbols/build_id.h"
#include "symbols/symbol_table.h"

struct elf_segment {
    uint64_t file_offset, size, address;
};

/* Start it zeroed. */
struct elf_file {
    struct build_id build_id;
    ARRAY(struct elf_segment) segments; /* those with code */
    struct symbol_table functions;      /* not yet finished */
    bool has_full_table;                /* .symtab, and not just the exported functions */
    char *debug_link;                   /* name of its separate debug file, or NULL */
};

/* Why this build reads no ELF file, or NULL if it does. */
extern const char *const elf_obstacle;

/* False if it is no program or shared library. Closes `fd`, which may be -1. */
bool elf_file_read(struct elf_file *file, int fd);

static inline void elf_file_free(struct elf_file *file)
{
    free(file->segments.items);
    free(file->debug_link);
    symbol_table_free(&file->functions);
    *file = (struct elf_file){0};
}
