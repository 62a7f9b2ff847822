#include "symbols/objects.h"

#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/regular_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* A trace can name one file in endless ways, and each would be loaded. */
#define LOADED_LIMIT_MIB 512

struct object {
    const char *path;
    uint64_t identity, inode;
    struct build_id build_id;
    bool tried, wanted;
    struct elf_file file;
};

static void free_object(void *object)
{
    elf_file_free(&((struct object *)object)->file);
    free(object);
}

void objects_free(struct objects *objects)
{
    idmap_free(&objects->by_identity, free_object);
    idmap_free(&objects->build_ids, free);
    string_pool_free(&objects->paths);
}

void objects_set_build_id(struct objects *objects, const char *path, const struct build_id *id)
{
    uintptr_t key = (uintptr_t)string_pool_intern(&objects->paths, path, strlen(path));
    struct build_id *copy = xmalloc(sizeof *copy);
    *copy = *id;
    free(idmap_remove(&objects->build_ids, key));
    idmap_put(&objects->build_ids, key, copy);
}

struct object *objects_get(struct objects *objects, const struct mapping *mapping)
{
    const char *path = string_pool_intern(&objects->paths, mapping->path, strlen(mapping->path));
    uint64_t identity[] = {
        (uintptr_t)path, mapping->inode,
        hash_bytes(mapping->build_id.bytes, MIN(mapping->build_id.size, BUILD_ID_LIMIT))};
    uint64_t key = hash_bytes(identity, sizeof identity);
    struct object *object = idmap_get(&objects->by_identity, key);
    if (!object) {
        object = xmalloc(sizeof *object);
        *object = (struct object){
            .path = path, .identity = key, .inode = mapping->inode, .build_id = mapping->build_id};
        idmap_put(&objects->by_identity, key, object);
    }
    object->wanted = true;
    return object;
}

void object_keep(struct object *object)
{
    object->wanted = true;
}

void objects_drop_unwanted(struct objects *objects)
{
    struct idmap kept = {0};
    size_t cursor = 0;
    for (struct object *object; (object = idmap_next(&objects->by_identity, &cursor));) {
        if (!object->wanted) {
            free_object(object);
            continue;
        }
        object->wanted = false;
        idmap_put(&kept, object->identity, object);
    }
    idmap_free(&objects->by_identity, NULL);
    objects->by_identity = kept;
}

const char *object_path(const struct object *object)
{
    return object->path;
}

/* Each of these frees `path`. */
static bool read_if_build(struct elf_file *file, char *path, const struct build_id *id)
{
    bool matches =
        elf_file_read(file, open_regular_file(path, NULL)) && build_id_equal(&file->build_id, id);
    if (!matches)
        elf_file_free(file);
    free(path);
    return matches;
}

/* An inode of 0 accepts any. */
static bool read_if_inode(struct elf_file *file, char *path, uint64_t wanted)
{
    uint64_t inode = 0;
    int fd = open_regular_file(path, &inode);
    free(path);
    if (fd >= 0 && wanted && inode != wanted) {
        close(fd);
        return false;
    }
    return elf_file_read(file, fd);
}

static bool read_object(const struct objects *objects, struct object *object, const char *root)
{
    struct elf_file *file = &object->file;
    const struct build_id *id = object->build_id.size
                                    ? &object->build_id
                                    : idmap_get(&objects->build_ids, (uintptr_t)object->path);
    if (id && id->size)
        return read_if_build(file, xformat("%s%s", root, object->path), id) ||
               read_if_build(file, build_id_cache_path(id, "/elf"), id);
    /* The user vouches for --symfs. Otherwise a like-named file may be another version. */
    if (objects->symfs)
        return read_if_inode(file, xformat("%s%s", root, object->path), 0);
    return object->inode && kernel_is_running(objects->kernel) &&
           (read_if_inode(file, xformat("%s%s", root, object->path), object->inode) ||
            read_if_inode(file, xstrdup(object->path), object->inode));
}

static void read_debug_file(struct object *object, const char *root)
{
    struct elf_file *file = &object->file;
    const struct build_id *id = &file->build_id;
    struct elf_file debug = {0};
    bool found = read_if_build(&debug, build_id_path(id, root, DEBUG_FOLDER, ".debug"), id);

    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
    int folder_length = (int)(strrchr(object->path, '/') - object->path);
    for (size_t i = 0; !found && file->debug_link && i < COUNT_OF(places); i++)
        found = read_if_build(&debug,
                              xformat("%s%s%.*s%s/%s", root, places[i][0], folder_length,
                                      object->path, places[i][1], file->debug_link),
                              id);
    if (debug.has_full_table) {
        symbol_table_free(&file->functions);
        file->functions = debug.functions;
        debug.functions = (struct symbol_table){0};
    }
    elf_file_free(&debug);
}

static void load(struct objects *objects, struct object *object, int32_t pid)
{
    object->tried = true;
    /* "[vdso]" and "//anon" are no files. */
    if (object->path[0] != '/' || object->path[1] == '/')
        return;
    if (elf_obstacle) {
        facts_note(objects->kernel->facts, "user frames are not named: %s", elf_obstacle);
        return;
    }
    if (objects->loaded_size >> 20 >= LOADED_LIMIT_MIB) {
        facts_note(
            objects->kernel->facts,
            "some user frames are not named: their files' symbols are over the limit of %d MiB",
            LOADED_LIMIT_MIB);
        return;
    }
    char *root = objects->symfs          ? xstrdup(objects->symfs)
                 : objects->kernel->live ? xformat("/proc/%d/root", pid)
                                         : xstrdup("");
    if (!read_object(objects, object, root)) {
        if (!objects->kernel->live)
            facts_note(objects->kernel->facts,
                       "some user frames could not be named: their files are missing here, or "
                       "not known to be the ones that ran; --symfs names a copy of them");
    } else if (!object->file.has_full_table && object->file.build_id.size) {
        read_debug_file(object, root);
    }
    struct symbol_table *functions = &object->file.functions;
    objects->loaded_size +=
        functions->text.count + functions->symbols.count * sizeof(struct symbol);
    symbol_table_finish(functions);
    free(root);
}

const char *object_function(struct objects *objects, struct object *object, uint64_t file_offset,
                            int32_t pid)
{
    if (!object->tried)
        load(objects, object, pid);
    const struct elf_file *file = &object->file;
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        uint64_t inside = file_offset - segment->file_offset;
        if (inside >= segment->size)
            continue;
        const struct symbol *symbol =
            symbol_table_find(&file->functions, segment->address + inside);
        return symbol ? symbol_table_text(&file->functions, symbol->name) : NULL;
    }
    return NULL;
}
