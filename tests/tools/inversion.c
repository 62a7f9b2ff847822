/*
 * inversion: on one CPU, `holder` computes under a priority-inheritance mutex that the real-time
 * `urgent` wants. `relay` is queued behind it meanwhile, and only then wakes `last`.
 */

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>

#include "base/memory.h"
#include "base/units.h"

#define HELD_NS (60 * NS_PER_MS)
#define URGENT_PRIORITY 50

static pthread_mutex_t lock;
static sem_t ready, urgent_cue, relay_cue, last_cue;

static void wait_for_cue(const char *name, sem_t *cue)
{
    prctl(PR_SET_NAME, name);
    sem_post(&ready);
    sem_wait(cue);
}

static void *urgent(void *unused)
{
    wait_for_cue("urgent", &urgent_cue);
    sem_post(&relay_cue);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *relay(void *unused)
{
    wait_for_cue("relay", &relay_cue);
    sem_post(&last_cue);
    return unused;
}

static void *last(void *unused)
{
    wait_for_cue("last", &last_cue);
    return unused;
}

int main(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        err(1, "sched_setaffinity");
    pthread_mutexattr_t inherit;
    pthread_mutexattr_init(&inherit);
    pthread_mutexattr_setprotocol(&inherit, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&lock, &inherit);
    sem_t *semaphores[] = {&ready, &urgent_cue, &relay_cue, &last_cue};
    for (size_t i = 0; i < COUNT_OF(semaphores); i++)
        sem_init(semaphores[i], 0, 0);

    /* Priorities fix the order of events, whatever else runs here. */
    void *(*const parts[])(void *) = {urgent, relay, last};
    const int priorities[] = {URGENT_PRIORITY, 2, 1};
    pthread_t threads[COUNT_OF(parts)];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (pthread_create(&threads[i], NULL, parts[i], NULL) != 0)
            errx(1, "cannot start a thread");
        if (pthread_setschedparam(threads[i], SCHED_FIFO, &(struct sched_param){priorities[i]}) !=
            0)
            errx(1, "cannot make a thread real-time");
        sem_wait(&ready);
    }
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&lock);
    sem_post(&urgent_cue);
    for (int64_t until_ns = monotonic_now_ns() + HELD_NS; monotonic_now_ns() < until_ns;)
        ;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    return 0;
}
