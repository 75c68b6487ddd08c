/* libc's calls through weft-hooks, each beside the call of Weft's that does the same. */
#include "wide/wide.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/linux.h>

#define ROUNDS 5000U
#define MOST_POLLED 1000U

static bool hooked;
static char bytes[MOST_BYTES];
static weft_fd_t ends[2];
static struct pollfd polled[MOST_POLLED];

#define TWINS(sizes, name)                                                                         \
    static double name##_hooked(size_t size)                                                       \
    {                                                                                              \
        hooked = true;                                                                             \
        return name(size);                                                                         \
    }                                                                                              \
    WIDE_WITH(sizes, name, "weft", name);                                                          \
    WIDE_WITH(sizes, name, "hook", name##_hooked)

static double time_calls(void (*round)(size_t size), size_t size, size_t rounds)
{
    double cost = time_rounds(round, size, rounds);
    BENCH_CHECK(served == rounds * size);
    return cost;
}

/* For the hooks it stays a plain descriptor that blocks. */
static weft_fd_t adopt(int number)
{
    weft_fd_t fd = {.number = number};
    BENCH_CHECK(number >= 0 && (hooked || weft_fd_open(&fd, number) == 0));
    return fd;
}

static ssize_t get(weft_fd_t fd, size_t size)
{
    return hooked ? read(fd.number, bytes, size) : weft_read(fd, bytes, size, WEFT_FOREVER);
}

static ssize_t put(weft_fd_t fd, size_t size)
{
    return hooked ? write(fd.number, bytes, size) : weft_write(fd, bytes, size, WEFT_FOREVER);
}

static int end(weft_fd_t fd)
{
    return hooked ? close(fd.number) : weft_close(fd);
}

static void put_and_get(size_t size)
{
    BENCH_CHECK(put(ends[1], size) == (ssize_t)size);
    served += (size_t)get(ends[0], size);
}

static void open_ends(bool as_pipe)
{
    int numbers[2];
    BENCH_CHECK((as_pipe ? pipe(numbers) : socketpair(AF_UNIX, SOCK_STREAM, 0, numbers)) == 0);
    BENCH_CHECK(!as_pipe || fcntl(numbers[0], F_SETPIPE_SZ, MOST_BYTES) > 0);
    ends[0] = adopt(numbers[0]);
    ends[1] = adopt(numbers[1]);
}

/* A write and a read of `size` bytes, neither of which waits. */
static double socket_ready(size_t size)
{
    open_ends(false);
    return time_calls(put_and_get, size, ROUNDS / (size / 10000 + 1));
}
TWINS(COUNTS, socket_ready);

static double pipe_ready(size_t size)
{
    open_ends(true);
    return time_calls(put_and_get, size, ROUNDS / (size / 10000 + 1));
}
TWINS(COUNTS, pipe_ready);

static void *echo(void *unused)
{
    for (ssize_t count; (count = get(ends[0], sizeof bytes)) > 0;) {
        BENCH_CHECK(put(ends[0], (size_t)count) == count);
    }
    return unused;
}

static void ask(size_t size)
{
    BENCH_CHECK(put(ends[1], size) == (ssize_t)size);
    served += (size_t)get(ends[1], size);
}

/* A round trip between two fibers, each of which waits. */
static double socket_wait(size_t size)
{
    open_ends(false);
    weft_fiber_t partner = bench_spawn(echo, NULL, 0);
    double cost = time_calls(ask, size, ROUNDS / 2);
    BENCH_CHECK(end(ends[1]) == 0);
    bench_join(partner);
    return cost;
}
TWINS(FEW, socket_wait);

static void *discard(void *unused)
{
    for (ssize_t count; (count = get(ends[0], sizeof bytes)) > 0;) {
        served += (size_t)count;
    }
    return unused;
}

/* For each part, of 1,000 bytes. A thousand are more than the socket holds. */
static double socket_writev(size_t size)
{
    struct iovec *parts = bench_allocate(size, sizeof *parts);
    for (size_t i = 0; i < size; i++) {
        parts[i] = (struct iovec){bytes, 1000};
    }
    open_ends(false);
    weft_fiber_t reader = bench_spawn(discard, NULL, 0);
    size_t rounds = rounds_for(5 * size);
    bench_begin();
    for (size_t left = rounds; left != 0; left--) {
        BENCH_CHECK((hooked ? writev(ends[1].number, parts, (int)size)
                            : weft_writev(ends[1], parts, size, WEFT_FOREVER)) > 0);
    }
    BENCH_CHECK(end(ends[1]) == 0);
    bench_join(reader);
    double cost = bench_end(rounds * size);
    BENCH_CHECK(served == rounds * size * 1000);
    free(parts);
    return cost;
}
TWINS(FEW, socket_writev);

static void read_next(size_t size)
{
    int fd = ends[0].number;
    served += (size_t)(hooked ? read(fd, bytes, size)
                              : weft_pread(fd, bytes, size, (off_t)served, WEFT_FOREVER));
}

/* Reads of `size` bytes, in order, from a regular file that the page cache holds. */
static double file_read(size_t size)
{
    char path[] = "/tmp/weft-bench-XXXXXX";
    size_t rounds = ROUNDS / (size / 1000 + 1);
    ends[0].number = mkstemp(path);
    BENCH_CHECK(ends[0].number >= 0 && unlink(path) == 0);
    for (size_t i = 0; i < rounds; i++) {
        BENCH_CHECK(pwrite(ends[0].number, bytes, size, (off_t)(i * size)) == (ssize_t)size);
    }
    return time_calls(read_next, size, rounds);
}
TWINS(COUNTS, file_read);

static struct sockaddr_in address = {.sin_family = AF_INET};

static void connect_and_accept(size_t unused)
{
    (void)unused;
    const struct sockaddr *to = (struct sockaddr *)&address;
    weft_fd_t client = adopt(socket(AF_INET, SOCK_STREAM, 0));
    weft_fd_t server;
    if (hooked) {
        BENCH_CHECK(connect(client.number, to, sizeof address) == 0);
        server = adopt(accept(ends[0].number, NULL, NULL));
    } else {
        BENCH_CHECK(weft_connect(client, to, sizeof address, WEFT_FOREVER) == 0);
        BENCH_CHECK(weft_accept(ends[0], &server, NULL, NULL, WEFT_FOREVER) == 0);
    }
    served += end(server) == 0 && end(client) == 0;
}

/* Connect, accept and close, over loopback. */
static double connection(size_t size)
{
    struct sockaddr *name = (struct sockaddr *)&address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    ends[0] = adopt(socket(AF_INET, SOCK_STREAM, 0));
    BENCH_CHECK(bind(ends[0].number, name, sizeof address) == 0 && listen(ends[0].number, 1) == 0);
    BENCH_CHECK(getsockname(ends[0].number, name, &(socklen_t){sizeof address}) == 0);
    return time_calls(connect_and_accept, size, ROUNDS / 10);
}
TWINS(ONE, connection);

static int epoll_fd;
static weft_sem_t wanted;

static void *signal_last(void *size)
{
    while (weft_sem_take(&wanted, WEFT_FOREVER) == 0) {
        BENCH_CHECK(eventfd_write(polled[(size_t)size - 1].fd, 1) == 0);
    }
    return NULL;
}

static int await_with_poll(size_t size)
{
    return hooked ? poll(polled, size, -1) : weft_poll(polled, size, WEFT_FOREVER);
}

static int await_with_select(size_t size)
{
    fd_set set;
    FD_ZERO(&set);
    for (size_t i = 0; i < size; i++) {
        FD_SET(polled[i].fd, &set);
    }
    return select(polled[size - 1].fd + 1, &set, NULL, NULL, NULL);
}

static int await_with_epoll(size_t unused)
{
    (void)unused;
    return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, -1);
}

/* One wait for `size` descriptors, which another fiber ends by writing to the last. */
static double time_polls(int (*await)(size_t size), size_t size)
{
    epoll_fd = epoll_create1(0);
    for (size_t i = 0; i < size; i++) {
        polled[i] = (struct pollfd){eventfd(0, 0), POLLIN, 0};
        BENCH_CHECK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, polled[i].fd,
                              &(struct epoll_event){.events = EPOLLIN}) == 0);
    }
    weft_fiber_t partner = bench_spawn(signal_last, (void *)size, 0);
    size_t rounds = ROUNDS / (size / 10 + 2);
    bench_begin();
    for (size_t left = rounds; left != 0; left--) {
        weft_sem_give(&wanted);
        BENCH_CHECK(await(size) == 1 && eventfd_read(polled[size - 1].fd, &(eventfd_t){0}) == 0);
    }
    double cost = bench_end(rounds);
    weft_shutdown(partner, true);
    bench_join(partner);
    return cost;
}

static double poll_wait(size_t size)
{
    return time_polls(await_with_poll, size);
}
TWINS(FEW, poll_wait);

static double select_wait(size_t size)
{
    return time_polls(await_with_select, size);
}
WIDE_WITH(FEW, poll_wait, "select", select_wait);

static double epoll_waiting(size_t size)
{
    return time_polls(await_with_epoll, size);
}
WIDE_WITH(FEW, poll_wait, "epoll_wait", epoll_waiting);

static void nap(size_t us)
{
    served += (hooked ? usleep((useconds_t)us) : weft_sleep(us)) == 0;
}

static double short_sleep(size_t us)
{
    return time_calls(nap, us, ROUNDS / 10);
}
TWINS(ONE, short_sleep);

static void look_up(size_t unused)
{
    (void)unused;
    struct addrinfo *found;
    BENCH_CHECK((hooked ? getaddrinfo("127.0.0.1", "80", NULL, &found)
                        : weft_getaddrinfo("127.0.0.1", "80", NULL, &found, WEFT_FOREVER)) == 0);
    served += found->ai_family == AF_INET;
    freeaddrinfo(found);
}

static double numeric_lookup(size_t size)
{
    return time_calls(look_up, size, ROUNDS);
}
TWINS(ONE, numeric_lookup);

static void fork_and_reap(size_t unused)
{
    (void)unused;
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        _exit(7);
    }
    BENCH_CHECK(hooked ? waitpid(child, &status, 0) == child
                       : weft_waitpid(child, &status, WEFT_FOREVER) == 0);
    served += WEXITSTATUS(status) == 7;
}

static double child_process(size_t size)
{
    return time_calls(fork_and_reap, size, ROUNDS / 100);
}
TWINS(ONE, child_process);
