#include "view/slice_row.h"

#include <string.h>

int32_t name_id(struct name_table *names, const char *text)
{
    if (!text)
        return NO_NAME;
    const char *pooled = string_pool_intern(&names->pool, text, strlen(text));
    int32_t *id = idmap_get(&names->ids, (uintptr_t)pooled);
    if (!id) {
        *ARRAY_PUSH(names->texts) = pooled;
        id = xmalloc(sizeof *id);
        *id = (int32_t)names->texts.count;
        idmap_put(&names->ids, (uintptr_t)pooled, id);
    }
    return *id;
}

void name_table_free(struct name_table *names)
{
    string_pool_free(&names->pool);
    idmap_free(&names->ids, free);
    free(names->texts.items);
}
