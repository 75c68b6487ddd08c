/* Echo over loopback. The client is a raw epoll loop on one core, and the server has another to
 * itself. */
#include "host.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>
#include <weft/linux.h>

#define MOST_CONNECTIONS 1000
#define EVENTS 64

static const char message[ECHO_BYTES] = "Each connection has one such message in flight.";
static int server_ends[MOST_CONNECTIONS];
static int client_ends[MOST_CONNECTIONS];
static size_t connections;
static bench_server_t server;

static bool allow_descriptors(size_t count)
{
    struct rlimit limit;
    BENCH_CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    return limit.rlim_max >= count && setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static void connect_all(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0);
    BENCH_CHECK(getsockname(listener, name, &(socklen_t){sizeof address}) == 0);
    for (size_t i = 0; i < connections; i++) {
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

static int watch(const int *ends, size_t count)
{
    int epoll = epoll_create1(0);
    for (size_t i = 0; i < count; i++) {
        struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = ends[i]};
        BENCH_CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[i], &event) == 0);
    }
    return epoll;
}

/* Sends back what arrives, until `limit` messages have or a connection ends. Returns how many. */
static size_t bounce(int epoll, size_t limit)
{
    struct epoll_event events[EVENTS];
    size_t done = 0;
    while (done < limit) {
        int ready = epoll_wait(epoll, events, EVENTS, -1);
        for (int i = 0; i < ready; i++, done++) {
            char buffer[2 * ECHO_BYTES];
            ssize_t size = recv(events[i].data.fd, buffer, sizeof buffer, 0);
            if (size <= 0) {
                return done;
            }
            BENCH_CHECK(size == ECHO_BYTES && memcmp(buffer, message, ECHO_BYTES) == 0);
            BENCH_CHECK(send(events[i].data.fd, buffer, ECHO_BYTES, MSG_NOSIGNAL) == size);
        }
    }
    return done;
}

static void *run_server(void *unused)
{
    server(server_ends, connections);
    return unused;
}

/* That of every thread but the client's, so a library's helper threads count. */
static double server_cpu_time(void)
{
    return bench_clock(CLOCK_PROCESS_CPUTIME_ID) - bench_clock(CLOCK_THREAD_CPUTIME_ID);
}

double bench_echo(bench_server_t serve, size_t count)
{
    cpu_set_t allowed;
    pthread_t thread;
    if (!allow_descriptors(2 * count + 64)) {
        return BENCH_ABSENT;
    }
    server = serve;
    connections = count;
    connect_all();
    BENCH_CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    keep_to_core(&allowed, 0);
    BENCH_CHECK(pthread_create(&thread, NULL, run_server, NULL) == 0);
    keep_to_core(&allowed, 1);
    int epoll = watch(client_ends, count);
    for (size_t i = 0; i < count; i++) {
        BENCH_CHECK(send(client_ends[i], message, ECHO_BYTES, 0) == ECHO_BYTES);
    }
    bounce(epoll, ECHO_REQUESTS / 10); /* by then the server has set up every connection */
    double before = server_cpu_time();
    size_t requests = bounce(epoll, ECHO_REQUESTS);
    double cost = (server_cpu_time() - before) / (double)requests;
    for (size_t i = 0; i < count; i++) {
        BENCH_CHECK(shutdown(client_ends[i], SHUT_WR) == 0);
    }
    BENCH_CHECK(pthread_join(thread, NULL) == 0 && requests >= ECHO_REQUESTS);
    return cost;
}

static void serve_raw(const int *ends, size_t count)
{
    bounce(watch(ends, count), SIZE_MAX);
}

static void *echo_connection(void *number)
{
    weft_fd_t fd;
    char buffer[2 * ECHO_BYTES];
    ssize_t size;
    BENCH_CHECK(weft_fd_open(&fd, (int)(intptr_t)number) == 0);
    while ((size = weft_read(fd, buffer, sizeof buffer, weft_after(ECHO_TIMEOUT_US))) > 0) {
        BENCH_CHECK(weft_write(fd, buffer, (size_t)size, weft_after(ECHO_TIMEOUT_US)) == size);
    }
    BENCH_CHECK(size == 0);
    return NULL;
}

static void serve_with_fibers(const int *ends, size_t count)
{
    const weft_options_t options = {.stack_size = STACK_BYTES};
    for (size_t i = 1; i < count; i++) {
        BENCH_CHECK(weft_spawn(NULL, echo_connection, (void *)(intptr_t)ends[i], &options) == 0);
    }
    BENCH_CHECK(weft_run(echo_connection, (void *)(intptr_t)ends[0], &options) == 0);
}

static double echo_with_fibers(size_t count)
{
    return bench_echo(serve_with_fibers, count);
}

static double echo_raw(size_t count)
{
    return bench_echo(serve_raw, count);
}

BENCH_PLAIN(echo_cpu_64, "weft", NULL, echo_with_fibers, 64);
BENCH_PLAIN(echo_cpu_64, "raw epoll", NULL, echo_raw, 64);
BENCH_PLAIN(echo_cpu_1k, "weft", NULL, echo_with_fibers, MOST_CONNECTIONS);
BENCH_PLAIN(echo_cpu_1k, "raw epoll", NULL, echo_raw, MOST_CONNECTIONS);
