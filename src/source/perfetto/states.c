#include "source/perfetto/states.h"

#include <stdio.h>
#include <stdlib.h>

#define VERSION(major, minor) ((major)*1000UL + (minor))
#define VERSION_UNKNOWN 0
#define RAW_IDLE 0x402

static unsigned long version_of(const char *release)
{
    char *rest;
    unsigned long major = strtoul(release, &rest, 10);
    return *rest == '.' ? VERSION(major, strtoul(rest + 1, NULL, 10)) : VERSION_UNKNOWN;
}

static char lowest_letter(const char *letters, unsigned raw)
{
    if (!raw)
        return 'R';
    size_t bit = (size_t)__builtin_ctz(raw);
    return bit < strlen(letters) ? letters[bit] : STATE_UNKNOWN;
}

/* Before 4.14 the state is the task's own, and preemption is the first bit above all others. */
static char old_letter(unsigned long version, unsigned raw)
{
    unsigned preempted = version >= VERSION(4, 8)   ? 0x1000
                         : version >= VERSION(4, 2) ? 0x800
                         : version >= VERSION(3, 9) ? 0x400
                                                    : 0x200;
    /* Vendors backport states, which only ever moves the bit up. */
    if (raw >= preempted && !(raw == RAW_IDLE && version >= VERSION(4, 2)))
        return STATE_PREEMPTED;
    return raw == RAW_IDLE ? 'I' : lowest_letter("SDTtXZxKWP", raw);
}

static char letter_of(unsigned long version, unsigned raw)
{
    if (version == VERSION_UNKNOWN) {
        /* Perfetto assumes 4.4, which never reports these two bits alone. */
        bool is_new = raw == REPORT_PREEMPTED || raw == REPORT_IDLE;
        version = is_new ? VERSION(4, 14) : VERSION(4, 4);
    }
    /* Some kernels called 4.14 still have the old bits. */
    if (version < VERSION(4, 14) || (version == VERSION(4, 14) && raw >= 2 * REPORT_PREEMPTED))
        return old_letter(version, raw);
    return raw == REPORT_PREEMPTED ? STATE_PREEMPTED : lowest_letter("SDTtXZPI", raw);
}

void states_init(struct states *states, const char *release)
{
    unsigned long version = version_of(release);
    for (unsigned raw = 0; raw < RAW_STATE_LIMIT; raw++)
        states->letters[raw] = letter_of(version, raw);
}

bool states_may_be_shifted(const char *release)
{
    return version_of(release) >= VERSION(4, 14) && version_of(release) <= VERSION(4, 19);
}

bool states_are_current(const char *release)
{
    /* Perfetto needs digits between the first two dots. */
    char dot = '\0';
    int matched = sscanf(release, "%*3[0-9].%*3[0-9]%c", &dot);
    return matched == 1 && dot == '.' && version_of(release) > VERSION(4, 19);
}

void states_shift(struct states *states)
{
    /* I lands on the bit of R+. Calling both I loses waits, where R+ would invent them. */
    for (unsigned raw = REPORT_PREEMPTED; raw; raw /= 2)
        states->letters[raw] = states->letters[raw / 2];
}
