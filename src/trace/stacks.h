#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STACK_DEPTH_LIMIT 1024

struct frame {
    uint64_t address;
    const char *symbol; /* untrusted; NULL if it could not be resolved */
    const char *object; /* file or module; may be NULL */
    bool in_kernel;
};

/* Call stacks, already resolved, stored once each. Events carry their ids, which count from 1. */
struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);
/* Copies the frames, innermost first, and their strings. No frames give NO_STACK. */
uint32_t stacks_intern(struct stacks *stacks, const struct frame *frames, size_t depth);
/* The frames live as long as `stacks`, and equal strings in them have equal addresses. */
size_t stacks_get(const struct stacks *stacks, uint32_t id, const struct frame **frames);

/* Roughly the bytes that stacks_forget() would free. */
size_t stacks_size(const struct stacks *stacks);
/* For an endless run. Frees the frames but not their strings; an id given so far has no frames. */
void stacks_forget(struct stacks *stacks);
