#include "source/text/state.h"

#include "source/text/scan.h"

#define REPORTED_BITS 0xff
#define OLD_IDLE 0x402
/* Preempted on Linux 3.4, and parked from 3.9. */
#define AMBIGUOUS_BIT 0x200

static void set_from_number(uint64_t bits, struct event *event)
{
    char *state = &event->switched.prev_state;
    if (bits == OLD_IDLE) {
        *state = 'I';
    } else if (bits & REPORTED_BITS) {
        *state = "SDTtXZxI"[first_bit((unsigned)bits)];
    } else if (bits == AMBIGUOUS_BIT) {
        *state = STATE_UNKNOWN;
    } else {
        /* Whichever high bit this kernel uses for it. */
        *state = 'R';
        event->flags |= bits ? EVENT_PREEMPTED : 0;
    }
}

static bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

const char *state_parse(const char *at, struct event *event)
{
    event->flags &= (uint8_t)~EVENT_PREEMPTED;
    if (unlikely(!is_letter(*at))) {
        uint64_t bits;
        if (at[0] == '0' && at[1] == 'x' ? !take_hex(&at, &bits)
                                         : !take_count(&at, UINT32_MAX, &bits))
            return NULL;
        set_from_number(bits, event);
        return at;
    }
    char state = *at++;
    for (; unlikely(at[0] == '|' && is_letter(at[1])); at += 2)
        if (state == 'D' && at[1] == 'N')
            state = 'I';
    bool preempted = *at == '+';
    event->flags |= preempted ? EVENT_PREEMPTED : 0;
    event->switched.prev_state = (char)(preempted ? 'R' : state);
    return at + preempted;
}

char state_from_old_plugin(char letter)
{
    switch (letter) {
    case 'Z':
        return 'X';
    case 'X':
        return 'Z';
    case 'x':
        return 'P';
    case 'W':
        return 'I';
    default:
        return letter;
    }
}
