/*
 * plant [-d MS] [-n ROUNDS] [-o] [-w]: plants waits of a known length, and prints the truth.
 *
 * In each round `hog` takes a CPU under SCHED_FIFO, and `waker` wakes `victim` there from another
 * CPU. MS (30) later the hog yields to `decoy`, which runs briefly just before the victim.
 * The victim has the lowest real-time priority, or with -o an ordinary policy.
 *
 * It prints JSON Lines: the ids, then a line a round with CLOCK_MONOTONIC bounds on the wait's
 * start and end. With -w it waits for a byte on standard input, or its end, after the ids.
 */

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "support/spin.h"

#define DECOY_NS (200 * NS_PER_US)
#define REST_US 20000

struct actor {
    const char *name;
    int priority;
    void (*act)(void);
    sem_t cue;
    int tid;
};

static int64_t delay_ns = 30 * NS_PER_MS;
static int stage_cpu, waker_cpu;
static sem_t reported;
static _Atomic int64_t hog_until_ns, decoy_left_ns, victim_ran_ns;

static void spin_until(const _Atomic int64_t *until_ns)
{
    while (monotonic_now_ns() < *until_ns) {
        spin_hint();
    }
}

static void hog_acts(void)
{
    sem_post(&reported);
    spin_until(&hog_until_ns);
}

static void decoy_acts(void)
{
    _Atomic int64_t until_ns = monotonic_now_ns() + DECOY_NS;
    spin_until(&until_ns);
    decoy_left_ns = monotonic_now_ns();
}

static void victim_acts(void)
{
    victim_ran_ns = monotonic_now_ns();
    sem_post(&reported);
}

static struct actor waker = {.name = "waker", .priority = 60};
static struct actor hog = {.name = "hog", .priority = 50, .act = hog_acts};
static struct actor decoy = {.name = "decoy", .priority = 40, .act = decoy_acts};
static struct actor victim = {.name = "victim", .priority = 1, .act = victim_acts};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "plant: needs %s\n", what);
    exit(1);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        require(errno == EINTR, "semaphores");
}

static void take_role(struct actor *actor, int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    actor->tid = gettid();
    pthread_setname_np(pthread_self(), actor->name);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "to pin its threads");
    require(sched_setscheduler(0, actor->priority ? SCHED_FIFO : SCHED_OTHER,
                               &(struct sched_param){actor->priority}) == 0,
            "the right to use SCHED_FIFO");
}

static void *perform(void *argument)
{
    struct actor *actor = argument;
    take_role(actor, stage_cpu);
    sem_post(&reported);
    for (;;) {
        await(&actor->cue);
        actor->act();
    }
    return NULL;
}

static void choose_cpus(void)
{
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2,
            "two CPUs");
    while (!CPU_ISSET(waker_cpu, &allowed))
        waker_cpu++;
    for (stage_cpu = waker_cpu + 1; !CPU_ISSET(stage_cpu, &allowed);)
        stage_cpu++;
}

static void play_round(void)
{
    usleep(REST_US);
    hog_until_ns = TIME_MAX;
    sem_post(&hog.cue);
    await(&reported);
    sem_post(&decoy.cue);
    int64_t before_ns = monotonic_now_ns();
    sem_post(&victim.cue);
    int64_t after_ns = monotonic_now_ns();
    hog_until_ns = after_ns + delay_ns;
    await(&reported);
    printf("{\"earliest_start_ns\":%lld,\"latest_start_ns\":%lld,\"earliest_end_ns\":%lld,"
           "\"latest_end_ns\":%lld,\"delay_ns\":%lld}\n",
           (long long)before_ns, (long long)after_ns, (long long)decoy_left_ns,
           (long long)victim_ran_ns, (long long)(victim_ran_ns - before_ns));
}

int main(int argc, char **argv)
{
    int64_t rounds = 3;
    bool held = false;
    for (int option; (option = getopt(argc, argv, "d:n:ow")) != -1;) {
        held |= option == 'w';
        if (option == 'o')
            victim.priority = 0;
        require(option != '?' && (option != 'd' || parse_duration(optarg, NS_PER_MS, &delay_ns)) &&
                    (option != 'n' || parse_count(optarg, INT32_MAX, &rounds)),
                "[-d MS] [-n ROUNDS] [-o] [-w]");
    }

    choose_cpus();
    sem_init(&reported, 0, 0);
    struct actor *cast[] = {&hog, &decoy, &victim};
    for (size_t i = 0; i < COUNT_OF(cast); i++) {
        pthread_t thread;
        sem_init(&cast[i]->cue, 0, 0);
        require(pthread_create(&thread, NULL, perform, cast[i]) == 0, "threads");
        await(&reported);
    }
    take_role(&waker, waker_cpu);

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("{\"pid\":%d,\"waker\":%d,\"hog\":%d,\"decoy\":%d,\"victim\":%d,\"cpu\":%d,"
           "\"waker_cpu\":%d}\n",
           getpid(), waker.tid, hog.tid, decoy.tid, victim.tid, stage_cpu, waker_cpu);
    if (held)
        getchar();
    while (rounds--)
        play_round();
    return 0;
}
