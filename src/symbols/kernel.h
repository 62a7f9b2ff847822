#pragma once

/* Chooses where the kernel's names come from, and moves them to where the kernel was. */

#include "symbols/build_id.h"
#include "symbols/symbol_table.h"
#include "trace/facts.h"

#define KERNEL_OBJECT "[kernel.kallsyms]"

/* Start it zeroed, with `facts` set. */
struct kernel_symbols {
    struct trace_facts *facts;
    bool live;
    /* What the trace says of its kernel. */
    struct build_id build_id;
    char reference_name[64];
    uint64_t reference_address;

    struct symbol_table table;
    struct build_id table_build_id;
    uint64_t shift; /* an address in the trace, less the same one in the table */
    bool settled;
};

bool kernel_offer_kallsyms(struct kernel_symbols *kernel, const char *text, size_t size);
bool kernel_offer_vmlinux(struct kernel_symbols *kernel, const char *path, struct error *error);
void kernel_set_reference(struct kernel_symbols *kernel, const char *name, uint64_t address);
/* Whether the trace was taken under the build of the kernel that is running now. */
bool kernel_is_running(const struct kernel_symbols *kernel);
struct frame kernel_frame(struct kernel_symbols *kernel, uint64_t address);
