#include "probe/name_pattern.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define LONGEST_NAME (sizeof(union probe_name) - 1)

static void compile_name(const char *name, struct name_pattern *pattern)
{
    size_t length = strnlen(name, LONGEST_NAME);
    *pattern = (struct name_pattern){.accepting = (uint16_t)(1U << length)};
    for (size_t i = 0; i < length; i++)
        pattern->advances[(unsigned char)name[i]] |= (uint16_t)(2U << i);
}

/* The length of a bracket expression, or 1 if the bracket is never closed and so is plain. */
static size_t bracket_length(const char *bracket)
{
    const char *at = bracket + 1;
    at += *at == '!' || *at == '^';
    at += *at == ']';
    while (*at && *at != ']') {
        const char *class_end = at[0] == '[' && at[1] == ':' ? strstr(at + 2, ":]") : NULL;
        at = class_end ? class_end + 2 : at + 1 + (at[0] == '\\' && at[1]);
    }
    return *at ? (size_t)(at + 1 - bracket) : 1;
}

/* Of the part of a pattern that stands for one character. */
static size_t element_length(const char *element)
{
    if (*element == '[')
        return bracket_length(element);
    return element[0] == '\\' && element[1] ? 2 : 1;
}

static void compile_glob(const char *glob, struct name_pattern *pattern)
{
    *pattern = (struct name_pattern){0};
    unsigned matched = 0;
    for (size_t length; *glob; glob += length) {
        length = element_length(glob);
        if (*glob == '*') {
            pattern->stars |= (uint16_t)(1U << matched);
            continue;
        }
        if (++matched > LONGEST_NAME)
            return;
        char *element = xstrndup(glob, length);
        for (unsigned byte = 1; byte < COUNT_OF(pattern->advances); byte++)
            if (fnmatch(element, (char[]){(char)byte, '\0'}, 0) == 0)
                pattern->advances[byte] |= (uint16_t)(1U << matched);
        free(element);
    }
    pattern->accepting = (uint16_t)(1U << matched);
}

unsigned name_patterns_of(const char *wanted, struct name_pattern patterns[2])
{
    compile_name(wanted, &patterns[0]);
    if (!strpbrk(wanted, "*?"))
        return 1;
    compile_glob(wanted, &patterns[1]);
    return 2;
}
