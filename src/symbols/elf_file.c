#include "symbols/elf_file.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* libelf reads a section whole. */
#define SECTION_LIMIT (512U << 20)
#define SMALL_SECTION_LIMIT 65536

const char *const elf_obstacle = NULL;

static void read_segments(struct elf_file *file, Elf *elf, unsigned count)
{
    GElf_Phdr header;
    for (unsigned i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++)
        if (header.p_type == PT_LOAD && header.p_flags & PF_X)
            *ARRAY_PUSH(file->segments) =
                (struct elf_segment){header.p_offset, header.p_filesz, header.p_vaddr};
}

static Elf_Data *section_data(Elf_Scn *section, size_t most)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > most ||
        header.sh_flags & SHF_COMPRESSED)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* Labels count too, for code written in assembly, but not ARM's `$x` markers. */
static bool is_code(Elf *elf, const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || !*name)
        return false;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr section;
    return *name != '$' && *name != '.' &&
           gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           section.sh_flags & SHF_EXECINSTR;
}

/* Of several names, people know the one that is sized, exported and has the fewest underscores. */
static uint32_t merit_of(const GElf_Sym *symbol, const char *name, size_t length)
{
    uint32_t underscores = 0;
    while (underscores < MIN(length, 7) && name[underscores] == '_')
        underscores++;
    return (symbol->st_size ? 16U : 0) + (GELF_ST_BIND(symbol->st_info) != STB_LOCAL ? 8U : 0) + 7 -
           underscores;
}

static void read_functions(struct elf_file *file, Elf *elf, Elf_Scn *section, bool has_thumb_bit)
{
    GElf_Shdr header;
    Elf_Data *symbols = section_data(section, SECTION_LIMIT);
    if (!symbols || !gelf_getshdr(section, &header))
        return;
    Elf_Data *names = section_data(elf_getscn(elf, header.sh_link), SECTION_LIMIT);
    GElf_Sym symbol;
    for (int i = 0; names && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_name >= names->d_size)
            continue;
        const char *name = (const char *)names->d_buf + symbol.st_name;
        if (!is_code(elf, &symbol, name))
            continue;
        size_t length = strnlen(name, MIN(names->d_size - symbol.st_name, SMALL_SECTION_LIMIT));
        const char *version = memchr(name, '@', length);
        length = version ? (size_t)(version - name) : length;
        *ARRAY_PUSH(file->functions.symbols) = (struct symbol){
            .address = symbol.st_value & ~(uint64_t)has_thumb_bit,
            .size = (uint32_t)MIN(symbol.st_size, UINT32_MAX),
            .name = symbol_table_store(&file->functions, name, length),
            .merit = merit_of(&symbol, name, length),
        };
    }
}

static void read_sections(struct elf_file *file, Elf *elf, const GElf_Ehdr *program)
{
    Elf_Scn *table = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, program->e_shstrndx, header.sh_name);
        bool is_link = name && !file->debug_link && strcmp(name, ".gnu_debuglink") == 0;
        Elf_Data *data = header.sh_type == SHT_NOTE || is_link
                             ? section_data(section, SMALL_SECTION_LIMIT)
                             : NULL;
        if (data && is_link)
            file->debug_link = xstrndup(data->d_buf, MIN(data->d_size, NAME_MAX));
        else if (data)
            build_id_from_notes(&file->build_id, data->d_buf, data->d_size);
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !table))
            table = section;
        file->has_full_table |= header.sh_type == SHT_SYMTAB;
    }
    read_functions(file, elf, table, program->e_machine == EM_ARM);
}

bool elf_file_read(struct elf_file *file, int fd)
{
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    /* Not mapped: a file that shrinks meanwhile would raise SIGBUS. */
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    bool is_program =
        elf && gelf_getehdr(elf, &header) && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
    if (is_program) {
        read_segments(file, elf, header.e_phnum);
        read_sections(file, elf, &header);
    }
    elf_end(elf);
    close(fd);
    return is_program;
}
