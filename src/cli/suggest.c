#include "cli/suggest.h"

#include <string.h>

#include "base/memory.h"

#define LONGEST_WORD 31

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t table[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t k = 0; k <= b_length; k++) {
            size_t best = i + k;
            if (i && k)
                best = MIN(MIN(table[i - 1][k], table[i][k - 1]) + 1,
                           table[i - 1][k - 1] + (a[i - 1] != b[k - 1]));
            if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
                best = MIN(best, table[i - 2][k - 2] + 1);
            table[i][k] = best;
        }
    return table[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *known)
{
    size_t typed_length = MIN(strcspn(suggestion->typed, "="), LONGEST_WORD);
    size_t known_length = strnlen(known, LONGEST_WORD);
    size_t distance = edit_distance(suggestion->typed, typed_length, known, known_length);
    bool shares_start = MIN(typed_length, known_length) >= 3 &&
                        strncmp(suggestion->typed, known, MIN(typed_length, known_length)) == 0;
    if ((distance <= (typed_length + 2) / 3 || shares_start) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}
