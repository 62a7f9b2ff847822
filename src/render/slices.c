#include "render/slices.h"

#include "render/aligned.h"
#include "render/escape.h"
#include "render/words.h"

#define GAP 2
#define SHORT_NAME 32
#define MILLIONTHS_OF_PERCENT 1e8

struct text_column {
    const struct slice_column *column;
    const struct slice_column *name, *id; /* the parts of COLUMN_NAME_AND_ID */
    int width;
};

struct escaped {
    char *text; /* at least SHORT_NAME bytes can be read */
    size_t size;
    int columns;
};

struct slices_writer {
    struct out *out;
    const struct name_table *names;
    const struct engine *engine;
    size_t count;
    struct text_column columns[COLUMN_LIST_LIMIT];
    const char *fields[COLUMN_LIST_LIMIT + 1];
    struct rows *rows; /* NULL for text */
    bool has_heading;
    ARRAY(struct escaped) escaped; /* by name */
};

static double share_of_window(const struct slices_writer *writer, int64_t length_ns)
{
    struct window window = engine_covered(writer->engine);
    return window.end_ns > window.start_ns
               ? (double)length_ns / (double)(window.end_ns - window.start_ns)
               : 0;
}

static void write_fields(void *self, const struct slice_row *row)
{
    struct slices_writer *writer = self;
    struct rows *rows = writer->rows;
    for (size_t i = 0; i < writer->count; i++) {
        const struct slice_column *column = writer->columns[i].column;
        int64_t value = column_value(column, row);
        if (!column_knows(column, value))
            row_null(rows);
        else if (column->type == COLUMN_NAME)
            row_text(rows, name_text(writer->names, value));
        else if (column->type == COLUMN_CONTEXT)
            row_text(rows, context_name((enum context)value));
        else if (column->type == COLUMN_BOOL)
            row_bool(rows, value);
        else if (column->type == COLUMN_SHARE)
            row_real(rows, 100 * share_of_window(writer, value));
        else
            row_int(rows, value);
    }
    row_end(rows);
}

static bool is_left_aligned(const struct slice_column *column)
{
    return column->type >= COLUMN_BOOL;
}

static void write_heading(struct slices_writer *writer)
{
    for (size_t i = 0; i < writer->count; i++) {
        const struct text_column *shown = &writer->columns[i];
        int width = !is_left_aligned(shown->column) ? shown->width
                    : i + 1 < writer->count         ? -shown->width
                                                    : 0;
        out_printf(writer->out, "%*s%*s", i ? GAP : 0, "", width, shown->column->heading);
    }
    out_char(writer->out, '\n');
    writer->has_heading = true;
}

/* These return the columns used. */
static int write_name(struct slices_writer *writer, int64_t id)
{
    while (unlikely(writer->escaped.count <= (size_t)id)) {
        const char *name = name_text(writer->names, (int64_t)writer->escaped.count);
        char *text = escaped_name(name ? name : "-");
        size_t size = strlen(text);
        text = xrealloc(text, size + SHORT_NAME, 1);
        memset(text + size, 0, SHORT_NAME);
        *ARRAY_PUSH(writer->escaped) = (struct escaped){text, size, name_width(text)};
    }
    const struct escaped *name = &writer->escaped.items[id];
    if (likely(name->size <= SHORT_NAME)) {
        memcpy(out_room(writer->out, SHORT_NAME), name->text, SHORT_NAME);
        writer->out->at += name->size;
    } else {
        out_bytes(writer->out, name->text, name->size);
    }
    return name->columns;
}

static int write_name_and_id(struct slices_writer *writer, const struct text_column *shown,
                             const struct slice_row *row)
{
    struct out *out = writer->out;
    int columns = write_name(writer, column_value(shown->name, row));
    int64_t id = column_value(shown->id, row);
    if (id == ID_UNKNOWN)
        return columns;
    const char *start = out_room(out, 64);
    out_text(out, " (");
    out_int(out, id, 0);
    out_char(out, ')');
    return columns + (int)(out->at - start);
}

static int write_word(struct slices_writer *writer, const struct text_column *shown,
                      const struct slice_row *row)
{
    if (shown->column->type == COLUMN_NAME_AND_ID)
        return write_name_and_id(writer, shown, row);
    int64_t value = column_value(shown->column, row);
    if (shown->column->type == COLUMN_NAME)
        return write_name(writer, value);
    const char *word = !column_knows(shown->column, value)     ? "-"
                       : shown->column->type == COLUMN_CONTEXT ? context_name((enum context)value)
                       : value                                 ? "true"
                                                               : "false";
    out_text(writer->out, word);
    return (int)strlen(word);
}

static void write_number(struct slices_writer *writer, const struct text_column *shown,
                         const struct slice_row *row, int width)
{
    struct out *out = writer->out;
    enum column_type type = shown->column->type;
    int64_t value = column_value(shown->column, row);
    if (!column_knows(shown->column, value)) {
        out_spaces(out, width - 1);
        out_char(out, '-');
    } else if (type == COLUMN_TIME) {
        out_aligned(out, value / NS_PER_US, 6, width);
    } else if (type == COLUMN_LENGTH) {
        out_aligned(out, (value + NS_PER_US / 2) / NS_PER_US, 3, width);
    } else if (type == COLUMN_SHARE) {
        out_aligned(out, (int64_t)(share_of_window(writer, value) * MILLIONTHS_OF_PERCENT + 0.5), 6,
                    width);
    } else {
        out_aligned(out, value, 0, width);
    }
}

static void write_text(void *self, const struct slice_row *row)
{
    struct slices_writer *writer = self;
    if (unlikely(!writer->has_heading))
        write_heading(writer);
    int padding = 0;
    for (size_t i = 0; i < writer->count; i++) {
        const struct text_column *shown = &writer->columns[i];
        if (is_left_aligned(shown->column)) {
            out_spaces(writer->out, padding);
            int used = write_word(writer, shown, row);
            padding = GAP + MAX(shown->width - used, 0);
        } else {
            /* A number too wide for its column takes up padding, but for one space. */
            out_spaces(writer->out, padding > 0);
            write_number(writer, shown, row, shown->width + MAX(padding - 1, 0));
            padding = GAP;
        }
    }
    out_char(writer->out, '\n');
}

struct slices_writer *slices_writer_new(struct out *out, enum output_format format,
                                        const struct column_list *columns,
                                        const struct name_table *names, const struct engine *engine)
{
    struct slices_writer *writer = xcalloc(1, sizeof *writer);
    struct column_list list = format == FORMAT_TEXT ? *columns : column_list_split(columns);
    writer->out = out;
    writer->names = names;
    writer->engine = engine;
    writer->count = list.count;
    for (size_t i = 0; i < list.count; i++) {
        const struct slice_column *column = list.items[i].column;
        bool has_parts = column->type == COLUMN_NAME_AND_ID;
        writer->fields[i] = column->field;
        writer->columns[i] = (struct text_column){
            .column = column,
            .name = has_parts ? slice_column_named(column->name_field) : NULL,
            .id = has_parts ? slice_column_named(column->id_field) : NULL,
            .width = MAX(column->width, (int)strlen(column->heading)),
        };
    }
    if (format != FORMAT_TEXT)
        writer->rows = rows_open(out, format, writer->fields);
    return writer;
}

struct slices_sink slices_writer_sink(struct slices_writer *writer)
{
    return (struct slices_sink){writer, writer->rows ? write_fields : write_text};
}

void slices_writer_close(struct slices_writer *writer)
{
    if (writer->rows)
        rows_close(writer->rows);
    for (size_t i = 0; i < writer->escaped.count; i++)
        free(writer->escaped.items[i].text);
    free(writer->escaped.items);
    free(writer);
}
