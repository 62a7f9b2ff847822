#include "source/swy/stack_table.h"

/* This many bytes of symbols cost a reader about as much as one frame. */
#define TEXT_BYTES_PER_FRAME 64

static unsigned number_in(const struct idmap *map, uint64_t key)
{
    return (unsigned)(uintptr_t)idmap_get(map, key);
}

static unsigned give_number(struct idmap *map, uint64_t key)
{
    uintptr_t number = map->count + 1;
    idmap_put(map, key, (void *)number);
    return (unsigned)number;
}

/* Equal strings in a `struct stacks` have equal addresses. */
static unsigned add_string(struct stack_table *table, struct wire *columns, const char *text)
{
    unsigned number = number_in(&table->strings, (uintptr_t)text);
    if (number || !text)
        return number;
    put_text(&columns[COLUMN_STRINGS], text, SWY_TEXT_LIMIT);
    return give_number(&table->strings, (uintptr_t)text);
}

static unsigned add_frame(struct stack_table *table, struct wire *columns,
                          const struct frame *frame)
{
    uint64_t key = frame->address * 31 + (uintptr_t)frame->symbol;
    for (unsigned number; (number = number_in(&table->frames_by_hash, key)); key++) {
        const struct frame *known = &table->frames.items[number - 1];
        if (known->address == frame->address && known->symbol == frame->symbol &&
            known->object == frame->object && known->in_kernel == frame->in_kernel)
            return number;
    }
    uint64_t before =
        table->frames.count ? table->frames.items[table->frames.count - 1].address : 0;
    struct wire *column = &columns[COLUMN_FRAMES];
    put_signed(column, (int64_t)(frame->address - before));
    put_varint(column, add_string(table, columns, frame->symbol));
    put_varint(column, add_string(table, columns, frame->object));
    put_varint(column, frame->in_kernel);
    *ARRAY_PUSH(table->frames) = *frame;
    return give_number(&table->frames_by_hash, key);
}

unsigned stack_table_add(struct stack_table *table, struct wire *columns,
                         const struct stacks *stacks, uint32_t id)
{
    unsigned number = number_in(&table->stacks, id);
    if (number)
        return number;
    const struct frame *frames;
    size_t depth = stacks_get(stacks, id, &frames);
    put_varint(&columns[COLUMN_STACKS], depth);
    for (size_t i = 0; i < depth; i++)
        put_varint(&columns[COLUMN_STACKS], add_frame(table, columns, &frames[i]) - 1);
    return give_number(&table->stacks, id);
}

bool stack_table_is_full(const struct stack_table *table)
{
    return table->stacks.count + 1 >= SWY_STACK_LIMIT ||
           table->frames.count + STACK_DEPTH_LIMIT > SWY_FRAME_LIMIT;
}

void stack_table_free(struct stack_table *table)
{
    idmap_free(&table->stacks, NULL);
    idmap_free(&table->strings, NULL);
    idmap_free(&table->frames_by_hash, NULL);
    free(table->frames.items);
    *table = (struct stack_table){0};
}

struct loading {
    ARRAY(const char *) strings;
    ARRAY(struct frame) frames;
    ARRAY(int64_t) costs; /* of each frame */
};

static bool load_frames(struct loading *loading, struct cursor *strings, struct cursor *frames)
{
    *ARRAY_PUSH(loading->strings) = NULL;
    while (has_more(strings) && loading->strings.count <= 2 * SWY_FRAME_LIMIT)
        *ARRAY_PUSH(loading->strings) = get_text(strings, SWY_TEXT_LIMIT);
    struct frame frame = {0};
    while (has_more(frames) && loading->frames.count < SWY_FRAME_LIMIT) {
        frame.address += (uint64_t)get_signed(frames);
        frame.symbol = loading->strings.items[get_count(frames, loading->strings.count - 1)];
        frame.object = loading->strings.items[get_count(frames, loading->strings.count - 1)];
        frame.in_kernel = get_varint(frames) & 1;
        *ARRAY_PUSH(loading->frames) = frame;
        size_t text_size =
            (frame.symbol ? strlen(frame.symbol) : 0) + (frame.object ? strlen(frame.object) : 0);
        *ARRAY_PUSH(loading->costs) = 1 + (int64_t)(text_size / TEXT_BYTES_PER_FRAME);
    }
    return !strings->bad && !frames->bad && !has_more(strings) && !has_more(frames);
}

bool stack_table_load(struct cursor *columns, struct stacks *stacks, uint32_t ids[SWY_STACK_LIMIT],
                      int64_t *allowance)
{
    struct cursor *column = &columns[COLUMN_STACKS];
    struct loading loading = {0};
    column->bad = !load_frames(&loading, &columns[COLUMN_STRINGS], &columns[COLUMN_FRAMES]);
    for (size_t number = 1; has_more(column) && number < SWY_STACK_LIMIT; number++) {
        struct frame frames[STACK_DEPTH_LIMIT];
        size_t depth = get_count(column, loading.frames.count ? STACK_DEPTH_LIMIT : 0);
        int64_t cost = 0;
        for (size_t i = 0; i < depth; i++) {
            size_t frame = get_count(column, loading.frames.count - 1);
            frames[i] = loading.frames.items[frame];
            cost += loading.costs.items[frame];
        }
        if (*allowance >= 0)
            *allowance -= cost;
        ids[number] = stacks_intern(stacks, frames, *allowance < 0 || column->bad ? 0 : depth);
    }
    free(loading.strings.items);
    free(loading.frames.items);
    free(loading.costs.items);
    return !column->bad && !has_more(column);
}
