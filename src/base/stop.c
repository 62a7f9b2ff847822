#include "base/stop.h"

#include <signal.h>

#include "base/memory.h"

static volatile sig_atomic_t requested, urgent;

static void on_signal(int number)
{
    requested = 1;
    if (number != SIGINT)
        urgent = 1;
}

void stop_on_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        /* Honour nohup. */
        if (signals[i] == SIGHUP && action.sa_handler == SIG_IGN)
            continue;
        action = (struct sigaction){.sa_handler = on_signal};
        sigaction(signals[i], &action, NULL);
    }
}

void stop_request(void)
{
    requested = 1;
}

bool stop_requested(void)
{
    return requested;
}

bool stop_is_urgent(void)
{
    return urgent;
}

sigset_t signals_hold(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

void signals_release(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
