#include "render/rows.h"

#include <assert.h>
#include <math.h>

#include "render/escape.h"

/* What goes before a column's value: `,"name":`. A fixed size makes copying it two moves. */
struct prefix {
    char text[47];
    uint8_t length;
};

struct rows {
    struct out *out;
    bool json, is_list;
    const char *const *columns;
    size_t column_count, column;
    uint64_t row_count;
    struct rows *list; /* kept for the next row */
    struct prefix prefixes[];
};

struct rows *rows_open(struct out *out, enum output_format format, const char *const *columns)
{
    size_t count = 0;
    while (columns[count])
        count++;
    struct rows *rows = xcalloc(1, sizeof *rows + count * sizeof *rows->prefixes);
    *rows = (struct rows){out, format == FORMAT_JSON, false, columns, count, 0, 0, NULL};
    for (size_t i = 0; i < count; i++) {
        struct prefix *prefix = &rows->prefixes[i];
        assert(strlen(columns[i]) + sizeof ",\"\":" <= sizeof prefix->text);
        char *end = prefix->text;
        if (rows->json)
            end = stpcpy(stpcpy(stpcpy(end, i ? ",\"" : "{\""), columns[i]), "\":");
        else if (i)
            *end++ = ',';
        prefix->length = (uint8_t)(end - prefix->text);
    }
    return rows;
}

static void put_csv_header(struct rows *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        out_text(rows->out, rows->columns[i]);
        out_char(rows->out, i + 1 < rows->column_count ? ',' : '\n');
    }
}

void rows_close(struct rows *rows)
{
    if (!rows)
        return;
    if (!rows->json && !rows->row_count)
        put_csv_header(rows);
    if (rows->list && rows->list->out != rows->out)
        out_free(rows->list->out);
    rows_close(rows->list);
    free(rows);
}

static inline void begin_value(struct rows *rows)
{
    assert(rows->column < rows->column_count);
    if (rows->column == 0) {
        if (!rows->json && !rows->row_count)
            put_csv_header(rows);
        else if (rows->is_list && rows->row_count)
            out_char(rows->out, ',');
    }
    const struct prefix *prefix = &rows->prefixes[rows->column++];
    memcpy(out_room(rows->out, sizeof *prefix), prefix, sizeof *prefix);
    rows->out->at += prefix->length;
}

void row_null(struct rows *rows)
{
    begin_value(rows);
    if (rows->json)
        out_text(rows->out, "null");
}

void row_int(struct rows *rows, int64_t value)
{
    begin_value(rows);
    out_int(rows->out, value, 0);
}

void row_known(struct rows *rows, int64_t value)
{
    if (value < 0)
        row_null(rows);
    else
        row_int(rows, value);
}

void row_bool(struct rows *rows, bool value)
{
    begin_value(rows);
    if (value)
        out_text(rows->out, "true");
    else
        out_text(rows->out, "false");
}

void row_real(struct rows *rows, double value)
{
    if (!isfinite(value)) {
        row_null(rows);
        return;
    }
    begin_value(rows);
    if (fabs(value) < 1e12)
        out_fixed(rows->out, (int64_t)(value * 1e6 + (value < 0 ? -0.5 : 0.5)), 6, 0);
    else
        out_printf(rows->out, "%.0f", value);
}

void row_text(struct rows *rows, const char *text)
{
    if (!text) {
        row_null(rows);
        return;
    }
    begin_value(rows);
    if (rows->json)
        out_json_string(rows->out, text);
    else
        out_csv_text(rows->out, text);
}

void row_end(struct rows *rows)
{
    assert(rows->column == rows->column_count);
    rows->column = 0;
    rows->row_count++;
    if (rows->json)
        out_char(rows->out, '}');
    if (!rows->is_list)
        out_char(rows->out, '\n');
}

struct rows *row_list_begin(struct rows *rows, const char *const *columns)
{
    begin_value(rows);
    if (!rows->list || rows->list->columns != columns) {
        struct out *out = rows->list ? rows->list->out : rows->json ? rows->out : out_to_memory();
        rows_close(rows->list);
        rows->list = rows_open(out, FORMAT_JSON, columns);
        rows->list->is_list = true;
    }
    rows->list->row_count = 0;
    out_char(rows->list->out, '[');
    return rows->list;
}

void row_list_end(struct rows *rows)
{
    struct out *list = rows->list->out;
    out_char(list, ']');
    if (rows->json)
        return;
    out_char(list, '\0');
    out_csv_text(rows->out, list->start);
    list->at = list->start;
}
