/*
 * load WORD...: threads that compute and sleep by turns, until its parent kills it or dies.
 *
 *   NAME,RUN_US,SLEEP_US,PRIORITY,CPU   a thread, which prints "INDEX TID PID" once it is set up
 *   +                                   the threads that follow are a child process
 *   /PATH/cgroup.procs                  first moves the process there
 *
 * A PRIORITY above 0 means SCHED_FIFO. Such threads wake on multiples of RUN_US + SLEEP_US, so that
 * several burst together. A CPU of -1 leaves the affinity alone.
 */

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "support/spin.h"

/* A longer step of the clock was spent off the CPU. */
#define LONGEST_STEP_NS (500 * NS_PER_US)

struct part {
    int index;
    const char *name;
    int64_t run_ns, sleep_ns;
    int priority, cpu;
};

/* An emulator that counts instructions passes NOPs for free, and runs its other CPUs at a PAUSE. */
static void step(void)
{
    for (int i = 0; i < 100; i++)
        __asm__ volatile(".rept 500\nnop\n.endr");
    spin_hint();
}

static void compute(int64_t left_ns)
{
    for (int64_t last_ns = monotonic_now_ns(); left_ns > 0;) {
        step();
        int64_t now_ns = monotonic_now_ns();
        left_ns -= MIN(now_ns - last_ns, LONGEST_STEP_NS);
        last_ns = now_ns;
    }
}

static void rest(const struct part *part)
{
    int64_t now_ns = monotonic_now_ns(), period_ns = part->run_ns + part->sleep_ns;
    int64_t until_ns =
        part->priority ? (now_ns / period_ns + 1) * period_ns : now_ns + part->sleep_ns;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){until_ns / NS_PER_S, until_ns % NS_PER_S}, NULL);
}

static void *play(void *argument)
{
    const struct part *part = argument;
    prctl(PR_SET_NAME, part->name);
    if (part->cpu >= 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET((size_t)part->cpu, &cpus);
        if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
            err(1, "CPU %d", part->cpu);
    }
    if (part->priority &&
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){part->priority}) != 0)
        err(1, "SCHED_FIFO");
    dprintf(STDOUT_FILENO, "%d %ld %d\n", part->index, syscall(SYS_gettid), getpid());
    for (;;) {
        if (part->sleep_ns)
            rest(part);
        compute(part->run_ns);
    }
    return NULL;
}

static int64_t next_number(char **fields)
{
    if (!*fields)
        errx(2, "a thread is NAME,RUN_US,SLEEP_US,PRIORITY,CPU");
    return strtoll(strsep(fields, ","), NULL, 10);
}

static void parse_part(struct part *part, char *fields, int index)
{
    part->index = index;
    part->name = strsep(&fields, ",");
    part->run_ns = next_number(&fields) * NS_PER_US;
    part->sleep_ns = next_number(&fields) * NS_PER_US;
    part->priority = (int)next_number(&fields);
    part->cpu = (int)next_number(&fields);
    if (part->priority && part->sleep_ns <= 0)
        errx(2, "a real-time thread must sleep");
}

static void join_cgroup(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file || fputs("0", file) < 0 || fclose(file) != 0)
        err(1, "%s", path);
}

static void die_with(pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(1);
}

/* Forks at each "+". Returns where the calling process's own words start. */
static int fork_processes(int count, char **words)
{
    pid_t parent = getpid();
    for (int at = 1; at < count; at++) {
        pid_t child = strcmp(words[at], "+") == 0 ? fork() : parent;
        if (child < 0)
            err(1, "fork");
        if (!child) {
            die_with(parent);
            return at + 1;
        }
    }
    return 1;
}

int main(int count, char **words)
{
    die_with(getppid());
    struct part *parts = xcalloc((size_t)count, sizeof *parts), *own = NULL;
    for (int at = fork_processes(count, words); at < count && strcmp(words[at], "+") != 0; at++) {
        if (*words[at] == '/') {
            join_cgroup(words[at]);
            continue;
        }
        parse_part(&parts[at], words[at], at);
        pthread_t thread;
        if (!own)
            own = &parts[at];
        else if (pthread_create(&thread, NULL, play, &parts[at]) != 0)
            errx(1, "cannot start a thread");
    }
    if (!own)
        errx(2, "a process needs a thread");
    play(own);
}
