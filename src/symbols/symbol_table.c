#include "symbols/symbol_table.h"

#include <string.h>

#define NAME_LIMIT 1024
#define TEXT_LIMIT (256U << 20)
/* How far a symbol of unknown size may reach: to a next one in its module, or with none. */
#define LONGEST_GUESS (1U << 20)
#define LAST_GUESS 4096U

uint32_t symbol_table_store(struct symbol_table *table, const char *name, size_t length)
{
    size_t offset = MAX(table->text.count, 1);
    if (offset > TEXT_LIMIT)
        return 0;
    length = MIN(length, NAME_LIMIT);
    table->text.count = offset + length + 1;
    ARRAY_RESERVE(table->text, table->text.count);
    memcpy(table->text.items + offset, name, length);
    table->text.items[offset + length] = '\0';
    return (uint32_t)offset;
}

static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

static void drop_aliases(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        if (!kept || symbols[i].address != symbols[kept - 1].address)
            symbols[kept++] = symbols[i];
        else if (symbols[i].merit >= symbols[kept - 1].merit)
            symbols[kept - 1] = symbols[i];
    }
    table->symbols.count = kept;
}

void symbol_table_finish(struct symbol_table *table)
{
    ARRAY_SORT(table->symbols, by_address);
    drop_aliases(table);
    for (size_t i = 0; i < table->symbols.count; i++) {
        struct symbol *symbol = &table->symbols.items[i];
        if (symbol->size)
            continue;
        bool followed = i + 1 < table->symbols.count && symbol[1].module == symbol->module &&
                        symbol[1].address - symbol->address <= LONGEST_GUESS;
        symbol->size = followed ? (uint32_t)(symbol[1].address - symbol->address) : LAST_GUESS;
    }
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols.items);
    free(table->text.items);
    *table = (struct symbol_table){0};
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0;
    for (size_t high = table->symbols.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    const struct symbol *symbol = &table->symbols.items[low - 1];
    return address - symbol->address < symbol->size ? symbol : NULL;
}
