#pragma once

/* Writes rows as JSON Lines or CSV. Give one value for each column, in order, then end the row. */

#include "render/out.h"

enum output_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
};

struct rows;

/* `columns` ends with NULL. The CSV header is written with the first row, or on closing. */
struct rows *rows_open(struct out *out, enum output_format format, const char *const *columns);
void rows_close(struct rows *rows);

void row_null(struct rows *rows);
void row_int(struct rows *rows, int64_t value);
/* A time, length, id or CPU: null if it is negative, which is how each says "unknown". */
void row_known(struct rows *rows, int64_t value);
void row_bool(struct rows *rows, bool value);
/* Six decimals; null if it is not finite. */
void row_real(struct rows *rows, double value);
/* May be untrusted, or NULL. */
void row_text(struct rows *rows, const char *text);
void row_end(struct rows *rows);

/* A list of objects as one value: write its rows to the result. In CSV it is a cell of JSON. */
struct rows *row_list_begin(struct rows *rows, const char *const *columns);
void row_list_end(struct rows *rows);
