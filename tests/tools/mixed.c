/*
 * A workload shaped like a busy server, for benchmarks: request and reply over pipes, pools of
 * workers behind a condition variable, timers, batch work and short-lived children.
 */

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: mixed [-t THREADS] [-n SWITCHES] [-s SECONDS] [-f FORK_PAUSE_US] [-d STACK_DEPTH]\n"
#define TEAM_SIZE 10

/* A client, its server, five workers, two timers and a batch thread. */
struct team {
    int request[2], reply[2];
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    unsigned jobs;
};

struct member {
    struct team *team;
    unsigned seed;
};

static long fork_pause_us = 20000, stack_depth;

static void require(int ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static void pause_us(long us)
{
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
}

static void compute(struct member *self, int most_steps)
{
    for (volatile int left = rand_r(&self->seed) % most_steps; left > 0; left--)
        continue;
}

static void post_job(struct team *team)
{
    pthread_mutex_lock(&team->lock);
    team->jobs++;
    pthread_mutex_unlock(&team->lock);
    pthread_cond_signal(&team->has_work);
}

static void client(struct member *self)
{
    char byte = 0;
    require(write(self->team->request[1], &byte, 1) == 1, "write");
    require(read(self->team->reply[0], &byte, 1) == 1, "read");
    compute(self, 2000);
    if (rand_r(&self->seed) % 4 == 0)
        pause_us(rand_r(&self->seed) % 3000);
}

static void server(struct member *self)
{
    char byte;
    require(read(self->team->request[0], &byte, 1) == 1, "read");
    compute(self, 4000);
    if (rand_r(&self->seed) % 2)
        post_job(self->team);
    require(write(self->team->reply[1], &byte, 1) == 1, "write");
}

static void worker(struct member *self)
{
    struct team *team = self->team;
    pthread_mutex_lock(&team->lock);
    while (team->jobs == 0)
        pthread_cond_wait(&team->has_work, &team->lock);
    team->jobs--;
    pthread_mutex_unlock(&team->lock);
    compute(self, 8000);
}

static void timer(struct member *self)
{
    pause_us(1000 + rand_r(&self->seed) % 9000);
    post_job(self->team);
}

static void batch(struct member *self)
{
    pause_us(rand_r(&self->seed) % 400000);
    compute(self, 2000000);
}

static void spawner(struct member *self)
{
    int execs = rand_r(&self->seed) % 2;
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        if (execs)
            execlp("true", "true", (char *)NULL);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    pause_us(fork_pause_us);
}

struct role {
    const char *name;
    void (*step)(struct member *);
};

struct job {
    const struct role *role;
    struct member member;
};

/* Asking for the frame's address forces a frame pointer, which a call chain needs. */
static __attribute__((noinline)) void step_at_depth(struct job *job, long depth)
{
    void *volatile frame = __builtin_frame_address(0);
    if (depth > 0)
        step_at_depth(job, depth - 1);
    else
        job->role->step(&job->member);
    (void)frame;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    char name[16];
    snprintf(name, sizeof name, "%s-%u", job->role->name, job->member.seed / TEAM_SIZE % 1000);
    pthread_setname_np(pthread_self(), name);
    for (;;)
        step_at_depth(job, stack_depth);
    return NULL;
}

static void start(const struct role *role, struct team *team, unsigned number)
{
    struct job *job = malloc(sizeof *job);
    require(job != NULL, "malloc");
    *job = (struct job){role, {team, number}};
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_job, job) == 0, "pthread_create");
}

static void start_team(unsigned first_number)
{
    static const struct role roles[TEAM_SIZE] = {
        {"client", client}, {"server", server}, {"worker", worker}, {"worker", worker},
        {"worker", worker}, {"worker", worker}, {"worker", worker}, {"timer", timer},
        {"timer", timer},   {"batch", batch},
    };
    struct team *team = calloc(1, sizeof *team);
    require(team && pipe(team->request) == 0 && pipe(team->reply) == 0, "pipe");
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->has_work, NULL);
    for (unsigned i = 0; i < TEAM_SIZE; i++)
        start(&roles[i], team, first_number + i);
}

static long switches_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    long threads = 200, switches = 0;
    double seconds = 0;
    for (int option; (option = getopt(argc, argv, "t:n:s:f:d:")) != -1;) {
        if (option == 't')
            threads = strtol(optarg, NULL, 10);
        else if (option == 'n')
            switches = strtol(optarg, NULL, 10);
        else if (option == 's')
            seconds = strtod(optarg, NULL);
        else if (option == 'f')
            fork_pause_us = strtol(optarg, NULL, 10);
        else if (option == 'd')
            stack_depth = strtol(optarg, NULL, 10);
        else
            return fputs(USAGE, stderr), 2;
    }
    if (switches <= 0 && seconds <= 0)
        return fputs(USAGE, stderr), 2;

    double end_s = now_s() + seconds;
    for (unsigned number = 0; number < threads; number += TEAM_SIZE)
        start_team(number);
    start(&(struct role){"spawner", spawner}, NULL, 0);
    while ((switches <= 0 || switches_so_far() < switches) && (seconds <= 0 || now_s() < end_s))
        pause_us(10000);
    printf("switches=%ld\n", switches_so_far());
    return 0;
}
