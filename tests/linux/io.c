/* Reading, writing and waiting on one vCPU. */
#include "server_support.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define BIG (TEST_SANITIZED ? 1U << 20U : 6U << 20U)

static void (*const openers[])(weft_fd_t[2]) = {open_tcp, open_unix, open_pipe};
#define OPENERS (sizeof openers / sizeof *openers)

static weft_fd_t ends[2];
static unsigned char sent[BIG];
static unsigned char received[BIG];

static void *read_byte(void *fd)
{
    char byte;
    ssize_t result = weft_read(*(weft_fd_t *)fd, &byte, 1, PATIENCE);
    return AS_POINTER(result == 1 ? byte : result);
}

static void fill_up(weft_fd_t fd)
{
    while (weft_write(fd, sent, sizeof sent, weft_after(2000)) > 0) {
    }
}

static void *write_for_ever(void *fd)
{
    ssize_t result;
    while ((result = weft_write(*(weft_fd_t *)fd, sent, sizeof sent, PATIENCE)) > 0) {
    }
    return AS_POINTER(result);
}

static void *write_in_parts(void *unused)
{
    struct iovec parts[] = {{sent, 7},
                            {NULL, 0},
                            {sent + 7, BIG / 2 - 7},
                            {sent + BIG / 2, 1},
                            {sent + BIG / 2 + 1, BIG / 2 - 1}};
    CHECK_EQ(weft_writev(ends[1], parts, 5, PATIENCE), BIG);
    CHECK_EQ(parts[2].iov_len, BIG / 2 - 7);
    CHECK_OK(weft_close(ends[1]));
    return unused;
}

static void make_pattern(void)
{
    uint32_t seed = 1;
    for (size_t i = 0; i < BIG; i += 61) {
        sent[i] = (unsigned char)test_random(&seed, 256);
    }
}

TEST(io_streams_carry_more_than_their_buffers)
{
    make_pattern();
    for (size_t kind = 0; kind < OPENERS; kind++) {
        openers[kind](ends);
        memset(received, 1, BIG);
        weft_fiber_t writer = start_fiber(write_in_parts, NULL);
        for (size_t done = 0; done < BIG;) {
            size_t half = (BIG - done) / 2;
            struct iovec parts[] = {{received + done, half},
                                    {received + done + half, BIG - done - half}};
            ssize_t count = weft_readv(ends[0], parts, 2, PATIENCE);
            CHECK(count > 0);
            done += (size_t)count;
        }
        CHECK_OK(memcmp(sent, received, BIG));
        CHECK_EQ(weft_read(ends[0], received, 1, PATIENCE), 0);
        test_join(writer);
    }
}

TEST(io_waitall_fills_the_buffer)
{
    make_pattern();
    open_tcp(ends);
    weft_fiber_t writer = start_fiber(write_in_parts, NULL);
    CHECK_EQ(weft_recv(ends[0], received, 2, MSG_WAITALL | MSG_PEEK, PATIENCE), -EINVAL);
    CHECK_EQ(weft_recv(ends[0], received, 2, MSG_PEEK, PATIENCE), 2);
    CHECK_EQ(weft_recv(ends[0], received, BIG - 5, MSG_WAITALL, PATIENCE), BIG - 5);
    CHECK_EQ(weft_recv(ends[0], received + BIG - 5, 6, MSG_WAITALL, PATIENCE), 5);
    CHECK_OK(memcmp(sent, received, BIG));
    test_join(writer);
}

static void *receive_all(void *fd)
{
    return AS_POINTER(weft_recv(*(weft_fd_t *)fd, received, BIG, MSG_WAITALL, PATIENCE));
}

static void *write_all(void *fd)
{
    return AS_POINTER(weft_write(*(weft_fd_t *)fd, sent, BIG, PATIENCE));
}

/* Closing a socket that has unread data resets its peer. */
static void reset_part_of_the_way(weft_entry_t transfer)
{
    open_unix(ends);
    CHECK_EQ(weft_write(ends[0], "a", 1, PATIENCE), 1);
    CHECK(transfer == write_all || weft_write(ends[1], "b", 1, PATIENCE) == 1);
    weft_fiber_t fiber = start_fiber(transfer, &ends[0]);
    CHECK_OK(weft_close(ends[1]));
    intptr_t count = test_join(fiber);
    CHECK(count > 0 && count < (intptr_t)BIG);
}

TEST(io_reset_part_of_the_way_is_no_clean_end)
{
    reset_part_of_the_way(receive_all);
    CHECK_EQ(weft_recv(ends[0], received, BIG, MSG_WAITALL, PATIENCE), -ECONNRESET);
    CHECK_EQ(weft_read(ends[0], received, 1, PATIENCE), 0);

    reset_part_of_the_way(write_all);
    CHECK_EQ(weft_read(ends[0], received, 1, PATIENCE), -ECONNRESET);
    CHECK_EQ(weft_write(ends[0], "a", 1, PATIENCE), -EPIPE);

    reset_part_of_the_way(receive_all);
    int number = ends[0].number;
    CHECK_OK(weft_close(ends[0]));
    open_unix(ends);
    CHECK_EQ(ends[0].number, number);
    CHECK_OK(weft_close(ends[1]));
    CHECK_EQ(weft_read(ends[0], received, 1, PATIENCE), 0);
}

TEST(io_deadlines_interrupts_and_shutdown)
{
    for (size_t kind = 0; kind < OPENERS; kind++) {
        openers[kind](ends);
        errno = EDOM;
        uint64_t start = weft_now();
        CHECK_EQ(weft_read(ends[0], received, 1, WEFT_NO_WAIT), -ETIMEDOUT);
        CHECK_EQ(weft_read(ends[0], received, 0, PATIENCE), 0);
        CHECK_EQ(weft_read(ends[0], received, 1, weft_after(2000)), -ETIMEDOUT);
        CHECK(weft_now() - start >= 2000);
        CHECK_EQ(errno, EDOM);

        weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
        CHECK_OK(weft_interrupt(reader, EINTR));
        CHECK_EQ(test_join(reader), -EINTR);
        reader = start_fiber(read_byte, &ends[0]);
        CHECK_OK(weft_shutdown(reader, true));
        CHECK_EQ(test_join(reader), -ECANCELED);
        reader = start_fiber(read_byte, &ends[0]);
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
        CHECK_EQ(test_join(reader), 'x');
    }
}

TEST(io_short_write_keeps_its_interrupt)
{
    open_unix(ends);
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    ssize_t count = weft_write(ends[1], sent, BIG, PATIENCE);
    CHECK(count > 0 && count < (ssize_t)BIG);
    CHECK_EQ(weft_write(ends[1], sent, BIG, PATIENCE), -EINTR);
    CHECK_EQ(weft_write(ends[1], sent, BIG, weft_after(100)), -ETIMEDOUT);
    CHECK_EQ(weft_send(ends[1], sent, BIG, MSG_DONTWAIT, PATIENCE), -ETIMEDOUT);
    CHECK_EQ(weft_recv(ends[0], received, BIG, MSG_WAITALL, weft_after(1000)), count);
    CHECK_EQ(weft_interrupt_pending(), 0);
}

static void *write_short_and_poll(void *unused)
{
    (void)unused;
    CHECK(weft_write(ends[1], sent, BIG, PATIENCE) > 0);
    return AS_POINTER(weft_interrupt_clear());
}

TEST(io_short_write_keeps_the_first_interrupt_of_any_code)
{
    open_unix(ends);
    CHECK_OK(weft_interrupt(weft_self(), ETIMEDOUT));
    CHECK(weft_write(ends[1], sent, BIG, weft_at(1)) > 0);
    CHECK_EQ(weft_interrupt_clear(), ETIMEDOUT);

    open_unix(ends);
    weft_fiber_t writer = start_fiber(write_short_and_poll, NULL);
    CHECK_OK(weft_interrupt(writer, EINTR));
    CHECK_OK(weft_interrupt(writer, EIO));
    CHECK_EQ(test_join(writer), EINTR);
}

/* Leaves the vCPU believing that the socket is empty, and `next` in it unannounced. */
static void read_short_then_send(const char *next, int flags)
{
    open_tcp(ends);
    CHECK_EQ(weft_read(ends[0], received, 8, weft_after(100)), -ETIMEDOUT);
    CHECK_EQ(weft_write(ends[1], "a", 1, PATIENCE), 1);
    CHECK_EQ(weft_read(ends[0], received, 8, PATIENCE), 1);
    CHECK_EQ(send(ends[1].number, next, strlen(next), flags), strlen(next));
}

TEST(io_read_after_a_short_read_misses_nothing)
{
    read_short_then_send("b", 0);
    CHECK_EQ(weft_read(ends[0], received, 8, WEFT_NO_WAIT), 1);
    read_short_then_send("b", 0);
    CHECK_EQ(weft_read(ends[0], received, 8, weft_at(1)), 1);
    read_short_then_send("b", 0);
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_EQ(weft_read(ends[0], received, 8, PATIENCE), 1);
    CHECK_EQ(weft_interrupt_clear(), EINTR);

    /* In these two, one event tells of more than one read will bring. */
    read_short_then_send("b", 0);
    CHECK_OK(weft_close(ends[1]));
    CHECK_EQ(weft_read(ends[0], received, 8, WEFT_FOREVER), 1);
    CHECK_EQ(weft_read(ends[0], received, 8, WEFT_FOREVER), 0);
    read_short_then_send("b!", MSG_OOB);
    CHECK_EQ(send(ends[1].number, "cd", 2, 0), 2);
    CHECK_EQ(weft_read(ends[0], received, 8, WEFT_FOREVER), 1);
    CHECK_EQ(weft_read(ends[0], received, 8, WEFT_FOREVER), 2);
}

TEST(io_broken_pipe_is_an_error_and_no_signal)
{
    for (size_t kind = 0; kind < OPENERS; kind++) {
        openers[kind](ends);
        weft_fiber_t writer = start_fiber(write_for_ever, &ends[1]);
        CHECK_OK(weft_close(ends[0]));
        intptr_t error = test_join(writer);
        CHECK(error == -EPIPE || error == -ECONNRESET);
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), -EPIPE);
    }
    sigset_t set;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
    CHECK(!sigismember(&set, SIGPIPE));

    /* One that the program has pending stays so. */
    sigaddset(&set, SIGPIPE);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
    CHECK_OK(raise(SIGPIPE));
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), -EPIPE);
    CHECK(sigpending(&set) == 0 && sigismember(&set, SIGPIPE));
}

TEST(io_reader_and_writer_share_a_descriptor)
{
    open_unix(ends);
    fill_up(ends[0]);
    weft_fiber_t writer = start_fiber(write_for_ever, &ends[0]);
    weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    CHECK_EQ(test_join(reader), 'x');
    reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_recv(ends[1], received, BIG, MSG_WAITALL, PATIENCE), BIG);
    CHECK_OK(weft_close(ends[0]));
    CHECK_EQ(test_join(reader), -EBADF);
    CHECK_EQ(test_join(writer), -EBADF);
}

TEST(io_closed_number_is_reused)
{
    for (int behind_its_back = 0; behind_its_back < 2; behind_its_back++) {
        open_pipe(ends);
        weft_fd_t old[2] = {ends[0], ends[1]};
        int duplicate = dup(old[0].number); /* keeps the old file in epoll */
        weft_fiber_t reader = start_fiber(read_byte, &old[0]);
        CHECK_OK(behind_its_back ? close(old[0].number) : weft_close(old[0]));
        open_pipe(ends);
        CHECK_EQ(ends[0].number, old[0].number);
        CHECK_EQ(weft_write(ends[1], "n", 1, PATIENCE), 1);
        CHECK_EQ(test_join(reader), -EBADF);
        CHECK_EQ(weft_close(old[0]), -EBADF);
        CHECK_EQ(AS_NUMBER(read_byte(&ends[0])), 'n');

        reader = start_fiber(read_byte, &ends[0]);
        CHECK_EQ(weft_write(old[1], "o", 1, PATIENCE), 1);
        CHECK_OK(weft_sleep(1000));
        CHECK_EQ(weft_write(ends[1], "m", 1, PATIENCE), 1);
        CHECK_EQ(test_join(reader), 'm');
        CHECK_OK(close(duplicate));
    }
}

TEST(io_released_descriptor_can_be_opened_again)
{
    open_unix(ends);
    weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_fd_release(ends[0]), ends[0].number);
    CHECK_EQ(test_join(reader), -EBADF);
    CHECK_OK(weft_fd_open(&ends[0], ends[0].number));
    reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    CHECK_EQ(test_join(reader), 'x');
}

TEST_PLAIN(io_bad_arguments_and_places)
{
    const weft_fd_t stale[] = {{0, 0}, {-1, 1}, {INT32_MAX, 1}, {1, 12345}};
    open_pipe(ends);
    for (size_t i = 0; i < sizeof stale / sizeof *stale; i++) {
        CHECK_EQ(weft_read(stale[i], received, 1, WEFT_NO_WAIT), -EBADF);
        CHECK_EQ(weft_read(stale[i], received, 0, WEFT_NO_WAIT), -EBADF);
        CHECK_EQ(weft_close(stale[i]), -EBADF);
    }
    weft_fd_t fd;
    CHECK_EQ(weft_fd_open(&fd, -1), -EBADF);
    CHECK_EQ(weft_fd_open(NULL, 0), -EINVAL);
    CHECK_EQ(weft_socket(&fd, -1, SOCK_STREAM, 0), -EAFNOSUPPORT);
    CHECK_EQ(weft_fd_wait(ends[0], 0, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_fd_wait(ends[0], 4, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_readv(ends[0], NULL, 1, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_write(ends[1], sent, SIZE_MAX, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_send(ends[1], "x", 1, 0, WEFT_NO_WAIT), -ENOTSOCK);
    CHECK_EQ(weft_read(ends[0], received, 1, WEFT_FOREVER), -EPERM);
    CHECK_EQ(weft_write(ends[1], "x", 1, WEFT_NO_WAIT), 1);
    CHECK_EQ(weft_read(ends[0], received, 1, WEFT_NO_WAIT), 1);
}

TEST(io_file_is_always_ready)
{
    weft_fd_t fd;
    CHECK_OK(weft_fd_open(&fd, open("/proc/self/exe", O_RDONLY)));
    CHECK_EQ(weft_fd_wait(fd, WEFT_READABLE, PATIENCE), WEFT_READABLE);
    CHECK_EQ(weft_read(fd, received, 4, PATIENCE), 4);
    CHECK_OK(memcmp(received, "\177ELF", 4));
}

TEST(io_wait_tells_what_is_ready)
{
    const unsigned both = WEFT_READABLE | WEFT_WRITABLE;
    open_unix(ends);
    CHECK_EQ(weft_fd_wait(ends[0], both, PATIENCE), WEFT_WRITABLE);
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_READABLE, weft_after(200)), -ETIMEDOUT);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    CHECK_EQ(weft_fd_wait(ends[0], both, PATIENCE), both);
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_READABLE, PATIENCE), WEFT_READABLE);
    fill_up(ends[0]);
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_WRITABLE, weft_after(200)), -ETIMEDOUT);
    CHECK_OK(weft_close(ends[1]));
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_WRITABLE, PATIENCE), WEFT_WRITABLE);
}

static weft_sem_t permit;

/* Returns the index, or the case's error. */
static void *select_once(void *unused)
{
    (void)unused;
    weft_case_t cases[] = {weft_case_take(&permit), weft_case_fd(ends[0], WEFT_READABLE)};
    int index = weft_select(cases, 2, PATIENCE);
    return AS_POINTER(index >= 0 && cases[index].result != 0 ? cases[index].result : index);
}

TEST(io_descriptor_is_a_case_of_select)
{
    open_tcp(ends);
    weft_fiber_t selector = start_fiber(select_once, NULL);
    CHECK_OK(weft_sem_give(&permit));
    CHECK_EQ(test_join(selector), 0);

    /* It is not chosen for data that somebody ahead of it has taken. */
    weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
    selector = start_fiber(select_once, NULL);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    CHECK_EQ(test_join(reader), 'x');
    CHECK_EQ(weft_join_until(selector, NULL, weft_after(1000)), -ETIMEDOUT);
    CHECK_EQ(weft_write(ends[1], "y", 1, PATIENCE), 1);
    CHECK_EQ(test_join(selector), 1);
    CHECK_EQ(AS_NUMBER(select_once(NULL)), 1);
    CHECK_EQ(AS_NUMBER(read_byte(&ends[0])), 'y');

    selector = start_fiber(select_once, NULL);
    CHECK_OK(weft_close(ends[0]));
    CHECK_EQ(test_join(selector), -EBADF);
    weft_case_t bad = weft_case_fd(ends[1], 0);
    CHECK_EQ(weft_select(&bad, 1, WEFT_NO_WAIT), -EINVAL);
}

static uint64_t set_flag(void *flag)
{
    *(bool *)flag = true;
    return 0;
}

TEST(io_always_ready_socket_starves_no_timer)
{
    open_unix(ends);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    for (int way = 0; way < 3; way++) {
        bool fired = false;
        weft_timer_t timer = WEFT_TIMER_INIT(set_flag, &fired);
        CHECK_OK(weft_timer_start(&timer, 1000, false));
        while (!fired) {
            CHECK_EQ(way == 0   ? weft_recv(ends[0], received, 1, MSG_PEEK, WEFT_FOREVER)
                     : way == 1 ? weft_fd_wait(ends[0], WEFT_READABLE, WEFT_FOREVER)
                                : AS_NUMBER(select_once(NULL)),
                     1);
        }
    }
}

TEST(io_busy_vcpu_still_hears_of_events)
{
    open_pipe(ends);
    weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    while (weft_fiber_state(reader) != WEFT_DONE) {
        weft_yield();
    }
    CHECK_EQ(test_join(reader), 'x');
}

static void *select_until(void *deadline)
{
    weft_case_t readable = weft_case_fd(ends[0], WEFT_READABLE);
    return AS_POINTER(weft_select(&readable, 1, weft_at(*(uint64_t *)deadline)));
}

/* The vCPU is kept from its epoll until the deadline has passed. */
TEST(io_select_sees_what_came_before_its_deadline)
{
    open_unix(ends);
    uint64_t deadline;
    weft_fiber_t selector;
    do {
        deadline = weft_now() + 2000;
        selector = start_fiber(select_until, &deadline);
    } while (weft_fiber_state(selector) != WEFT_WAITING && test_join(selector) == -ETIMEDOUT);
    CHECK_EQ(write(ends[1].number, "x", 1), 1);
    test_spin(2000);
    CHECK_EQ(test_join(selector), 0);
}
