#pragma once

/* The entry points that libFuzzer drives, and that a test replays its findings through. */

#include <stddef.h>
#include <stdint.h>

struct fuzz_target {
    const char *name;
    /* `turn` picks one of FUZZ_TURNS ways to use the input, such as a command and its options. */
    void (*run)(const uint8_t *bytes, size_t size, unsigned turn);
};

#define FUZZ_TURNS 20

/* NULL if there is none of that name. */
const struct fuzz_target *fuzz_target_named(const char *name);
