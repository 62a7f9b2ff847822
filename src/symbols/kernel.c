#include "symbols/kernel.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"
#include "symbols/regular_file.h"

#define NOTES_LIMIT 65536
/* The one mark that every architecture lists as code. */
#define USUAL_REFERENCE "_stext"

/* Before the table is finished, while it still has every alias. 0 if it is not there. */
static uint64_t address_of(const struct symbol_table *table, const char *wanted)
{
    for (size_t i = 0; i < table->symbols.count; i++) {
        const char *name = symbol_table_text(table, table->symbols.items[i].name);
        if (name && strcmp(name, wanted) == 0)
            return table->symbols.items[i].address;
    }
    return 0;
}

void kernel_set_reference(struct kernel_symbols *kernel, const char *name, uint64_t address)
{
    if (!address)
        return;
    snprintf(kernel->reference_name, sizeof kernel->reference_name, "%s", name);
    kernel->reference_address = address;
}

bool kernel_offer_kallsyms(struct kernel_symbols *kernel, const char *text, size_t size)
{
    struct symbol_table offered = {0};
    kallsyms_parse(&offered, text, size);
    bool has_symbols = offered.symbols.count;
    if (has_symbols && !kernel->table.symbols.count) {
        symbol_table_free(&kernel->table);
        kernel->table = offered;
        kernel->settled = false;
        return true;
    }
    /* The trace's own list still says where the user's has to be moved. */
    if (!kernel->reference_address)
        kernel_set_reference(kernel, USUAL_REFERENCE, address_of(&offered, USUAL_REFERENCE));
    symbol_table_free(&offered);
    return has_symbols;
}

bool kernel_offer_vmlinux(struct kernel_symbols *kernel, const char *path, struct error *error)
{
    if (elf_obstacle)
        return fail(error, "%s: give --kallsyms instead of --vmlinux", elf_obstacle);
    int fd = open_regular_file(path, NULL);
    if (fd < 0)
        return fail(error, "cannot open %s as a regular file", path);
    struct elf_file file = {0};
    bool usable = elf_file_read(&file, fd) && file.functions.symbols.count;
    if (usable && !kernel->table.symbols.count) {
        kernel->table = file.functions;
        kernel->table_build_id = file.build_id;
        file.functions = (struct symbol_table){0};
    }
    elf_file_free(&file);
    return usable ||
           fail(error, "%s is not an ELF file with symbols: give an unstripped vmlinux", path);
}

bool kernel_is_running(const struct kernel_symbols *kernel)
{
    if (kernel->live)
        return true;
    struct build_id running = {0};
    size_t size;
    char *notes = read_regular_file("/sys/kernel/notes", NOTES_LIMIT, &size);
    if (notes)
        build_id_from_notes(&running, (const uint8_t *)notes, size);
    free(notes);
    if (running.size && kernel->build_id.size)
        return build_id_equal(&running, &kernel->build_id);
    struct utsname machine;
    return uname(&machine) >= 0 && strcmp(machine.release, kernel->facts->kernel_release) == 0;
}

static void offer_file(struct kernel_symbols *kernel, const char *path)
{
    size_t size;
    char *text = read_regular_file(path, KALLSYMS_LIMIT, &size);
    if (text)
        kernel_offer_kallsyms(kernel, text, size);
    free(text);
}

static void look_on_this_machine(struct kernel_symbols *kernel)
{
    if (!kernel->reference_address)
        return;
    if (kernel_is_running(kernel)) {
        offer_file(kernel, "/proc/kallsyms");
        if (address_of(&kernel->table, kernel->reference_name) == kernel->reference_address)
            return;
        symbol_table_free(&kernel->table);
    }
    char *cached = build_id_cache_path(&kernel->build_id, "/kallsyms");
    offer_file(kernel, cached);
    free(cached);
}

/* Why the table cannot be used, or NULL. */
static const char *place_table(struct kernel_symbols *kernel)
{
    if (!kernel->table.symbols.count)
        return kernel->live ? "/proc/kallsyms hides them from this user (kernel.kptr_restrict)"
                            : "the trace holds no symbols and is not known to be from this boot; "
                              "give --kallsyms or --vmlinux";
    if (kernel->build_id.size && kernel->table_build_id.size &&
        !build_id_equal(&kernel->build_id, &kernel->table_build_id))
        return "the vmlinux has another build id than the trace's kernel";
    if (!kernel->reference_address)
        return NULL;
    uint64_t listed = address_of(&kernel->table, kernel->reference_name);
    if (!listed)
        return "the list of symbols lacks the one by which the trace places its kernel";
    kernel->shift = kernel->reference_address - listed;
    return NULL;
}

static void settle(struct kernel_symbols *kernel)
{
    if (kernel->live)
        offer_file(kernel, "/proc/kallsyms");
    else if (!kernel->table.symbols.count)
        look_on_this_machine(kernel);
    const char *obstacle = place_table(kernel);
    if (obstacle) {
        facts_note(kernel->facts, "kernel frames are shown as addresses: %s", obstacle);
        symbol_table_free(&kernel->table);
    }
    symbol_table_finish(&kernel->table);
    kernel->settled = true;
}

struct frame kernel_frame(struct kernel_symbols *kernel, uint64_t address)
{
    if (!kernel->settled)
        settle(kernel);
    struct frame frame = {.address = address, .in_kernel = true};
    const struct symbol *symbol = symbol_table_find(&kernel->table, address - kernel->shift);
    /* A list from another boot has the modules in other places. */
    if (symbol && !(symbol->module && kernel->shift)) {
        frame.symbol = symbol_table_text(&kernel->table, symbol->name);
        frame.object =
            symbol->module ? symbol_table_text(&kernel->table, symbol->module) : KERNEL_OBJECT;
    }
    return frame;
}
