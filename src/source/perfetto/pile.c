#include "source/perfetto/pile.h"

#include <string.h>

#include "source/merge.h"

#define BLOCK_ENTRIES 16384
#define WINDOW_ENTRIES 32

/* An entry is this, then the record. */
struct heading {
    int64_t key;
    uint64_t serial;
};

/* Sorted entries in the stash, and a window on them. */
struct block {
    uint64_t offset;
    size_t count, taken;
    uint8_t *window;
};

struct pile {
    struct stash *stash;
    size_t entry_size;
    ARRAY(uint8_t) unsorted;
    ARRAY(struct block) blocks;
    struct merge merge;
};

struct pile *pile_new(struct stash *stash, size_t record_size)
{
    struct pile *pile = xcalloc(1, sizeof *pile);
    pile->stash = stash;
    pile->entry_size = sizeof(struct heading) + record_size;
    return pile;
}

void pile_free(struct pile *pile)
{
    if (!pile)
        return;
    for (size_t i = 0; i < pile->blocks.count; i++)
        free(pile->blocks.items[i].window);
    free(pile->blocks.items);
    free(pile->unsorted.items);
    merge_free(&pile->merge);
    free(pile);
}

static struct heading heading_of(const void *entry)
{
    struct heading heading;
    memcpy(&heading, entry, sizeof heading);
    return heading;
}

static int by_key(const void *left, const void *right)
{
    struct heading a = heading_of(left), b = heading_of(right);
    return a.key != b.key ? COMPARE(a.key, b.key) : COMPARE(a.serial, b.serial);
}

static void close_block(struct pile *pile)
{
    size_t count = pile->unsorted.count / pile->entry_size;
    if (!count)
        return;
    qsort(pile->unsorted.items, count, pile->entry_size, by_key);
    *ARRAY_PUSH(pile->blocks) = (struct block){
        .offset = stash_append(pile->stash, pile->unsorted.items, pile->unsorted.count),
        .count = count,
        .window = xcalloc(WINDOW_ENTRIES, pile->entry_size),
    };
    pile->unsorted.count = 0;
}

void pile_add(struct pile *pile, int64_t key, const void *record)
{
    struct heading heading = {key, pile->unsorted.count};
    ARRAY_RESERVE(pile->unsorted, pile->unsorted.count + pile->entry_size);
    uint8_t *entry = pile->unsorted.items + pile->unsorted.count;
    memcpy(entry, &heading, sizeof heading);
    memcpy(entry + sizeof heading, record, pile->entry_size - sizeof heading);
    pile->unsorted.count += pile->entry_size;
    if (pile->unsorted.count == BLOCK_ENTRIES * pile->entry_size)
        close_block(pile);
}

static const uint8_t *first_entry(const struct pile *pile, const struct block *block)
{
    return block->window + block->taken % WINDOW_ENTRIES * pile->entry_size;
}

static int64_t load_first_key(struct pile *pile, struct block *block)
{
    if (block->taken % WINDOW_ENTRIES == 0)
        stash_read(pile->stash, block->offset + block->taken * pile->entry_size, block->window,
                   MIN(block->count - block->taken, WINDOW_ENTRIES) * pile->entry_size);
    return heading_of(first_entry(pile, block)).key;
}

void pile_rewind(struct pile *pile)
{
    close_block(pile);
    merge_free(&pile->merge);
    for (uint32_t i = 0; i < pile->blocks.count; i++) {
        struct block *block = &pile->blocks.items[i];
        block->taken = 0;
        merge_add(&pile->merge, (struct merge_head){load_first_key(pile, block), i, block});
    }
}

bool pile_next(struct pile *pile, void *record)
{
    const struct merge_head *head = merge_first(&pile->merge);
    if (!head || pile->stash->file.failed)
        return false;
    struct block *block = head->run;
    memcpy(record, first_entry(pile, block) + sizeof(struct heading),
           pile->entry_size - sizeof(struct heading));
    if (++block->taken == block->count)
        merge_drop_first(&pile->merge);
    else
        merge_advance(&pile->merge, load_first_key(pile, block));
    return true;
}
