#include "probe/kernel_types.h"

#include <string.h>

#include "base/idmap.h"
#include "base/memory.h"

#define VOID_ID 0

struct excerpt {
    const struct btf *kernel;
    struct btf *copy;
    struct idmap copy_ids; /* by the kernel's id */
    bool failed;
};

/* Adding a type moves the others, so the copy is looked up anew for each part. */
static uint32_t *part_of(const struct btf *btf, uint32_t id, unsigned index)
{
    struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);
    if (btf_is_composite(type))
        return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
    if (btf_is_array(type))
        return index == 0   ? &btf_array(type)->type
               : index == 1 ? &btf_array(type)->index_type
                            : NULL;
    return index == 0 && (btf_is_typedef(type) || btf_is_mod(type)) ? &type->type : NULL;
}

/* No relocation follows a pointer, so every pointer becomes one to void. */
static uint32_t copy_type(struct excerpt *excerpt, uint32_t id)
{
    uint32_t known = (uint32_t)(uintptr_t)idmap_get(&excerpt->copy_ids, id);
    if (known || id == VOID_ID)
        return known;
    const struct btf_type *type = btf__type_by_id(excerpt->kernel, id);
    int added = btf_is_ptr(type) ? btf__add_ptr(excerpt->copy, VOID_ID)
                                 : btf__add_type(excerpt->copy, excerpt->kernel, type);
    if (added < 0) {
        excerpt->failed = true;
        return VOID_ID;
    }
    idmap_put(&excerpt->copy_ids, id, (void *)(uintptr_t)added);
    const uint32_t *part;
    for (unsigned i = 0; (part = part_of(excerpt->kernel, id, i)); i++) {
        uint32_t part_id = copy_type(excerpt, *part);
        *part_of(excerpt->copy, (uint32_t)added, i) = part_id;
    }
    return (uint32_t)added;
}

/* Of a structure's or an enumeration's name, without its `___flavour`; otherwise 0. */
static uint64_t name_hash(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);
    if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type)))
        return 0;
    const char *name = btf__name_by_offset(btf, type->name_off);
    const char *flavour = strstr(name, "___");
    return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name));
}

struct btf *kernel_types_excerpt(const struct btf *kernel, const struct btf *probe)
{
    struct excerpt excerpt = {.kernel = kernel, .copy = btf__new_empty()};
    if (!excerpt.copy)
        return NULL;
    struct idmap wanted = {0};
    for (uint32_t id = 1; id < btf__type_cnt(probe); id++) {
        uint64_t hash = name_hash(probe, id);
        if (hash && !idmap_get(&wanted, hash))
            idmap_put(&wanted, hash, &wanted);
    }
    for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        uint64_t hash = name_hash(kernel, id);
        if (hash && idmap_get(&wanted, hash))
            copy_type(&excerpt, id);
    }
    idmap_free(&wanted, NULL);
    idmap_free(&excerpt.copy_ids, NULL);
    if (!excerpt.failed)
        return excerpt.copy;
    btf__free(excerpt.copy);
    return NULL;
}
