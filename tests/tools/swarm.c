/*
 * Workloads of many tasks.
 *
 * swarm threads N [STRIDE]: after a byte on standard input, starts N threads, wakes them all at
 *     once, and prints a line when each has gone to sleep for good. It exits when the input ends.
 *     STRIDE sets the machine's next pid so that their tids are that far apart: only for guests.
 * swarm forks N: runs N short processes, some at a time. Every fourth execs from a second thread.
 * swarm passes N: after a byte on standard input, two threads on one CPU take N turns each.
 */

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

#define STACK_BYTES (128 * 1024)
#define CHILDREN_AT_ONCE 8
#define PID_LIMIT (1 << 22)

static pthread_barrier_t gate;
static sem_t turns[2];

static void check(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "swarm: cannot %s\n", what);
    exit(1);
}

static void start_thread(void *(*body)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setguardsize(&attributes, 0);
    check(pthread_create(&thread, &attributes, body, NULL) == 0, "start a thread");
    pthread_attr_destroy(&attributes);
}

static void *pass_gate_and_rest(void *unused)
{
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    pause();
    return unused;
}

/* Each time the pids run out, the next lap starts one further on. */
static void choose_tid(int64_t index, int64_t stride)
{
    int64_t per_lap = PID_LIMIT / stride - 1;
    FILE *file = fopen("/proc/sys/kernel/ns_last_pid", "w");
    check(file &&
              fprintf(file, "%d", (int)((index % per_lap + 1) * stride + index / per_lap)) > 0 &&
              fclose(file) == 0,
          "choose a tid");
}

static void run_threads(int64_t count, int64_t stride)
{
    getchar();
    pthread_barrier_init(&gate, NULL, (unsigned)count + 1);
    for (int64_t i = 0; i < count; i++) {
        if (stride)
            choose_tid(i, stride);
        start_thread(pass_gate_and_rest);
    }
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    puts("resting");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

static void *exec_true(void *unused)
{
    (void)unused;
    execl("/bin/true", "true", (char *)NULL);
    _exit(1);
}

static void reap_one(void)
{
    int status;
    check(wait(&status) > 0 && status == 0, "run a child");
}

static void run_forks(int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (i >= CHILDREN_AT_ONCE)
            reap_one();
        pid_t child = fork();
        check(child >= 0, "fork");
        if (child == 0 && i % 4 == 0) {
            start_thread(exec_true);
            pause();
        }
        if (child == 0)
            _exit(usleep(100));
    }
    for (int64_t i = 0; i < MIN(count, CHILDREN_AT_ONCE); i++)
        reap_one();
}

static void *answer_turns(void *unused)
{
    while (sem_wait(&turns[1]) == 0)
        sem_post(&turns[0]);
    return unused;
}

static void run_passes(int64_t count)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    check(sched_setaffinity(0, sizeof here, &here) == 0, "pin a thread");
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    start_thread(answer_turns);
    getchar();
    while (count--) {
        sem_post(&turns[1]);
        sem_wait(&turns[0]);
    }
}

int main(int argc, char **argv)
{
    int64_t count = 0, stride = 0;
    check(argc >= 3 && parse_count(argv[2], PID_LIMIT, &count) &&
              (argc == 3 || parse_count(argv[3], PID_LIMIT / 2, &stride)),
          "read the arguments: threads N [STRIDE], forks N or passes N");
    if (!strcmp(argv[1], "threads"))
        run_threads(count, stride);
    else if (!strcmp(argv[1], "passes"))
        run_passes(count);
    else
        run_forks(count);
    return 0;
}
