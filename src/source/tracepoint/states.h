#pragma once

/* What the bits of sched_switch's prev_state mean. They differ from kernel to kernel. */

#include <stdbool.h>
#include <stdint.h>

struct task_states {
    uint32_t preempted; /* the bit that prints as "+"; 0 if there is none */
    uint32_t no_load;   /* the bit that turns D into I, before Linux 4.14 */
    char letters[33];   /* by lowest bit set; the last is for none */
};

/* False if the `print fmt` names no state. */
bool task_states_parse(struct task_states *states, const char *print_format);

static inline char task_state_letter(const struct task_states *states, uint32_t state)
{
    if (state & states->preempted)
        return 'R';
    char letter = states->letters[__builtin_ctzll(state | UINT64_C(1) << 32)];
    return (state & states->no_load) && letter == 'D' ? 'I' : letter;
}
