#include "source/open_symbols.h"

#include <sys/stat.h>

#include "symbols/kallsyms.h"

#define FIRST_PEEK (1U << 20)

static bool offer_input(struct symbols *symbols, struct input *input, struct error *error)
{
    const char *path = input_path(input);
    const uint8_t *text;
    size_t size;
    for (size_t wanted = FIRST_PEEK; (size = input_peek(input, wanted, &text)) >= wanted;
         wanted *= 2)
        if (wanted >= KALLSYMS_LIMIT)
            return fail(error, "%s is over the limit of %u MiB for a list of symbols", path,
                        KALLSYMS_LIMIT >> 20);
    if (input_damage(input))
        return fail(error, "cannot read %s: %s", path, input_damage(input));
    return symbols_offer_kallsyms(symbols, (const char *)text, size) ||
           fail(error, "%s lists no function with an address: copy /proc/kallsyms as root", path);
}

static bool offer_kallsyms(struct symbols *symbols, const char *path, struct error *error)
{
    struct input *input = input_open(path, error);
    if (!input)
        return false;
    bool offered = offer_input(symbols, input, error);
    input_close(input);
    return offered;
}

struct symbols *open_symbols(struct trace_facts *facts, const struct read_options *options,
                             struct error *error)
{
    struct stat status;
    if (options->symfs_path && (stat(options->symfs_path, &status) || !S_ISDIR(status.st_mode))) {
        fail(error, "--symfs: %s is not a folder", options->symfs_path);
        return NULL;
    }
    struct symbols *symbols = symbols_new(facts, options->symfs_path);
    if ((options->kallsyms_path && !offer_kallsyms(symbols, options->kallsyms_path, error)) ||
        (options->vmlinux_path && !symbols_offer_vmlinux(symbols, options->vmlinux_path, error))) {
        symbols_free(symbols);
        return NULL;
    }
    return symbols;
}
