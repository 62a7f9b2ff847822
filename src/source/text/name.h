#pragma once

/*
 * A thread's name is printed unquoted, and may imitate the fields after it. But it has at most 15
 * bytes, and the real fields follow any imitation: so it ends at the last place within that reach
 * where the rest of the event parses.
 */

#include "source/text/fields.h"

/* Parses what follows a name and its key. Returns where the event's fields end, or NULL. */
typedef const char *rest_parser(const char *at, struct line *line, struct event *event);

/* For a name with a newline or over 15 bytes. False if it is really the end of a cut line. */
bool copy_odd_name(struct span name, struct line *line, struct comm *comm);

SCAN_INLINE const char *parse_name(const char *name, struct comm *comm, const char *key,
                                   rest_parser *parse_rest, struct line *line, struct event *event)
{
    size_t key_size = strlen(key);
    /* The second round is for converted traces, whose names may be longer. */
    for (const char *from = name; from <= name + WINDOW_SIZE; from += WINDOW_SIZE) {
        unsigned ends = window_of(from, key[0]) & window_of(from + key_size - 1, key[key_size - 1]);
        for (; ends; ends ^= 1U << last_bit(ends)) {
            struct span text = {name, from + last_bit(ends)};
            const char *at = text.end;
            if (!take(&at, key) || !(at = parse_rest(at, line, event)))
                continue;
            if (likely(from == name && !(window_of(name, '\n') & ((1U << span_size(text)) - 1)))) {
                copy_comm(comm, name, span_size(text));
                return at;
            }
            if (copy_odd_name(text, line, comm))
                return at;
        }
    }
    return NULL;
}
