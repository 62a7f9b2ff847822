/*
 * actor ROLE: prints a line, waits for one, and then plays a part for the tests of stream mode.
 *
 *   echo     prints its thread id for each line
 *   spin     computes until it is killed
 *   flicker  computes and sleeps by turns until it is killed
 *   nap      sleeps in nap_here(), a few times
 *   flood    two real-time threads yield to each other; prints how often they switched
 *   rename   renames itself many times, last to `final`, and then echoes
 *   exec     runs `true` from a second thread, after printing that thread's id
 *   boost    holds a lock that a real-time thread wants, and prints that thread's id
 */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "support/spin.h"

#define DONOR_PRIORITY 10
#define FLOOD_SWITCHES 280000
#define RENAMES 30000

static pthread_mutex_t lock;

static void print_tid(void)
{
    printf("%ld\n", syscall(SYS_gettid));
}

static void compute_for(int64_t length_ns)
{
    for (int64_t until_ns = monotonic_now_ns() + length_ns; monotonic_now_ns() < until_ns;) {
        spin_hint();
    }
}

static void echo(void)
{
    do
        print_tid();
    while (getchar() != EOF);
}

static void spin(void)
{
    compute_for(30 * NS_PER_S);
}

static void flicker(void)
{
    for (int i = 0; i < 100000; i++) {
        compute_for(NS_PER_MS);
        usleep(1500);
    }
}

/* It makes the call itself, since a C library without frame pointers would hide its caller. */
__attribute__((noinline, noclone)) static void nap_here(void)
{
    struct timespec length = {.tv_nsec = 10 * NS_PER_MS};
#ifdef __x86_64__
    long result = SYS_nanosleep;
    __asm__ volatile("syscall" : "+a"(result) : "D"(&length), "S"(NULL) : "rcx", "r11", "memory");
#else
    nanosleep(&length, NULL);
    __asm__ volatile("");
#endif
}

static void nap(void)
{
    for (int i = 0; i < 3; i++)
        nap_here();
    echo();
}

static void rename_often(void)
{
    for (int i = 0; i < RENAMES; i++)
        prctl(PR_SET_NAME, "passing");
    prctl(PR_SET_NAME, "final");
    echo();
}

static void *run_true(void *unused)
{
    print_tid();
    execlp("true", "true", (char *)NULL);
    return unused;
}

static void exec(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_true, NULL);
    pthread_join(thread, NULL);
}

static void *want_lock(void *unused)
{
    print_tid();
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){DONOR_PRIORITY});
    pthread_mutex_lock(&lock);
    return unused;
}

/* /proc shows a real-time priority as a number below -1, inherited or not. */
static bool is_boosted(void)
{
    char line[512] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    const char *field = file && fgets(line, sizeof line, file) ? line : NULL;
    if (file)
        fclose(file);
    for (int i = 1; field && i < 18; i++)
        field = strchr(field + 1, ' ');
    return field && field[1] == '-';
}

static void boost(void)
{
    pthread_mutexattr_t inherit;
    pthread_mutexattr_init(&inherit);
    pthread_mutexattr_setprotocol(&inherit, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&lock, &inherit);
    pthread_mutex_lock(&lock);
    pthread_t thread;
    pthread_create(&thread, NULL, want_lock, NULL);
    while (!is_boosted())
        usleep(1000);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
}

static void *yield_often(void *unused)
{
    for (int i = 0; i < FLOOD_SWITCHES / 2; i++)
        sched_yield();
    return unused;
}

static void flood(void)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    pthread_t thread;
    pthread_create(&thread, NULL, yield_often, NULL);
    yield_often(NULL);
    pthread_join(thread, NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_nivcsw);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } roles[] = {{"echo", echo}, {"spin", spin},   {"flicker", flicker}, {"nap", nap},
                 {"exec", exec}, {"boost", boost}, {"flood", flood},     {"rename", rename_often}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; count == 2 && i < COUNT_OF(roles); i++) {
        if (strcmp(words[1], roles[i].name) != 0)
            continue;
        puts("ready");
        if (getchar() != EOF)
            roles[i].play();
        return 0;
    }
    return 2;
}
