/* libc's calls in fibers. One that blocked the vCPU would hang its test. */
#include "../linux/server_support.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/select.h>
#include <unistd.h>

static char bytes[1 << 20];

static void *read_byte(void *fd)
{
    return AS_POINTER(read(*(int *)fd, &(char){0}, 1) == 1 ? 0 : errno);
}

static void *write_all(void *fd)
{
    return AS_POINTER(write(*(int *)fd, bytes, sizeof bytes));
}

static void *select_for_input(void *fd)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(*(int *)fd, &set);
    return AS_POINTER(select(*(int *)fd + 1, &set, NULL, NULL, NULL));
}

static void *sleep_long(void *unused)
{
    (void)unused;
    return AS_POINTER(sleep(1000) > 900 ? errno : 0);
}

TEST(hooks_move_everything_through_sockets_and_pipes)
{
    static char back[sizeof bytes];
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    weft_fiber_t selector = start_fiber(select_for_input, &ends[0]);
    weft_fiber_t writer = start_fiber(write_all, &ends[1]);
    CHECK_EQ(test_join(selector), 1);
    errno = 0;
    CHECK_EQ(recv(ends[0], back, sizeof back, MSG_WAITALL), sizeof back);
    CHECK_EQ(errno, 0);
    CHECK_EQ(test_join(writer), sizeof bytes);
    CHECK_OK(pipe(ends));
    writer = start_fiber(write_all, &ends[1]);
    for (ssize_t left = sizeof back, count; left != 0; left -= count) {
        count = read(ends[0], back, sizeof back);
        CHECK(count > 0);
    }
    CHECK_EQ(test_join(writer), sizeof bytes);
}

TEST(hooks_heed_flags_and_timeouts_through_a_duplicate)
{
    int ends[2];
    const struct timeval limit = {0, 10000};
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    int copy = dup(ends[0]);
    CHECK_OK(fcntl(copy, F_SETFL, O_NONBLOCK));
    CHECK_EQ(read_byte(&ends[0]), EAGAIN);
    CHECK_OK(fcntl(copy, F_SETFL, 0));
    CHECK_OK(setsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
    CHECK_OK(setsockopt(copy, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit));
    uint64_t start = weft_now();
    CHECK_EQ(read_byte(&ends[0]), EAGAIN);
    CHECK(weft_now() - start >= 10000);
    CHECK(AS_NUMBER(write_all(&ends[0])) > 0);
    CHECK(AS_NUMBER(write_all(&ends[0])) == -1 && errno == EAGAIN);
    CHECK_EQ(fcntl(ends[0], F_GETFL) & O_NONBLOCK, 0);
}

TEST(hooks_end_by_shutdown_and_close)
{
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    weft_fiber_t fibers[] = {start_fiber(read_byte, ends), start_fiber(sleep_long, NULL)};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(weft_shutdown(fibers[i], true));
        CHECK_EQ(test_join(fibers[i]), ECANCELED);
    }
    weft_fiber_t reader = start_fiber(read_byte, ends);
    CHECK_OK(close(ends[0]));
    CHECK_EQ(dup(ends[1]), ends[0]);
    CHECK_EQ(test_join(reader), EBADF);
}

TEST_PLAIN(hooks_are_plain_outside_a_fiber)
{
    uint64_t start = weft_now();
    CHECK_OK(usleep(2000));
    CHECK_OK(poll(NULL, 0, 2));
    CHECK(weft_now() - start >= 4000);
    CHECK_EQ(read_byte(&(int){-1}), EBADF);
}

TEST(hooks_look_up_a_name_on_a_thread)
{
    struct addrinfo *found = NULL;
    long threads = process_status("Threads");
    CHECK_OK(getaddrinfo("localhost", "80", &(struct addrinfo){.ai_family = AF_INET}, &found));
    CHECK(found != NULL && process_status("Threads") > threads);
    freeaddrinfo(found);
    CHECK_EQ(getaddrinfo(NULL, NULL, NULL, &found), EAI_NONAME);
}
