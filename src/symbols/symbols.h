#pragma once

/*
 * Turns the addresses of a call stack into names. Nothing is read until a stack needs it, and an
 * address stays an address unless its file is known to be the one that was running.
 */

#include "symbols/build_id.h"
#include "trace/facts.h"

/* Code that a process has mapped. */
struct mapping {
    uint64_t start, size, file_offset;
    const char *path;
    uint64_t inode; /* 0 if not known */
    struct build_id build_id;
};

struct symbols;

/*
 * Borrows the facts, for `kernel_release`, `stacks` and notes. Files are looked for under `symfs`,
 * unless it is NULL. A file reader calls source/open_symbols.h instead, which applies the options.
 */
struct symbols *symbols_new(struct trace_facts *facts, const char *symfs);
void symbols_free(struct symbols *symbols);

/*
 * The kernel's names: the first of these to be offered is kept. Without either, this machine's are
 * used if the trace is from this boot. The text is copied; false if it holds no symbol.
 */
bool symbols_offer_kallsyms(struct symbols *symbols, const char *text, size_t size);
bool symbols_offer_vmlinux(struct symbols *symbols, const char *path, struct error *error);
/* Where a symbol such as "_text" was while recording. Give it before the first stack. */
void symbols_set_kernel_reference(struct symbols *symbols, const char *name, uint64_t address);
/* From a trace's table of build ids. The path "[kernel.kallsyms]" means the kernel. */
void symbols_set_build_id(struct symbols *symbols, const char *path, const struct build_id *id);

/* The stacks are being taken on this machine now: mappings come from /proc/PID/maps as needed. */
void symbols_set_live(struct symbols *symbols);

/* These take process ids, in time order with the stacks. A mapping replaces those it overlaps. */
void symbols_map(struct symbols *symbols, int32_t pid, const struct mapping *mapping);
void symbols_fork(struct symbols *symbols, int32_t parent_pid, int32_t child_pid);
/* At an exec, and once the process has gone. */
void symbols_forget(struct symbols *symbols, int32_t pid);
/* For an endless run. Frees the names of files that no process has mapped since the last call. */
void symbols_drop_unused(struct symbols *symbols);

/* 64-bit addresses, innermost first, without perf's context markers. They need no alignment. */
struct raw_stack {
    const void *kernel, *user;
    size_t kernel_depth, user_depth;
    int32_t pid;
};

/* Its id in `facts->stacks`, or NO_STACK. A stack that was seen before costs one hash look-up. */
uint32_t symbols_stack(struct symbols *symbols, const struct raw_stack *stack);
