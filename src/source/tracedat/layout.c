#include "source/tracedat/layout.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "source/tracedat/options.h"

#define LABEL_SIZE 10
#define EXTENT_LIMIT (2 * CPU_LIMIT)
#define OPTION_SECTION_LIMIT 256
#define SECTION_IS_COMPRESSED 1
/* Text does not shrink by more, so a small file cannot ask for much memory. */
#define EXPANSION_LIMIT 200

static bool fail_damaged(const struct tracedat_layout *layout, const char *part,
                         struct error *error)
{
    return fail(error,
                "its %s is damaged or cut short (the file ends at byte %" PRIu64
                "), and no event can be read without it",
                part, input_size(layout->input));
}

static bool fail_latency_text(struct error *error)
{
    return fail(error, "it holds a latency tracer's text, not events; record with `trace-cmd "
                       "record -e sched`");
}

const char *tracedat_expand(struct tracedat_layout *layout, struct decompress_buffers buffers)
{
    enum decompress_status status = DECOMPRESS_CORRUPT;
    if (layout->decompressor) {
        decompressor_reset(layout->decompressor);
        status = decompress(layout->decompressor, &buffers);
    }
    bool wrong_size =
        status == DECOMPRESS_MORE || (status == DECOMPRESS_BOUNDARY && buffers.out_size);
    return decompress_fault(wrong_size ? DECOMPRESS_CORRUPT : status);
}

static void pass_limit(struct tracedat_layout *layout, struct cursor *cursor, const char *limit)
{
    if (!cursor->failed)
        layout->limit_passed = limit;
    cursor->failed = true;
}

static void read_saved_names(struct tracedat_layout *layout, struct cursor *cursor)
{
    free(layout->saved_names);
    layout->saved_names = cursor_text(cursor, cursor_u64(cursor));
}

static void add_extent(struct tracedat_layout *layout, struct cursor *cursor, uint32_t cpu)
{
    uint64_t offset = cursor_u64(cursor), size = cursor_u64(cursor);
    cursor->failed |= offset > INT64_MAX || size > INT64_MAX;
    if (cpu >= CPU_LIMIT)
        pass_limit(layout, cursor, "8192 CPUs");
    if (layout->extents.count == EXTENT_LIMIT)
        pass_limit(layout, cursor, "16384 per-CPU buffers");
    if (!cursor->failed && size)
        *ARRAY_PUSH(layout->extents) =
            (struct extent){(unsigned)layout->buffers.count - 1, cpu, offset, size};
}

/* Version 6 lays its parts end to end. */

struct instance {
    uint64_t offset;
    char name[64];
};

struct options_v6 {
    ARRAY(struct instance) instances;
    bool has_clock;
};

static void read_options_v6(struct tracedat_layout *layout, struct cursor *cursor,
                            struct options_v6 *options)
{
    for (enum option option; (option = cursor_u16(cursor)) != OPTION_DONE;) {
        uint32_t size = cursor_u32(cursor);
        const uint8_t *bytes = cursor_take(cursor, size);
        struct cursor body = cursor_on_memory(bytes, bytes ? size : 0);
        options->has_clock |= option == OPTION_CLOCK;
        if (option == OPTION_BUFFER) {
            struct instance *instance = ARRAY_PUSH(options->instances);
            instance->offset = cursor_u64(&body);
            cursor_string(&body, instance->name, sizeof instance->name);
            if (options->instances.count == BUFFER_LIMIT)
                pass_limit(layout, cursor, "64 buffers");
        } else {
            tracedat_option_take(layout, option, &body);
        }
    }
}

static bool read_buffer_v6(struct tracedat_layout *layout, struct cursor *cursor, const char *name,
                           uint32_t cpu_count, bool has_clock)
{
    if (!cursor_accept(cursor, "flyrecord", LABEL_SIZE))
        return false;
    struct trace_buffer *buffer = ARRAY_PUSH(layout->buffers);
    *buffer = (struct trace_buffer){.clock = "local", .page_size = layout->tracing.page_size};
    snprintf(buffer->name, sizeof buffer->name, "%s", name);
    for (uint32_t cpu = 0; cpu < cpu_count && !cursor->failed; cpu++)
        add_extent(layout, cursor, cpu);
    if (cursor->failed)
        return false;
    uint64_t size = has_clock ? cursor_u64(cursor) : 0;
    char *clocks = cursor_text(cursor, size < 1024 ? size : 0);
    tracedat_current_clock(clocks, buffer->clock);
    free(clocks);
    return true;
}

static bool read_v6(struct tracedat_layout *layout, struct cursor *cursor, struct error *error)
{
    if (!tracing_data_read_formats(&layout->tracing, cursor, error))
        return false;
    layout->kallsyms_offset = cursor->offset;
    cursor_skip(cursor, cursor_u32(cursor));
    cursor_skip(cursor, cursor_u32(cursor)); /* printk formats */
    read_saved_names(layout, cursor);
    uint32_t cpu_count = cursor_u32(cursor);
    if (cpu_count > CPU_LIMIT)
        return fail(error, "it claims %" PRIu32 " CPUs, over the limit of %d", cpu_count,
                    CPU_LIMIT);
    layout->facts->cpu_count = cpu_count;
    struct options_v6 options = {0};
    if (cursor_accept(cursor, "options  ", LABEL_SIZE))
        read_options_v6(layout, cursor, &options);
    bool ok = cursor_accept(cursor, "latency  ", LABEL_SIZE)
                  ? fail_latency_text(error)
                  : read_buffer_v6(layout, cursor, "", cpu_count, options.has_clock) ||
                        fail_damaged(layout, "header", error);
    for (size_t i = 0; ok && i < options.instances.count; i++) {
        const struct instance *instance = &options.instances.items[i];
        struct cursor table = cursor_on_input(layout->input, instance->offset, UINT64_MAX);
        if (!read_buffer_v6(layout, &table, instance->name, cpu_count, options.has_clock)) {
            layout->facts->truncated = true;
            facts_note(layout->facts,
                       "the buffer instance at byte %" PRIu64 " is missing or damaged",
                       instance->offset);
        }
        cursor_free(&table);
    }
    free(options.instances.items);
    return ok;
}

/* Version 7 has a chain of option sections, which point at the other sections. */

static bool section_is_compressed(struct tracedat_layout *layout, uint64_t offset)
{
    uint8_t head[4];
    return input_read_at(layout->input, offset, head, sizeof head) == sizeof head &&
           (load_u16(head + 2) & SECTION_IS_COMPRESSED);
}

static struct cursor open_section(struct tracedat_layout *layout, uint64_t offset, enum option id)
{
    struct cursor file = cursor_on_input(layout->input, offset, UINT64_MAX);
    file.failed |= cursor_u16(&file) != id;
    bool compressed = cursor_u16(&file) & SECTION_IS_COMPRESSED;
    cursor_skip(&file, 4); /* its description */
    uint64_t size = cursor_u64(&file);
    file.end = file.offset + MIN(size, cursor_left(&file));
    if (!compressed)
        return file;
    struct decompress_buffers buffers = {.in_size = cursor_u32(&file)};
    buffers.out_size = cursor_u32(&file);
    buffers.in = cursor_take(&file, buffers.in_size);
    struct cursor section = {.failed = true};
    if (buffers.out_size > CURSOR_FIELD_LIMIT ||
        buffers.out_size / EXPANSION_LIMIT > buffers.in_size + 4096)
        pass_limit(layout, &file, "256 MiB, or 200 times its packed size, for a header section");
    if (!file.failed) {
        buffers.out = xmalloc(buffers.out_size + 1);
        section = cursor_on_memory(buffers.out, buffers.out_size);
        section.owned = buffers.out;
        section.failed = tracedat_expand(layout, buffers) != NULL;
    }
    cursor_free(&file);
    return section;
}

static void read_buffer_v7(struct tracedat_layout *layout, struct cursor *body)
{
    if (layout->buffers.count == BUFFER_LIMIT) {
        pass_limit(layout, body, "64 buffers");
        return;
    }
    struct trace_buffer *buffer = ARRAY_PUSH(layout->buffers);
    *buffer = (struct trace_buffer){.compressed = section_is_compressed(layout, cursor_u64(body))};
    cursor_string(body, buffer->name, sizeof buffer->name);
    cursor_string(body, buffer->clock, sizeof buffer->clock);
    buffer->page_size = cursor_u32(body);
    for (uint32_t left = cursor_u32(body); left && !body->failed; left--)
        add_extent(layout, body, cursor_u32(body));
}

struct options_v7 {
    uint64_t next_offset;
    uint64_t section_offsets[OPTION_SAVED_NAMES + 1];
    bool has_latency_text;
};

static bool read_options_v7(struct tracedat_layout *layout, struct options_v7 *options)
{
    struct cursor section = open_section(layout, options->next_offset, OPTION_DONE);
    bool done = false;
    while (!done && !section.failed) {
        enum option option = cursor_u16(&section);
        uint32_t size = cursor_u32(&section);
        const uint8_t *bytes = cursor_take(&section, size);
        if (!bytes)
            break;
        struct cursor body = cursor_on_memory(bytes, size);
        done = option == OPTION_DONE;
        options->has_latency_text |= option == OPTION_BUFFER_TEXT;
        if (done)
            options->next_offset = cursor_u64(&body);
        else if (option == OPTION_BUFFER)
            read_buffer_v7(layout, &body);
        else if (option >= OPTION_PAGE_LAYOUT && option <= OPTION_SAVED_NAMES)
            options->section_offsets[option] = cursor_u64(&body);
        else
            tracedat_option_take(layout, option, &body);
        section.failed |= body.failed;
    }
    bool ok = !section.failed;
    cursor_free(&section);
    return ok;
}

static bool read_section(struct tracedat_layout *layout, const struct options_v7 *options,
                         enum option id)
{
    if (!options->section_offsets[id])
        return id != OPTION_PAGE_LAYOUT && id != OPTION_EVENT_FORMATS;
    struct cursor section = open_section(layout, options->section_offsets[id], id);
    if (id == OPTION_PAGE_LAYOUT)
        tracing_data_read_page_layout(&layout->tracing, &section);
    else if (id == OPTION_FTRACE_FORMATS)
        tracing_data_read_ftrace_formats(&layout->tracing, &section);
    else if (id == OPTION_EVENT_FORMATS)
        tracing_data_read_event_formats(&layout->tracing, &section);
    else
        read_saved_names(layout, &section);
    bool ok = !section.failed;
    cursor_free(&section);
    return ok;
}

static bool read_compression(struct tracedat_layout *layout, struct cursor *cursor,
                             struct error *error)
{
    char name[16], version[16];
    cursor_string(cursor, name, sizeof name);
    cursor_string(cursor, version, sizeof version);
    if (strcmp(name, "zstd") == 0)
        layout->decompressor = decompressor_new(COMPRESSION_ZSTD);
    else if (strcmp(name, "zlib") == 0)
        layout->decompressor = decompressor_new(COMPRESSION_ZLIB);
    else if (strcmp(name, "none") != 0 && !cursor->failed)
        return fail(error, "it is compressed with something other than zstd or zlib; unpack it "
                           "with `trace-cmd convert --compression none`");
    return true;
}

/* The first buffer that has records by the statistics, and is not in the index. */
static const char *unindexed_name(const struct tracedat_layout *layout)
{
    for (size_t i = 0; i < layout->record_counts.count; i++) {
        const char *name = layout->record_counts.items[i].buffer_name;
        size_t known = 0;
        while (known < layout->buffers.count &&
               strcmp(layout->buffers.items[known].name, name) != 0)
            known++;
        if (known == layout->buffers.count)
            return name;
    }
    return NULL;
}

/* Sections lie end to end, and each buffer's is followed by its part of the index. */
static void find_unindexed_buffer(struct tracedat_layout *layout, struct cursor *cursor)
{
    const char *name = layout->buffers.count < BUFFER_LIMIT ? unindexed_name(layout) : NULL;
    size_t to_pass = layout->buffers.count;
    for (int count = 0; name && count < OPTION_SECTION_LIMIT; count++) {
        enum option id = cursor_u16(cursor);
        struct trace_buffer buffer = {.compressed = cursor_u16(cursor) & SECTION_IS_COMPRESSED,
                                      .page_size = layout->tracing.page_size};
        cursor_skip(cursor, 4); /* its description */
        uint64_t size = cursor_u64(cursor);
        if (!cursor->failed && buffer.page_size && id == OPTION_BUFFER && !to_pass--) {
            memcpy(buffer.name, name, sizeof buffer.name);
            memcpy(buffer.clock, layout->clock, sizeof buffer.clock);
            *ARRAY_PUSH(layout->buffers) = buffer;
            layout->unindexed_offset = cursor->offset;
            return;
        }
        cursor_skip(cursor, size);
    }
}

static bool read_v7(struct tracedat_layout *layout, struct cursor *cursor, struct error *error)
{
    if (!read_compression(layout, cursor, error))
        return false;
    struct options_v7 options = {.next_offset = cursor_u64(cursor)};
    bool whole = options.next_offset != 0;
    uint64_t offset = 0;
    for (int count = 0; whole && options.next_offset; count++) {
        /* Sections are appended, so one that points back is part of a loop. */
        whole = count < OPTION_SECTION_LIMIT && options.next_offset > offset;
        offset = options.next_offset;
        whole = whole && read_options_v7(layout, &options);
    }
    if (!layout->buffers.count && options.has_latency_text)
        return fail_latency_text(error);
    whole = whole && layout->buffers.count;
    if (!whole)
        find_unindexed_buffer(layout, cursor);
    if (!layout->buffers.count)
        return fail_damaged(layout, "index, which trace-cmd writes last,", error);
    if (!read_section(layout, &options, OPTION_PAGE_LAYOUT) ||
        !read_section(layout, &options, OPTION_FTRACE_FORMATS) ||
        !read_section(layout, &options, OPTION_EVENT_FORMATS))
        return fail_damaged(layout, "list of event formats", error);
    if (!whole)
        facts_note(layout->facts,
                   "its index is cut short or damaged at byte %" PRIu64
                   ", so whole buffers may be missing",
                   offset);
    layout->kallsyms_offset = options.section_offsets[OPTION_KALLSYMS];
    layout->has_sections = true;
    if (!read_section(layout, &options, OPTION_SAVED_NAMES))
        facts_note(layout->facts, "its saved names of threads are damaged");
    layout->facts->truncated |= !whole;
    return tracepoints_finish(&layout->tracing.tracepoints, error);
}

/* Bytes that are listed many times would be read many times. */
static bool extents_fit(const struct tracedat_layout *layout)
{
    uint64_t file_size = input_size(layout->input), total = 0;
    for (size_t i = 0; i < layout->extents.count && total <= file_size; i++) {
        const struct extent *extent = &layout->extents.items[i];
        total += MIN(extent->size, file_size - MIN(extent->offset, file_size));
    }
    return total <= file_size;
}

bool tracedat_layout_read(struct tracedat_layout *layout, struct error *error)
{
    struct cursor cursor = cursor_on_input(layout->input, 0, UINT64_MAX);
    const struct tracing_data *tracing = &layout->tracing;
    bool ok = tracing_data_read_start(&layout->tracing, &cursor, error);
    if (ok && strcmp(tracing->version, "6") == 0)
        ok = read_v6(layout, &cursor, error);
    else if (ok && strcmp(tracing->version, "7") == 0)
        ok = read_v7(layout, &cursor, error);
    else if (ok)
        ok = fail(error, "only versions 6 and 7 of trace.dat can be read; try `trace-cmd convert "
                         "--file-version 7`");
    cursor_free(&cursor);
    if (layout->limit_passed)
        return fail(error, "it is damaged, or over the limit of %s", layout->limit_passed);
    if (ok && !extents_fit(layout))
        return fail_damaged(layout, "list of the CPUs' data", error);
    struct field commit = tracing->page_commit;
    if (ok && ((commit.size != 4 && commit.size != 8) || commit.offset < 8 ||
               tracing->page_data.offset < commit.offset + commit.size))
        return fail_damaged(layout, "description of a buffer page", error);
    return ok;
}

void tracedat_load_kallsyms(struct tracedat_layout *layout)
{
    uint64_t offset = layout->kallsyms_offset;
    if (!offset)
        return;
    layout->kallsyms_offset = 0;
    struct cursor cursor = layout->has_sections
                               ? open_section(layout, offset, OPTION_KALLSYMS)
                               : cursor_on_input(layout->input, offset, UINT64_MAX);
    uint32_t size = cursor_u32(&cursor);
    const uint8_t *text = cursor_take(&cursor, size);
    if (cursor.failed)
        facts_note(layout->facts, "its saved names of kernel functions are damaged");
    else if (text)
        symbols_offer_kallsyms(layout->symbols, (const char *)text, size);
    cursor_free(&cursor);
}

void tracedat_layout_free(struct tracedat_layout *layout)
{
    tracepoints_free(&layout->tracing.tracepoints);
    decompressor_free(layout->decompressor);
    free(layout->buffers.items);
    free(layout->extents.items);
    free(layout->losses.items);
    free(layout->record_counts.items);
    free(layout->saved_names);
    free(layout->saved_tgids);
}
