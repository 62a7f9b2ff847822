#include "symbols/symbols.h"

#include "base/bytes.h"
#include "symbols/address_space.h"
#include "trace/event.h"

#define CACHE_SLOTS 65536
/* A stack walked without frame pointers ends in junk, which must not keep /proc busy. */
#define REREAD_AFTER_NS NS_PER_S

struct symbols {
    struct trace_facts *facts;
    struct kernel_symbols kernel;
    struct objects objects;
    struct address_spaces spaces;
    struct cached_stack {
        uint64_t hash;
        uint32_t id;
    } cache[CACHE_SLOTS];
    struct frame frames[STACK_DEPTH_LIMIT];
};

struct symbols *symbols_new(struct trace_facts *facts, const char *symfs)
{
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->facts = facts;
    symbols->kernel.facts = facts;
    symbols->objects.kernel = &symbols->kernel;
    symbols->objects.symfs = symfs;
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    address_spaces_free(&symbols->spaces);
    objects_free(&symbols->objects);
    symbol_table_free(&symbols->kernel.table);
    free(symbols);
}

bool symbols_offer_kallsyms(struct symbols *symbols, const char *text, size_t size)
{
    return kernel_offer_kallsyms(&symbols->kernel, text, size);
}

bool symbols_offer_vmlinux(struct symbols *symbols, const char *path, struct error *error)
{
    return kernel_offer_vmlinux(&symbols->kernel, path, error);
}

void symbols_set_kernel_reference(struct symbols *symbols, const char *name, uint64_t address)
{
    kernel_set_reference(&symbols->kernel, name, address);
}

void symbols_set_build_id(struct symbols *symbols, const char *path, const struct build_id *id)
{
    if (strcmp(path, KERNEL_OBJECT) == 0)
        symbols->kernel.build_id = *id;
    else
        objects_set_build_id(&symbols->objects, path, id);
}

void symbols_set_live(struct symbols *symbols)
{
    symbols->kernel.live = true;
}

void symbols_map(struct symbols *symbols, int32_t pid, const struct mapping *mapping)
{
    struct region region = {mapping->start, mapping->start + mapping->size, mapping->file_offset,
                            objects_get(&symbols->objects, mapping)};
    if (!address_spaces_map(&symbols->spaces, pid, region))
        facts_note(symbols->facts, "some user frames could not be named: the trace maps more "
                                   "than 16,384 pieces of code in a process, or 1,048,576 in all");
}

void symbols_fork(struct symbols *symbols, int32_t parent_pid, int32_t child_pid)
{
    address_spaces_fork(&symbols->spaces, parent_pid, child_pid);
}

void symbols_forget(struct symbols *symbols, int32_t pid)
{
    address_spaces_forget(&symbols->spaces, pid);
}

void symbols_drop_unused(struct symbols *symbols)
{
    size_t cursor = 0;
    for (const struct address_space *space; (space = idmap_next(&symbols->spaces.by_pid, &cursor));)
        for (size_t i = 0; i < space->regions.count; i++)
            object_keep(space->regions.items[i].object);
    objects_drop_unwanted(&symbols->objects);
}

static uint64_t address_at(const void *addresses, size_t index)
{
    return load_u64((const uint64_t *)addresses + index);
}

/* A live process may have loaded a library since its mappings were read. */
static bool should_read_proc(const struct address_space *space, const struct raw_stack *stack)
{
    if (!space)
        return true;
    for (size_t i = 0; i < stack->user_depth; i++)
        if (!address_space_find(space, address_at(stack->user, i)))
            return monotonic_now_ns() - space->read_ns > REREAD_AFTER_NS;
    return false;
}

static struct frame user_frame(struct symbols *symbols, const struct address_space *space,
                               const struct raw_stack *stack, size_t index)
{
    struct frame frame = {.address = address_at(stack->user, index)};
    /* A return address may lie just past the function that made the call. */
    uint64_t inside = frame.address - (index > 0);
    const struct region *region = address_space_find(space, inside);
    if (region) {
        frame.object = object_path(region->object);
        frame.symbol = object_function(&symbols->objects, region->object,
                                       inside - region->start + region->file_offset, stack->pid);
        /* Or address randomisation would make each process's stacks new ones, kept for ever. */
        if (symbols->kernel.live)
            frame.address += region->file_offset - region->start;
    }
    return frame;
}

static uint32_t resolve(struct symbols *symbols, const struct address_space *space,
                        const struct raw_stack *stack)
{
    size_t depth = 0;
    for (size_t i = 0; i < stack->kernel_depth && depth < STACK_DEPTH_LIMIT; i++)
        symbols->frames[depth++] = kernel_frame(&symbols->kernel, address_at(stack->kernel, i));
    for (size_t i = 0; i < stack->user_depth && depth < STACK_DEPTH_LIMIT; i++)
        symbols->frames[depth++] = user_frame(symbols, space, stack, i);
    return stacks_intern(symbols->facts->stacks, symbols->frames, depth);
}

uint32_t symbols_stack(struct symbols *symbols, const struct raw_stack *stack)
{
    const struct address_space *space = NULL;
    if (stack->user_depth && stack->pid > IDLE_TID) {
        space = address_space_of(&symbols->spaces, stack->pid);
        if (symbols->kernel.live && should_read_proc(space, stack)) {
            address_spaces_read_proc(&symbols->spaces, stack->pid, &symbols->objects);
            space = address_space_of(&symbols->spaces, stack->pid);
        }
    }
    uint64_t parts[] = {hash_bytes(stack->kernel, stack->kernel_depth * sizeof(uint64_t)),
                        hash_bytes(stack->user, stack->user_depth * sizeof(uint64_t)),
                        space ? space->version : 0};
    uint64_t hash = hash_bytes(parts, sizeof parts);
    struct cached_stack *cached = &symbols->cache[hash % CACHE_SLOTS];
    const struct frame *frames;
    if (cached->hash != hash || !stacks_get(symbols->facts->stacks, cached->id, &frames))
        *cached = (struct cached_stack){hash, resolve(symbols, space, stack)};
    return cached->id;
}
