#include "source/tracepoint/tracing_data.h"

static bool fail_cut(struct error *error)
{
    return fail(error, "its event formats are cut short or damaged, so no event can be read");
}

bool tracing_data_read_start(struct tracing_data *data, struct cursor *cursor, struct error *error)
{
    if (!cursor_accept(cursor, TRACING_MAGIC, TRACING_MAGIC_SIZE))
        return fail_cut(error);
    cursor_string(cursor, data->version, sizeof data->version);
    /* The second byte is the size of the recorder's `long`, which need not be the kernel's. */
    const uint8_t *machine = cursor_take(cursor, 2);
    if (machine && (machine[0] || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__))
        return fail(error,
                    "its byte order is %s-endian, and only little-endian traces on "
                    "little-endian machines can be read; convert it to text where it was "
                    "recorded",
                    machine[0] ? "big" : "little");
    data->page_size = cursor_u32(cursor);
    return !cursor->failed || fail_cut(error);
}

void tracing_data_read_page_layout(struct tracing_data *data, struct cursor *cursor)
{
    cursor->failed |= !cursor_accept(cursor, "header_page", sizeof "header_page");
    char *format = cursor_text(cursor, cursor_u64(cursor));
    data->page_commit = field_find(format, "commit");
    data->page_data = field_find(format, "data");
    free(format);
    cursor->failed |= !cursor_accept(cursor, "header_event", sizeof "header_event");
    cursor_skip(cursor, cursor_u64(cursor));
}

static void read_system(struct tracing_data *data, struct cursor *cursor, const char *system)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        uint64_t size = cursor_u64(cursor);
        const uint8_t *text = cursor_take(cursor, size);
        if (text)
            tracepoints_add(&data->tracepoints, system, (const char *)text, (size_t)size);
    }
}

void tracing_data_read_ftrace_formats(struct tracing_data *data, struct cursor *cursor)
{
    read_system(data, cursor, "ftrace");
}

void tracing_data_read_event_formats(struct tracing_data *data, struct cursor *cursor)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        char system[64];
        cursor_string(cursor, system, sizeof system);
        read_system(data, cursor, system);
    }
}

bool tracing_data_read_formats(struct tracing_data *data, struct cursor *cursor,
                               struct error *error)
{
    tracing_data_read_page_layout(data, cursor);
    tracing_data_read_ftrace_formats(data, cursor);
    tracing_data_read_event_formats(data, cursor);
    return cursor->failed ? fail_cut(error) : tracepoints_finish(&data->tracepoints, error);
}
