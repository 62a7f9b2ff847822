/* libFuzzer's hooks. FUZZ_TARGET names the target. */

#include <stdio.h>

#include "base/idmap.h"
#include "base/memory.h"
#include "support/fuzz_targets.h"

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    const char *name = getenv("FUZZ_TARGET");
    target = name ? fuzz_target_named(name) : NULL;
    if (!target) {
        fprintf(stderr, "%s: FUZZ_TARGET names no target\n", **argv);
        exit(EXIT_FAILURE);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target->run(bytes, size, (unsigned)(hash_bytes(bytes, size) % FUZZ_TURNS));
    return 0;
}
