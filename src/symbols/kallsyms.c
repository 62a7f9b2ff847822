#include "symbols/kallsyms.h"

#include <string.h>

static const char *read_hex(const char *at, const char *end, uint64_t *value)
{
    for (*value = 0; at < end; at++) {
        unsigned digit = (unsigned char)*at - (unsigned)'0';
        unsigned letter = ((unsigned char)*at | 0x20U) - (unsigned)'a';
        if (digit > 9 && letter > 5)
            break;
        *value = *value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    return at;
}

static const char *word_end(const char *at, const char *end)
{
    while (at < end && (unsigned char)*at > ' ')
        at++;
    return at;
}

/* The linker's marks, such as __sched_text_start, share an address with a function. */
static bool is_section_mark(const char *name, size_t length)
{
    return *name == '_' &&
           (memmem(name, length, "text_start", 10) || memmem(name, length, "text_end", 8) ||
            (length <= 6 && memmem(name, length, "text", 4)));
}

/* A module's symbols come together, so its name is usually that of the symbol before. */
static uint32_t store_module(struct symbol_table *table, const char *name, size_t length)
{
    uint32_t last =
        table->symbols.count ? table->symbols.items[table->symbols.count - 1].module : 0;
    const char *known = symbol_table_text(table, last);
    if (known && strlen(known) == length && memcmp(known, name, length) == 0)
        return last;
    return symbol_table_store(table, name, length);
}

/* "ffffffffc03a2144 t name\t[module]" */
static void parse_line(struct symbol_table *table, const char *at, const char *end)
{
    struct symbol symbol = {0};
    at = read_hex(at, end, &symbol.address);
    if (!symbol.address || end - at < 4 || at[0] != ' ' || at[2] != ' ' || at[3] == '$')
        return;
    if (at[1] != 't' && at[1] != 'T' && at[1] != 'w' && at[1] != 'W')
        return;
    const char *name = at + 3;
    at = word_end(name, end);
    size_t length = (size_t)(at - name);
    if (end - at > 2 && at[1] == '[')
        symbol.module = store_module(table, at + 1, (size_t)(word_end(at + 1, end) - at - 1));
    symbol.name = symbol_table_store(table, name, length);
    symbol.merit = !is_section_mark(name, length);
    if (length && symbol.name)
        *ARRAY_PUSH(table->symbols) = symbol;
}

void kallsyms_parse(struct symbol_table *table, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        const char *newline = memchr(text + at, '\n', size - at);
        size_t end = newline ? (size_t)(newline - text) : size;
        parse_line(table, text + at, text + end);
        at = end + 1;
    }
}
