#include "trace/stacks.h"

#include "base/memory.h"
#include "base/string_pool.h"
#include "trace/event.h"

struct stack {
    uint32_t id, depth;
    struct frame frames[];
};

struct stacks {
    struct string_pool strings;
    struct idmap by_hash;
    ARRAY(struct stack *) by_id; /* from the first that is not forgotten */
    uint32_t forgotten;
    size_t size;
};

struct stacks *stacks_new(void)
{
    return xcalloc(1, sizeof(struct stacks));
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    string_pool_free(&stacks->strings);
    idmap_free(&stacks->by_hash, free);
    free(stacks->by_id.items);
    free(stacks);
}

static const char *pooled(struct stacks *stacks, const char *text)
{
    return text ? string_pool_intern(&stacks->strings, text, strlen(text)) : NULL;
}

uint32_t stacks_intern(struct stacks *stacks, const struct frame *frames, size_t depth)
{
    if (!depth)
        return NO_STACK;
    depth = MIN(depth, STACK_DEPTH_LIMIT);
    size_t size = depth * sizeof *frames;
    /* Zeroed and filled by member, so that padding hashes and compares alike. */
    struct stack *stack = xcalloc(1, sizeof *stack + size);
    stack->depth = (uint32_t)depth;
    for (size_t i = 0; i < depth; i++) {
        stack->frames[i].address = frames[i].address;
        stack->frames[i].symbol = pooled(stacks, frames[i].symbol);
        stack->frames[i].object = pooled(stacks, frames[i].object);
        stack->frames[i].in_kernel = frames[i].in_kernel;
    }
    uint64_t key = hash_bytes(stack->frames, size);
    for (const struct stack *known; (known = idmap_get(&stacks->by_hash, key)); key++)
        if (known->depth == depth && memcmp(known->frames, stack->frames, size) == 0) {
            free(stack);
            return known->id;
        }
    idmap_put(&stacks->by_hash, key, stack);
    *ARRAY_PUSH(stacks->by_id) = stack;
    stacks->size += sizeof *stack + size;
    return stack->id = stacks->forgotten + (uint32_t)stacks->by_id.count;
}

size_t stacks_get(const struct stacks *stacks, uint32_t id, const struct frame **frames)
{
    *frames = NULL;
    if (!stacks || id <= stacks->forgotten || id - stacks->forgotten > stacks->by_id.count)
        return 0;
    const struct stack *stack = stacks->by_id.items[id - stacks->forgotten - 1];
    *frames = stack->frames;
    return stack->depth;
}

size_t stacks_size(const struct stacks *stacks)
{
    return stacks->size;
}

void stacks_forget(struct stacks *stacks)
{
    idmap_free(&stacks->by_hash, free);
    stacks->forgotten += (uint32_t)stacks->by_id.count;
    stacks->by_id.count = stacks->size = 0;
}
