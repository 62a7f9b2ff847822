/*
 * Two threads pinned to one CPU pass a byte through pipes: each pass is one wakeup and one switch.
 * Times short batches and prints quantiles of the cost of a pass. A low quantile leaves out the
 * batches that something else interrupted.
 */

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define USAGE "usage: pingpong [-c CPU] [-s SECONDS]\n"
#define PASSES_PER_BATCH 100
#define MOST_BATCHES (1 << 20) /* a longer run keeps the latest */

static int there[2], back[2];
static int64_t batch_ns[MOST_BATCHES];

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

static size_t ping(double seconds)
{
    size_t batches = 0;
    int64_t start_ns = now_ns(), deadline_ns = start_ns + (int64_t)(seconds * 1e9);
    do {
        char byte = 0;
        for (int pass = 0; pass < PASSES_PER_BATCH; pass += 2)
            require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "pipe");
        int64_t end_ns = now_ns();
        batch_ns[batches++ % MOST_BATCHES] = end_ns - start_ns;
        start_ns = end_ns;
    } while (start_ns < deadline_ns);
    return batches;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void print_quantiles(size_t batches)
{
    static const size_t percents[] = {1, 10, 50, 90};
    size_t kept = batches < MOST_BATCHES ? batches : MOST_BATCHES;
    qsort(batch_ns, kept, sizeof *batch_ns, compare_times);
    printf("switches=%zu", batches * PASSES_PER_BATCH);
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++) {
        int64_t quantile_ns = batch_ns[kept * percents[i] / 100];
        printf(" p%zu_ns=%.1f", percents[i], (double)quantile_ns / PASSES_PER_BATCH);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    size_t cpu = 0;
    double seconds = 0.2;
    for (int option; (option = getopt(argc, argv, "c:s:")) != -1;) {
        if (option == 'c')
            cpu = strtoul(optarg, NULL, 10);
        else if (option == 's')
            seconds = strtod(optarg, NULL);
        else
            return fputs(USAGE, stderr), 2;
    }
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
    require(pipe(there) == 0 && pipe(back) == 0, "pipe");
    pthread_t partner;
    require(pthread_create(&partner, NULL, pong, NULL) == 0, "pthread_create");
    print_quantiles(ping(seconds));
    return 0;
}
