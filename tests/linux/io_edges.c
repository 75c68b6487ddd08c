/* What TCP, pipes and terminals do that a plain exchange does not show. */
#include "server_support.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <termios.h>
#include <unistd.h>

static weft_fd_t ends[2];
static char buffer[1U << 20U];

static void set_option(weft_fd_t fd, int level, int name, int value)
{
    CHECK_OK(setsockopt(fd.number, level, name, &value, sizeof value));
}

static void *echo_bytes(void *count)
{
    for (intptr_t i = 0; i < AS_NUMBER(count); i++) {
        CHECK_EQ(weft_read(ends[1], buffer, 1, PATIENCE), 1);
        CHECK_EQ(weft_write(ends[1], buffer, 1, PATIENCE), 1);
    }
    return NULL;
}

/* Leaves the vCPU expecting ends[0] to be empty. After many rounds it counts as busy. */
static void exchange(int rounds)
{
    open_tcp(ends);
    weft_fiber_t echo = start_fiber(echo_bytes, AS_POINTER(rounds));
    for (int i = 0; i < rounds; i++) {
        CHECK_EQ(weft_write(ends[0], "x", 1, PATIENCE), 1);
        CHECK_EQ(weft_read(ends[0], buffer, 64, PATIENCE), 1);
    }
    test_join(echo);
}

TEST(io_read_finds_bytes_that_epoll_does_not_announce)
{
    for (int rounds = 1; rounds < 100; rounds *= 50) {
        exchange(rounds);
        set_option(ends[0], SOL_SOCKET, SO_RCVLOWAT, 50);
        CHECK_EQ(weft_write(ends[1], "abc", 3, PATIENCE), 3);
        CHECK_EQ(weft_read(ends[0], buffer, 64, WEFT_FOREVER), 3);

        exchange(rounds);
        CHECK_EQ(send(ends[1].number, "ab!", 3, MSG_OOB), 3);
        CHECK_EQ(send(ends[1].number, "cde", 3, 0), 3);
        while (recv(ends[0].number, buffer, 1, MSG_OOB) != 1) {
        }
        CHECK_EQ(weft_read(ends[0], buffer, 64, WEFT_FOREVER), 2);
        CHECK_EQ(weft_read(ends[0], buffer, 64, WEFT_FOREVER), 3);
    }
}

static void *read_hidden_bytes(void *found)
{
    exchange(50);
    set_option(ends[0], SOL_SOCKET, SO_RCVLOWAT, 50);
    CHECK_EQ(weft_write(ends[1], "abc", 3, PATIENCE), 3);
    CHECK_EQ(weft_read(ends[0], buffer, 64, WEFT_FOREVER), 3);
    return count_up(found);
}

TEST(io_read_finds_such_bytes_on_a_vcpu_that_never_idles)
{
    int found = 0;
    weft_fiber_t reader = start_fiber(read_hidden_bytes, &found);
    while (found == 0) {
        weft_yield();
    }
    test_join(reader);
}

static void *read_some(void *unused)
{
    (void)unused;
    char byte;
    return AS_POINTER(weft_read(ends[0], &byte, 1, PATIENCE));
}

TEST(io_asking_for_urgent_data_does_not_wait_behind_a_reader)
{
    open_tcp(ends);
    weft_fiber_t reader = start_fiber(read_some, NULL);
    CHECK_EQ(weft_recv(ends[0], buffer, 1, MSG_OOB, WEFT_FOREVER), -EINVAL); /* there is none */
    CHECK_OK(weft_close(ends[1]));
    CHECK_EQ(test_join(reader), 0);
}

/* TCP gives up on a peer whose window stays shut. */
TEST(io_connection_that_timed_out_is_no_deadline_and_no_clean_end)
{
    open_tcp(ends);
    set_option(ends[0], IPPROTO_TCP, TCP_USER_TIMEOUT, 1);
    weft_fiber_t readers[] = {start_fiber(read_some, NULL), start_fiber(read_some, NULL)};
    ssize_t result;
    while ((result = weft_write(ends[0], buffer, sizeof buffer, PATIENCE)) > 0) {
    }
    CHECK(result == -ECONNABORTED || result == -EPIPE);
    CHECK_EQ(test_join(readers[0]), -ECONNABORTED);
    CHECK_EQ(test_join(readers[1]), -ECONNABORTED);
    CHECK_EQ(weft_read(ends[0], buffer, 1, WEFT_NO_WAIT), -ECONNABORTED);
}

TEST(io_reset_that_a_writer_saw_is_no_clean_end)
{
    open_tcp(ends);
    CHECK_EQ(weft_write(ends[0], "x", 1, PATIENCE), 1);
    CHECK_EQ(weft_fd_wait(ends[1], WEFT_READABLE, PATIENCE), WEFT_READABLE);
    CHECK_OK(weft_close(ends[1]));
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_HANG_UP, PATIENCE), WEFT_HANG_UP);
    CHECK_EQ(weft_write(ends[0], "x", 1, PATIENCE), -ECONNRESET);
    CHECK_EQ(weft_read(ends[0], buffer, 1, PATIENCE), -ECONNRESET);
}

static void *accept_and_read_all(void *listener)
{
    static char received[sizeof buffer];
    CHECK_OK(weft_accept(*(weft_fd_t *)listener, &ends[0], NULL, NULL, PATIENCE));
    return AS_POINTER(weft_recv(ends[0], received, sizeof received, MSG_WAITALL, PATIENCE));
}

TEST(io_fast_open_completes)
{
    struct sockaddr_in address;
    const struct sockaddr *to = (struct sockaddr *)&address;
    weft_fd_t listener = open_server(SOCK_STREAM, &address);
    for (int attempt = 0; attempt < 3; attempt++) {
        CHECK_OK(weft_socket(&ends[1], AF_INET, SOCK_STREAM, 0));
        if (attempt == 1) { /* data then goes with the SYN, and the rest later */
            (void)setsockopt(ends[1].number, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, &attempt,
                             sizeof attempt);
        }
        weft_fiber_t server =
            attempt < 2 ? start_fiber(accept_and_read_all, &listener) : weft_self();
        CHECK(attempt < 2 || shutdown(listener.number, SHUT_RD) == 0);
        ssize_t sent =
            weft_sendto(ends[1], buffer, sizeof buffer, MSG_FASTOPEN, to, sizeof address, PATIENCE);
        if (sent == -EOPNOTSUPP) {
            test_skip("TCP Fast Open is switched off");
        }
        CHECK_EQ(sent, attempt < 2 ? (ssize_t)sizeof buffer : -ECONNREFUSED);
        CHECK(attempt == 2 || test_join(server) == sizeof buffer);
    }
}

static void *await_hang_up(void *by_select)
{
    weft_case_t hang_up = weft_case_fd(ends[0], WEFT_HANG_UP);
    return AS_POINTER(by_select != NULL
                          ? weft_select(&hang_up, 1, PATIENCE) == 0 && hang_up.result == 0
                          : weft_fd_wait(ends[0], WEFT_HANG_UP, PATIENCE) == WEFT_HANG_UP);
}

TEST(io_hang_up_is_awaited_alone)
{
    void (*const openers[])(weft_fd_t[2]) = {open_tcp, open_unix, open_pipe};
    for (int kind = 0; kind < 6; kind++) {
        openers[kind / 2](ends);
        weft_fiber_t waiter = start_fiber(await_hang_up, AS_POINTER(kind % 2));
        for (int i = 0; i < 20; i++) { /* more events than a vCPU hears before it looks who cares */
            CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
            CHECK_EQ(weft_fd_wait(ends[0], WEFT_READABLE | WEFT_HANG_UP, PATIENCE), WEFT_READABLE);
            CHECK_EQ(weft_join_until(waiter, NULL, weft_after(100)), -ETIMEDOUT);
        }
        CHECK_OK(kind < 4 ? shutdown(ends[1].number, SHUT_WR) : weft_close(ends[1]));
        CHECK_EQ(test_join(waiter), true);
        CHECK_EQ(weft_read(ends[0], buffer, 64, PATIENCE), 20);
    }
}

/* Sets numbers[0] to the program's side, and numbers[1] to the other. */
static void open_terminal(int numbers[2])
{
    numbers[1] = posix_openpt(O_RDWR | O_NOCTTY);
    if (numbers[1] < 0) {
        test_skip("there are no pseudoterminals");
    }
    CHECK_OK(unlockpt(numbers[1]));
    numbers[0] = open(ptsname(numbers[1]), O_RDWR | O_NOCTTY);
    struct termios modes;
    CHECK_OK(tcgetattr(numbers[0], &modes));
    cfmakeraw(&modes);
    CHECK_OK(tcsetattr(numbers[0], TCSANOW, &modes));
}

static int lowest_free_number(void)
{
    int number = dup(STDERR_FILENO);
    CHECK_OK(close(number));
    return number;
}

/* `numbers[0]` stands in for stdin. Without `may_open`, no private copy of it can be had. */
static void check_standard_stream(const int numbers[2], bool reads, bool writes, bool may_open)
{
    CHECK_OK(weft_fd_open(&ends[1], numbers[1]));
    CHECK_EQ(dup2(numbers[0], STDIN_FILENO), STDIN_FILENO);
    int free_number = lowest_free_number();
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    struct rlimit tight = {may_open ? limit.rlim_cur : (rlim_t)free_number, limit.rlim_max};
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &tight));
    CHECK_OK(weft_fd_open(&ends[0], numbers[0]));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    if (reads) {
        weft_fiber_t reader = start_fiber(read_some, NULL);
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
        CHECK_EQ(test_join(reader), 1);
    }
    if (writes) {
        ssize_t count = weft_write(ends[0], buffer, sizeof buffer, weft_after(2000));
        CHECK(count > 0 && count < (ssize_t)sizeof buffer);
    }
    CHECK_EQ(fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK, 0);
    CHECK_EQ(weft_fd_release(ends[0]), numbers[0]);
    CHECK_EQ(lowest_free_number(), free_number);
}

TEST(io_standard_streams_stay_blocking)
{
    for (int may_open = 0; may_open < 2; may_open++) {
        int numbers[2];
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, numbers));
        check_standard_stream(numbers, true, true, may_open);
        CHECK_OK(pipe(numbers));
        check_standard_stream(numbers, true, false, may_open);
        CHECK_OK(pipe(numbers));
        check_standard_stream((int[]){numbers[1], numbers[0]}, false, true, may_open);
        open_terminal(numbers);
        check_standard_stream(numbers, true, true, may_open);
    }
}
