/* The rows of the scheduler, I/O, offload and memory. */
#include "bench.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <weft/linux.h>

#define STACK_BYTES 65536
#define BATCH 100
#define CONNECTIONS 64
#define MESSAGE_BYTES 64
#define SCALING_TASKS 400

static size_t counted;

static void *count(void *arg)
{
    counted++;
    return arg;
}

static weft_scheduler_t *start_scheduler(unsigned vcpus)
{
    weft_scheduler_t *scheduler;
    weft_scheduler_options_t options = {.vcpus = vcpus, .stack_size = STACK_BYTES};
    BENCH_CHECK(weft_scheduler_create(&scheduler, &options) == 0);
    BENCH_CHECK(weft_scheduler_start(scheduler) == 0);
    return scheduler;
}

/* Until the last task has ended. */
static double end_scheduler(weft_scheduler_t *scheduler, size_t operations)
{
    BENCH_CHECK(weft_scheduler_stop(scheduler) == 0);
    double figure = bench_end(operations);
    weft_scheduler_destroy(scheduler);
    return figure;
}

static double submit(size_t tasks)
{
    weft_scheduler_t *scheduler = start_scheduler(1);
    bench_begin();
    for (size_t i = 0; i < tasks; i++) {
        BENCH_CHECK(weft_scheduler_submit(scheduler, count, NULL, WEFT_ANY_VCPU) == 0);
    }
    double figure = end_scheduler(scheduler, tasks);
    BENCH_CHECK(counted == tasks);
    return figure;
}

static double submit_batch(size_t tasks)
{
    weft_task_t batch[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        batch[i] = (weft_task_t){count, NULL};
    }
    weft_scheduler_t *scheduler = start_scheduler(1);
    bench_begin();
    for (size_t i = 0; i < tasks; i += BATCH) {
        BENCH_CHECK(weft_scheduler_submit_batch(scheduler, batch, BATCH, 0, WEFT_FOREVER) == BATCH);
    }
    double figure = end_scheduler(scheduler, tasks);
    BENCH_CHECK(counted == tasks);
    return figure;
}

static double offload(size_t calls)
{
    bench_begin();
    for (size_t i = 0; i < calls; i++) {
        BENCH_CHECK(weft_offload(count, NULL, NULL, WEFT_FOREVER) == 0);
    }
    BENCH_CHECK(counted == calls);
    return bench_end(calls);
}

static size_t steps_per_task;

static void *compute(void *out)
{
    uint64_t state = 1;
    for (size_t i = 0; i < steps_per_task; i++) {
        state = (state ^ state >> 29U) * 0x9e3779b97f4a7c15U;
    }
    *(uint64_t *)out = state;
    return NULL;
}

/* The tasks go to this task's own vCPU, so any other has to steal them. */
static void *submit_computations(void *results)
{
    for (size_t i = 0; i < SCALING_TASKS; i++) {
        BENCH_CHECK(weft_scheduler_submit(weft_scheduler_self(), compute, (uint64_t *)results + i,
                                          WEFT_ANY_VCPU) == 0);
    }
    return NULL;
}

static double time_computations(unsigned vcpus)
{
    uint64_t results[SCALING_TASKS] = {0};
    weft_scheduler_t *scheduler = start_scheduler(vcpus);
    bench_begin();
    BENCH_CHECK(weft_scheduler_submit(scheduler, submit_computations, results, 0) == 0);
    double figure = end_scheduler(scheduler, 1);
    for (size_t i = 0; i < SCALING_TASKS; i++) {
        BENCH_CHECK(results[i] != 0 && results[i] == results[0]);
    }
    return figure;
}

static double scaling(size_t steps)
{
    steps_per_task = steps;
    return time_computations(1) / time_computations(2);
}

static double resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    BENCH_CHECK(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    return strtod(text + strcspn(text, " "), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void *sleep_long(void *unused)
{
    counted++;
    BENCH_CHECK(weft_sleep(UINT32_MAX) == -ECANCELED);
    return unused;
}

static double resident(size_t fibers)
{
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t options = {.stack_size = STACK_BYTES};
    double before = resident_bytes();
    size_t spawned = 0;
    while (spawned < fibers && weft_group_spawn(&group, NULL, sleep_long, NULL, &options) == 0) {
        spawned++;
    }
    weft_yield();
    double figure = (resident_bytes() - before) / (double)fibers;
    BENCH_CHECK(counted == spawned);
    weft_group_shutdown(&group);
    BENCH_CHECK(weft_group_join(&group) == 0);
    return spawned == fibers ? figure : BENCH_ABSENT; /* a kernel before 6.13 */
}

/* Echo. The client is a raw epoll loop on one core, and the server has another to itself. */

static int server_ends[CONNECTIONS];
static int client_ends[CONNECTIONS];

static void connect_all(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(bind(listener, name, sizeof address) == 0 && listen(listener, CONNECTIONS) == 0);
    BENCH_CHECK(getsockname(listener, name, &(socklen_t){sizeof address}) == 0);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        client_ends[i] = socket(AF_INET, SOCK_STREAM, 0);
        BENCH_CHECK(connect(client_ends[i], name, sizeof address) == 0);
        server_ends[i] = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
        setsockopt(client_ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(server_ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    close(listener);
}

/* Threads that it starts later inherit that. With too few cores it stays where it is. */
static void keep_to_core(const cpu_set_t *allowed, unsigned position)
{
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, allowed) && position-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(core, &one);
            BENCH_CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        }
    }
}

static const char message[MESSAGE_BYTES] = "Each connection has one such message in flight.";

/* Sends back what arrives, until `limit` messages have or a connection ends. */
static void bounce(const int *ends, size_t limit)
{
    struct epoll_event events[CONNECTIONS];
    int epoll = epoll_create1(0);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = ends[i]};
        BENCH_CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[i], &event) == 0);
    }
    for (size_t done = 0; done < limit;) {
        int ready = epoll_wait(epoll, events, CONNECTIONS, -1);
        for (int i = 0; i < ready; i++, done++) {
            char buffer[2 * MESSAGE_BYTES];
            ssize_t size = recv(events[i].data.fd, buffer, sizeof buffer, 0);
            if (size <= 0) {
                return;
            }
            BENCH_CHECK(size == MESSAGE_BYTES && memcmp(buffer, message, MESSAGE_BYTES) == 0);
            BENCH_CHECK(send(events[i].data.fd, buffer, MESSAGE_BYTES, MSG_NOSIGNAL) == size);
        }
    }
}

static void *serve_raw(void *unused)
{
    bounce(server_ends, SIZE_MAX);
    return unused;
}

static void *echo_connection(void *number)
{
    weft_fd_t fd;
    char buffer[2 * MESSAGE_BYTES];
    ssize_t size;
    BENCH_CHECK(weft_fd_open(&fd, *(int *)number) == 0);
    while ((size = weft_read(fd, buffer, sizeof buffer, WEFT_FOREVER)) > 0) {
        BENCH_CHECK(weft_write(fd, buffer, (size_t)size, WEFT_FOREVER) == size);
    }
    return NULL;
}

static void *spawn_echoes(void *unused)
{
    for (size_t i = 0; i < CONNECTIONS; i++) {
        const weft_options_t options = {.stack_size = STACK_BYTES};
        BENCH_CHECK(weft_spawn(NULL, echo_connection, &server_ends[i], &options) == 0);
    }
    return unused;
}

static void *serve_with_fibers(void *unused)
{
    BENCH_CHECK(weft_run(spawn_echoes, NULL, NULL) == 0);
    return unused;
}

static double echo(void *(*serve)(void *), size_t requests)
{
    cpu_set_t allowed;
    pthread_t server;
    connect_all();
    BENCH_CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    keep_to_core(&allowed, 0);
    BENCH_CHECK(pthread_create(&server, NULL, serve, NULL) == 0);
    keep_to_core(&allowed, 1);
    bench_begin();
    for (size_t i = 0; i < CONNECTIONS; i++) {
        BENCH_CHECK(send(client_ends[i], message, MESSAGE_BYTES, 0) == MESSAGE_BYTES);
    }
    bounce(client_ends, requests);
    double thousands_per_second = 1e6 / bench_end(requests);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        BENCH_CHECK(shutdown(client_ends[i], SHUT_WR) == 0);
    }
    BENCH_CHECK(pthread_join(server, NULL) == 0);
    return thousands_per_second;
}

static double echo_with_fibers(size_t requests)
{
    return echo(serve_with_fibers, requests);
}

static double echo_raw(size_t requests)
{
    return echo(serve_raw, requests);
}

BENCH_PLAIN(submit, "weft", NULL, submit, 2000000);
BENCH_PLAIN(submit_batch, "weft", NULL, submit_batch, 2000000);
BENCH(offload, offload, 20000);
BENCH_PLAIN(scaling, "weft", "x", scaling, 200000);
BENCH_PLAIN(echo, "weft", "k/s", echo_with_fibers, 50000);
BENCH_PLAIN(echo, "raw epoll", "k/s", echo_raw, 50000);
BENCH_ENTRY(resident, "resident", "weft", "bytes", resident, 1000000, true);
