#include "source/text/name.h"

bool copy_odd_name(struct span name, struct line *line, struct comm *comm)
{
    char text[2 * WINDOW_SIZE];
    size_t size = 0;
    unsigned newlines = 0;
    for (const char *at = name.start; at < name.end; at++) {
        struct prefix next;
        if (*at == '\n' && prefix_parse((struct span){at + 1, line->buffer_end}, &next))
            return false;
        newlines += *at == '\n';
        if (at[0] != '\r' || at[1] != '\n')
            text[size++] = *at;
    }
    if (newlines && size > LONGEST_COMM)
        return false;
    *comm = comm_from(text, size);
    line->newlines_in_names += newlines;
    return true;
}
