#pragma once

/* Untrusted names, made harmless for where they are going. */

#include "render/out.h"

/*
 * For a terminal: control and direction-changing characters and bytes that are not UTF-8 become
 * \xNN. Pads to `width` as printf does, and returns the columns used. NULL is written as "?".
 */
int out_name(struct out *out, const char *name, int width);
/* The columns that out_name() would use without padding. */
int name_width(const char *name);
/* Exactly `width` columns of it, cut or padded. */
void out_fitted(struct out *out, const char *name, int width);
/* The same escaping, as a string that the caller frees. It is valid UTF-8. */
char *escaped_name(const char *name);

/* With its quotes. Bytes that are not UTF-8 become U+FFFD. Safe inside a <script> element too. */
void out_json_string(struct out *out, const char *text);
/* Escaped as for a terminal, quoted if need be, with ' before what a spreadsheet would evaluate. */
void out_csv_text(struct out *out, const char *text);
/* One word for a POSIX shell, quoted if need be. It is safe for a terminal too. */
void out_shell_word(struct out *out, const char *word);
