/*
 * Two threads pinned to one CPU pass a byte through pipes: each pass is one wakeup and one switch.
 * Times short batches and prints quantiles of the cost of a pass. A low quantile leaves out the
 * batches that something else interrupted. Between batches, a control makes the same system calls
 * with no switch: no scheduler probe touches it, so it shows how the CPU's own speed drifts.
 * With -i, each line of input asks for a run of that many seconds, in the same memory layout.
 */

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define USAGE "usage: pingpong [-c CPU] [-s SECONDS | -i]\n"
#define PASSES_PER_BATCH 200
#define CONTROL_PASSES 40
#define MOST_BATCHES (1 << 20) /* a longer run keeps the latest */

static int there[2], back[2], loop[2];
static double pass_ns[MOST_BATCHES], control_ns[MOST_BATCHES];

static void require(int ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void *pong(void *unused)
{
    pthread_setname_np(pthread_self(), "pong");
    for (char byte; read(there[0], &byte, 1) == 1;)
        require(write(back[1], &byte, 1) == 1, "write");
    return unused;
}

static double time_passes(int write_fd, int read_fd, int trips, int passes)
{
    char byte = 0;
    int64_t start_ns = now_ns();
    for (int trip = 0; trip < trips; trip++)
        require(write(write_fd, &byte, 1) == 1 && read(read_fd, &byte, 1) == 1, "pipe");
    return (double)(now_ns() - start_ns) / passes;
}

static size_t ping(double seconds)
{
    size_t batches = 0;
    int64_t deadline_ns = now_ns() + (int64_t)(seconds * 1e9);
    do {
        size_t at = batches++ % MOST_BATCHES;
        pass_ns[at] = time_passes(there[1], back[0], PASSES_PER_BATCH / 2, PASSES_PER_BATCH);
        control_ns[at] = time_passes(loop[1], loop[0], CONTROL_PASSES, CONTROL_PASSES);
    } while (now_ns() < deadline_ns);
    return batches;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void print_quantiles(const char *prefix, double *times_ns, size_t batches)
{
    static const size_t percents[] = {1, 10, 50, 90};
    size_t kept = batches < MOST_BATCHES ? batches : MOST_BATCHES;
    qsort(times_ns, kept, sizeof *times_ns, compare_times);
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++)
        printf(" %sp%zu_ns=%.1f", prefix, percents[i], times_ns[kept * percents[i] / 100]);
}

static void measure(double seconds)
{
    size_t batches = ping(seconds);
    printf("switches=%zu", batches * PASSES_PER_BATCH);
    print_quantiles("", pass_ns, batches);
    print_quantiles("control_", control_ns, batches);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    size_t cpu = 0;
    double seconds = 0.2;
    bool on_request = false;
    for (int option; (option = getopt(argc, argv, "c:s:i")) != -1;) {
        if (option == 'c')
            cpu = strtoul(optarg, NULL, 10);
        else if (option == 's')
            seconds = strtod(optarg, NULL);
        else if (option == 'i')
            on_request = true;
        else
            return fputs(USAGE, stderr), 2;
    }
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
    require(pipe(there) == 0 && pipe(back) == 0 && pipe(loop) == 0, "pipe");
    pthread_t partner;
    require(pthread_create(&partner, NULL, pong, NULL) == 0, "pthread_create");
    if (!on_request)
        measure(seconds);
    for (char line[32]; on_request && fgets(line, sizeof line, stdin);)
        measure(strtod(line, NULL));
    return 0;
}
