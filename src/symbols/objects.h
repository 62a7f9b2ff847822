#pragma once

/* The programs and libraries that processes have mapped, each read once, when first needed. */

#include "base/string_pool.h"
#include "symbols/kernel.h"
#include "symbols/symbols.h"

struct object;

/* Start it zeroed, with the first two set. */
struct objects {
    const struct kernel_symbols *kernel;
    const char *symfs; /* may be NULL */
    struct string_pool paths;
    size_t loaded_size;
    struct idmap by_identity;
    struct idmap build_ids; /* by the address of a pooled path */
};

void objects_free(struct objects *objects);
void objects_set_build_id(struct objects *objects, const char *path, const struct build_id *id);
struct object *objects_get(struct objects *objects, const struct mapping *mapping);
/* Frees those that were neither got nor kept since the last call. */
void objects_drop_unwanted(struct objects *objects);
void object_keep(struct object *object);

const char *object_path(const struct object *object);
/* NULL if unknown. Live, the file is looked for as process `pid` sees it. */
const char *object_function(struct objects *objects, struct object *object, uint64_t file_offset,
                            int32_t pid);
