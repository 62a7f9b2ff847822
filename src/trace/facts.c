#include "trace/facts.h"

#include <stdarg.h>
#include <stdio.h>

#define MOST_NOTES 16

void facts_init(struct trace_facts *facts, const char *format)
{
    *facts = (struct trace_facts){
        .format = format,
        .recorder_pid = ID_UNKNOWN,
        .command_pid = ID_UNKNOWN,
        .stacks = stacks_new(),
    };
}

void facts_free(struct trace_facts *facts)
{
    for (size_t i = 0; i < facts->notes.count; i++)
        free(facts->notes.items[i]);
    free(facts->notes.items);
    free(facts->topology.items);
    stacks_free(facts->stacks);
    *facts = (struct trace_facts){0};
}

void facts_note(struct trace_facts *facts, const char *format, ...)
{
    if (facts->notes.count == MOST_NOTES)
        return;
    char note[640];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    for (size_t i = 0; i < facts->notes.count; i++)
        if (strcmp(facts->notes.items[i], note) == 0)
            return;
    *ARRAY_PUSH(facts->notes) = xstrdup(note);
}
