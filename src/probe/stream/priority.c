/*
 * The strongest nice value, and not a real-time policy: whatever else the reader's thread does with
 * the events must never be able to starve anything.
 */

#include "probe/stream/priority.h"

#include <sys/resource.h>

#define STRONGEST_NICE (-20)

/* On Linux, these calls concern only the calling thread. */
void priority_raise(struct raised_priority *priority)
{
    priority->former_nice = getpriority(PRIO_PROCESS, 0);
    priority->raised = setpriority(PRIO_PROCESS, 0, STRONGEST_NICE) == 0;
}

void priority_restore(struct raised_priority *priority)
{
    if (priority->raised)
        setpriority(PRIO_PROCESS, 0, priority->former_nice);
    priority->raised = false;
}
