#include "render/escape.h"

#define NOT_UTF8 UINT32_MAX

/* The length of the character at `text`; a byte that starts none is a character of its own. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    bool valid = text[0] >= 0xc2 && text[0] <= 0xf4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; valid && i < length; i++) {
        valid = (text[i] & 0xc0) == 0x80;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    if (valid && *code >= smallest[length] && *code <= 0x10ffff && (*code >> 11) != 0x1b)
        return length;
    *code = NOT_UTF8;
    return 1;
}

/* Controls, and the marks that break lines, hide text or turn it around. */
static bool is_harmful(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c ||
           (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfeff || code == NOT_UTF8;
}

/* Not wcwidth(), whose answer depends on a locale that servers often lack. */
static int columns_of(uint32_t code)
{
    if (code >= 0x300 && code < 0x370)
        return 0;
    bool wide = (code >= 0x1100 && code < 0x1160) || (code >= 0x2e80 && code < 0xd7a4) ||
                (code >= 0xff01 && code < 0xff61) || (code >= 0x1f300 && code < 0x40000);
    return wide ? 2 : 1;
}

enum special {
    SPECIAL_ANYWHERE = 1,
    SPECIAL_IN_JSON = 2,
    SPECIAL_IN_CSV = 4,
};

/* How many bytes from the start can be copied as they are. */
static inline size_t plain_length(const char *text, unsigned specials)
{
    static const unsigned char ascii[128] = {
        ['"'] = SPECIAL_IN_JSON | SPECIAL_IN_CSV,
        ['\\'] = SPECIAL_IN_JSON,
        ['<'] = SPECIAL_IN_JSON,
        [','] = SPECIAL_IN_CSV,
        [';'] = SPECIAL_IN_CSV,
    };
    const unsigned char *at = (const unsigned char *)text;
    while (*at >= ' ' && *at < 0x7f && !(ascii[*at] & specials))
        at++;
    return (size_t)(at - (const unsigned char *)text);
}

static const char hex_digits[] = "0123456789abcdef";

/* `out` may be NULL, to measure. */
static int put_escaped(struct out *out, const char *name, bool double_quotes)
{
    int columns = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        uint32_t code;
        size_t length = decode(at, &code);
        bool harmful = is_harmful(code);
        columns += harmful ? 4 * (int)length : columns_of(code);
        for (size_t i = 0; out && i < length; i++) {
            if (harmful)
                out_bytes(out, (char[]){'\\', 'x', hex_digits[at[i] >> 4], hex_digits[at[i] & 15]},
                          4);
            else
                out_repeat(out, (char)at[i], double_quotes && at[i] == '"' ? 2 : 1);
        }
        at += length;
    }
    return columns;
}

int name_width(const char *name)
{
    return name ? put_escaped(NULL, name, false) : 1;
}

int out_name(struct out *out, const char *name, int width)
{
    name = name ? name : "?";
    size_t plain = plain_length(name, SPECIAL_ANYWHERE);
    int columns = (int)plain + (name[plain] ? name_width(name + plain) : 0);
    out_repeat(out, ' ', width - columns);
    out_bytes(out, name, plain);
    if (name[plain])
        put_escaped(out, name + plain, false);
    out_repeat(out, ' ', -width - columns);
    return MAX(columns, abs(width));
}

char *escaped_name(const char *name)
{
    struct out *out = out_to_memory();
    out_name(out, name, 0);
    return out_take_text(out);
}

void out_fitted(struct out *out, const char *name, int width)
{
    char *safe = escaped_name(name);
    const unsigned char *end = (const unsigned char *)safe;
    while (*end) {
        uint32_t code;
        size_t length = decode(end, &code);
        if (columns_of(code) > width)
            break;
        width -= columns_of(code);
        end += length;
    }
    out_bytes(out, safe, (size_t)(end - (const unsigned char *)safe));
    out_repeat(out, ' ', width);
    free(safe);
}

void out_json_string(struct out *out, const char *text)
{
    out_char(out, '"');
    for (;;) {
        size_t plain = plain_length(text, SPECIAL_IN_JSON);
        out_bytes(out, text, plain);
        text += plain;
        if (!*text)
            break;
        uint32_t code;
        size_t length = decode((const unsigned char *)text, &code);
        if (code == '"' || code == '\\')
            out_bytes(out, (char[]){'\\', *text}, 2);
        else if (is_harmful(code) || code == '<')
            out_printf(out, "\\u%04x", code == NOT_UTF8 ? 0xfffd : code);
        else
            out_bytes(out, text, length);
        text += length;
    }
    out_char(out, '"');
}

static bool starts_formula(const char *text)
{
    while (*text == ' ')
        text++;
    return *text == '=' || *text == '+' || *text == '-' || *text == '@';
}

void out_csv_text(struct out *out, const char *text)
{
    size_t plain = plain_length(text, SPECIAL_IN_CSV);
    bool formula = starts_formula(text);
    /* The quotes tell an empty name from an unknown one. */
    if (plain && !text[plain] && !formula) {
        out_bytes(out, text, plain);
        return;
    }
    out_text(out, formula ? "\"'" : "\"");
    put_escaped(out, text, true);
    out_char(out, '"');
}

void out_shell_word(struct out *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@%";
    if (*word && !word[strspn(word, plain)]) {
        out_text(out, word);
        return;
    }
    /* Only $'...' can spell bytes that a terminal must not get. */
    bool printable = !word[plain_length(word, SPECIAL_ANYWHERE)];
    out_text(out, printable ? "'" : "$'");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        if (printable && *at == '\'')
            out_text(out, "'\\''");
        else if (printable || strchr(plain, *at))
            out_char(out, (char)*at);
        else
            out_printf(out, "\\%03o", *at);
    }
    out_char(out, '\'');
}
