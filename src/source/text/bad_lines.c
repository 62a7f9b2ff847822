#include "source/text/bad_lines.h"

#include <inttypes.h>

void bad_lines_add(struct bad_lines *bad, const struct lines *lines)
{
    if (bad->count++)
        return;
    bad->first_number = lines->number;
    struct span line = lines_current(lines);
    size_t size = 0;
    for (const char *at = line.start; at < line.end && size < sizeof bad->first - 1; at++) {
        if (!is_blank(*at))
            bad->first[size++] = (char)(*at > ' ' && *at <= '~' ? *at : '?');
        else if (size && bad->first[size - 1] != ' ')
            bad->first[size++] = ' ';
    }
}

void note_cut_line(struct trace_facts *facts, const struct lines *lines)
{
    facts->truncated = true;
    facts_note(facts, "the trace is cut short in line %" PRIu64, lines->number);
}

void note_text_faults(struct trace_facts *facts, const struct bad_lines *bad,
                      const struct lines *lines)
{
    if (bad->count == 1)
        facts_note(facts,
                   "1 line looks like a scheduler event but could not be read; it is line %" PRIu64
                   ": %s",
                   bad->first_number, bad->first);
    else if (bad->count)
        facts_note(
            facts,
            "%" PRIu64
            " lines look like scheduler events but could not be read; the first is line %" PRIu64
            ": %s",
            bad->count, bad->first_number, bad->first);
    const char *damage = input_damage(lines->input);
    if (damage) {
        facts->truncated = true;
        facts_note(facts, "%s; reading stopped at line %" PRIu64, damage, lines->number - 1);
    }
}
