#include "render/wrap.h"

void out_wrapped(struct out *out, const char *text, int indent, int width)
{
    int column = indent;
    while (*text) {
        int spaces = (int)strspn(text, " ");
        int length = (int)strcspn(text + spaces, " \n");
        if (column > indent && column + spaces + length > width) {
            out_char(out, '\n');
            out_repeat(out, ' ', column = indent);
            text += spaces;
            spaces = 0;
        }
        out_bytes(out, text, (size_t)spaces + (size_t)length);
        column += spaces + length;
        text += spaces + length;
        if (*text == '\n') {
            out_char(out, *text++);
            column = indent;
            out_repeat(out, ' ', *text == '\n' ? 0 : indent);
        }
    }
    out_char(out, '\n');
}
