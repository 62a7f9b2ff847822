#pragma once

/* Lets the calling thread keep up on a saturated machine, as far as its privileges allow. */

#include <stdbool.h>

/* Start it zeroed. */
struct raised_priority {
    bool raised;
    int former_nice;
};

/* Children inherit it, so start any command first. */
void priority_raise(struct raised_priority *priority);
void priority_restore(struct raised_priority *priority);
