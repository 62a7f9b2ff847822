#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUILD_ID_LIMIT 20

struct build_id {
    uint8_t size; /* 0 if not known */
    uint8_t bytes[BUILD_ID_LIMIT];
};

/* Both must be known. Older perf pads a short id with zeros, so padding is ignored. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
/* Leaves `id` alone if the ELF notes hold none. */
void build_id_from_notes(struct build_id *id, const uint8_t *notes, size_t size);
/* ROOT FOLDER/.build-id/xx/yyyy SUFFIX, where debuggers and perf file things. The caller frees it.
 */
char *build_id_path(const struct build_id *id, const char *root, const char *folder,
                    const char *suffix);
/* The copy of a file that `perf record` left in ~/.debug, or NULL. The caller frees it. */
char *build_id_cache_path(const struct build_id *id, const char *suffix);
