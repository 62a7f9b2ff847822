#include "symbols/build_id.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/memory.h"

#define NOTE_HEADER_SIZE 12
#define NOTE_GNU_BUILD_ID 3

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    for (unsigned i = 0; i < BUILD_ID_LIMIT; i++)
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    return a->size && b->size;
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}

void build_id_from_notes(struct build_id *id, const uint8_t *notes, size_t size)
{
    for (uint64_t at = 0; at + NOTE_HEADER_SIZE <= size;) {
        const uint8_t *note = notes + at;
        uint32_t owner_size = load_u32(note);
        uint32_t value_size = load_u32(note + 4);
        uint64_t value_at = at + NOTE_HEADER_SIZE + padded(owner_size);
        if (value_at + value_size > size)
            return;
        if (load_u32(note + 8) == NOTE_GNU_BUILD_ID && owner_size == sizeof "GNU" &&
            memcmp(note + NOTE_HEADER_SIZE, "GNU", sizeof "GNU") == 0) {
            *id = (struct build_id){.size = (uint8_t)MIN(value_size, BUILD_ID_LIMIT)};
            memcpy(id->bytes, notes + value_at, id->size);
            return;
        }
        at = value_at + padded(value_size);
    }
}

char *build_id_path(const struct build_id *id, const char *root, const char *folder,
                    const char *suffix)
{
    char hex[2 * BUILD_ID_LIMIT + 1] = "";
    for (size_t i = 0; i < id->size && i < BUILD_ID_LIMIT; i++)
        snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
    return xformat("%s%s/.build-id/%.2s/%s%s", root, folder, hex, hex + 2, suffix);
}

char *build_id_cache_path(const struct build_id *id, const char *suffix)
{
    const char *home = getenv("HOME");
    return home && id->size ? build_id_path(id, home, "/.debug", suffix) : NULL;
}
