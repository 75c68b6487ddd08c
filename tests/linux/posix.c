/* weft_poll, files, name lookup and children. */
#include "sandbox.h"
#include "server_support.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_BYTES 65536

/* Returns the entry's events, or the error. */
static void *poll_one(void *entry)
{
    int ready = weft_poll(entry, 1, PATIENCE);
    return AS_POINTER(ready == 1 ? ((struct pollfd *)entry)->revents : ready);
}

static void poll_many_pipes(void)
{
    struct pollfd fds[41] = {[40] = {.fd = -1}};
    int ends[40][2];
    for (int i = 0; i < 40; i++) {
        CHECK_OK(pipe(ends[i]));
        fds[i] = (struct pollfd){ends[i][0], POLLIN, 0};
    }
    CHECK_EQ(weft_poll(fds, 41, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_poll(fds, 41, weft_after(1000)), -ETIMEDOUT);
    weft_fiber_t fibers[40];
    for (int i = 0; i < 40; i++) {
        fibers[i] = start_fiber(poll_one, &fds[i]);
    }
    for (int i = 0; i < 40; i++) {
        CHECK_EQ(write(ends[i][1], "x", 1), 1);
    }
    for (int i = 0; i < 40; i++) {
        CHECK_EQ(test_join(fibers[i]), POLLIN);
    }
    CHECK_EQ(weft_poll(fds, 41, PATIENCE), 40);
    for (int i = 0; i < 40; i++) {
        CHECK_EQ(fcntl(ends[i][0], F_GETFL) & O_NONBLOCK, 0);
        CHECK(close(ends[i][0]) == 0 && close(ends[i][1]) == 0);
    }
}

TEST(poll_follows_numbers_that_are_used_again)
{
    poll_many_pipes();
    poll_many_pipes();
    CHECK_EQ(weft_poll(NULL, 0, weft_after(1000)), -ETIMEDOUT);
}

TEST(poll_needs_no_room_in_epoll)
{
    if (!sandbox_refuse(SYS_epoll_create1, EMFILE)) {
        test_skip("no system call filter");
    }
    poll_many_pipes();
}

static void *read_byte(void *fd)
{
    return AS_POINTER(weft_read(*(weft_fd_t *)fd, &(char){0}, 1, PATIENCE));
}

TEST(poll_shares_a_descriptor_with_other_waits)
{
    weft_fd_t ends[2];
    open_unix(ends);
    struct pollfd input = {ends[0].number, POLLIN, 0};
    struct pollfd hang_up = {ends[0].number, POLLRDHUP, 0};
    weft_fiber_t for_input = start_fiber(poll_one, &input);
    weft_fiber_t for_hang_up = start_fiber(poll_one, &hang_up);
    weft_fiber_t reader = start_fiber(read_byte, &ends[0]);
    CHECK_EQ(weft_write(ends[1], "xy", 2, PATIENCE), 2);
    CHECK_EQ(test_join(for_input), POLLIN);
    CHECK_EQ(test_join(reader), 1);
    CHECK_OK(shutdown(ends[1].number, SHUT_WR));
    CHECK_EQ(test_join(for_hang_up), POLLRDHUP);
}

TEST(poll_ends_by_interrupt_shutdown_and_close)
{
    weft_fd_t ends[2];
    open_unix(ends);
    struct pollfd input = {ends[0].number, POLLIN, 0};
    weft_fiber_t fiber = start_fiber(poll_one, &input);
    CHECK_OK(weft_interrupt(fiber, EINTR));
    CHECK_EQ(test_join(fiber), -EINTR);
    fiber = start_fiber(poll_one, &input);
    CHECK_OK(weft_shutdown(fiber, true));
    CHECK_EQ(test_join(fiber), -ECANCELED);
    fiber = start_fiber(poll_one, &input);
    CHECK_OK(weft_close(ends[0]));
    CHECK_EQ(dup2(ends[1].number, input.fd), input.fd);
    CHECK_EQ(test_join(fiber), POLLNVAL);
}

TEST_PLAIN(posix_calls_wait_only_in_a_fiber)
{
    struct addrinfo *found;
    CHECK_EQ(weft_poll(NULL, 0, PATIENCE), -EPERM);
    CHECK_EQ(weft_poll(NULL, 0, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_pread(-1, NULL, 0, 0, PATIENCE), -EPERM);
    CHECK_EQ(weft_fsync(-1, PATIENCE), -EPERM);
    CHECK_EQ(weft_getaddrinfo("127.0.0.1", NULL, NULL, &found, PATIENCE), -EPERM);
    CHECK_EQ(weft_waitpid(1, NULL, PATIENCE), -EPERM);
}

static int temporary_file(void)
{
    char path[] = "/tmp/weft-file-XXXXXX";
    int fd = mkstemp(path);
    CHECK(fd >= 0 && unlink(path) == 0);
    return fd;
}

static void write_and_read_back(int fd)
{
    static char written[FILE_BYTES];
    static char back[FILE_BYTES + 100];
    uint32_t seed = 1;
    for (size_t i = 0; i < FILE_BYTES; i++) {
        written[i] = (char)test_random(&seed, 128);
    }
    errno = 0;
    CHECK_EQ(weft_pread(fd, back, 10, 0, PATIENCE), 0);
    CHECK_EQ(weft_pwrite(fd, written, FILE_BYTES, 0, PATIENCE), FILE_BYTES);
    CHECK_OK(weft_fsync(fd, PATIENCE));
    for (off_t cached = FILE_BYTES; cached >= 0; cached -= FILE_BYTES / 2) {
        CHECK_OK(posix_fadvise(fd, cached, 0, POSIX_FADV_DONTNEED));
        memset(back, 0, sizeof back);
        CHECK_EQ(weft_pread(fd, back, sizeof back, 1, PATIENCE), FILE_BYTES - 1);
        CHECK_OK(memcmp(back, written + 1, FILE_BYTES - 1));
    }
    CHECK_EQ(weft_pread(fd, back, 10, FILE_BYTES, PATIENCE), 0);
    CHECK_EQ(weft_pread(fd, back, 10, -1, PATIENCE), -EINVAL);
    CHECK_EQ(weft_pread(-1, back, 10, 0, PATIENCE), -EBADF);
    CHECK_EQ(weft_fsync(-1, PATIENCE), -EBADF);
    CHECK_EQ(errno, 0);
}

TEST(file_is_read_whole_whatever_is_cached)
{
    write_and_read_back(temporary_file());
    write_and_read_back(memfd_create("file", 0));
}

TEST(file_goes_to_a_thread_without_nowait)
{
    if (!sandbox_refuse(SYS_preadv2, ENOSYS) || !sandbox_refuse(SYS_pwritev2, EPERM)) {
        test_skip("no system call filter");
    }
    write_and_read_back(temporary_file());
}

TEST(file_in_the_cache_needs_no_thread)
{
    int fd = temporary_file();
    char text[8];
    CHECK_EQ(write(fd, "cached", 6), 6);
    if (syscall(SYS_preadv2, fd, &(struct iovec){text, 1}, 1L, 0L, 0L, 8L /* RWF_NOWAIT */) != 1) {
        test_skip("this file system has no RWF_NOWAIT");
    }
    long threads = process_status("Threads");
    CHECK_EQ(weft_pread(fd, text, sizeof text, 0, PATIENCE), 6);
    CHECK_EQ(weft_pread(fd, text, 3, 3, WEFT_NO_WAIT), 3);
    CHECK_OK(memcmp(text, "hedhed", 6));
    CHECK_EQ(process_status("Threads"), threads);
}

static int look_up(const char *host, int flags, weft_deadline_t deadline)
{
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_flags = flags};
    struct addrinfo *found;
    int result = weft_getaddrinfo(host, "80", &hints, &found, deadline);
    CHECK((result == 0) == (found != NULL));
    if (found != NULL) {
        const struct sockaddr_in *address = (const void *)found->ai_addr;
        CHECK(address->sin_port == htons(80) && address->sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        freeaddrinfo(found);
    }
    return result;
}

TEST(lookup_of_a_name_and_of_a_number)
{
    long threads = process_status("Threads");
    CHECK_OK(look_up("127.0.0.1", 0, WEFT_NO_WAIT));
    CHECK_EQ(look_up("localhost", 0, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(process_status("Threads"), threads);
    CHECK_OK(look_up("localhost", 0, PATIENCE));
    CHECK_EQ(look_up("localhost", AI_NUMERICHOST, PATIENCE), -EAI_NONAME);
    CHECK_OK(weft_shutdown(weft_self(), true));
    for (int i = 0; i < 20; i++) { /* the thread may answer before the fiber waits */
        int result = look_up("localhost", 0, PATIENCE);
        CHECK(result == -ECANCELED || result == 0);
    }
}

static int running;
static int released;

static void *block(void *unused)
{
    ADD(running, 1);
    WAIT_UNTIL(LOAD(released) != 0);
    return unused;
}

static void *block_in(void *pool)
{
    return AS_POINTER(pool != NULL ? weft_offload_to(pool, block, NULL, NULL, PATIENCE)
                                   : weft_offload(block, NULL, NULL, PATIENCE));
}

TEST(offload_pools_do_not_starve_each_other)
{
    static weft_offload_pool_t slow = WEFT_OFFLOAD_POOL_INIT(2);
    weft_offload_pool_t quick = {0};
    CHECK_EQ(weft_offload_to(&quick, echo_argument, NULL, NULL, PATIENCE), -EINVAL);
    CHECK_EQ(weft_offload_pool_init(&quick, 0), -EINVAL);
    CHECK_OK(weft_offload_pool_init(&quick, 1));
    CHECK_OK(weft_offload_set_threads(1));
    weft_fiber_t fibers[4];
    for (int i = 0; i < 4; i++) {
        fibers[i] = start_fiber(block_in, i != 0 ? &slow : NULL);
    }
    WAIT_UNTIL(LOAD(running) == 3);
    CHECK_EQ(weft_offload_to(&slow, echo_argument, NULL, NULL, weft_after(1000)), -ETIMEDOUT);
    void *result = NULL;
    CHECK_OK(weft_offload_to(&quick, echo_argument, &quick, &result, PATIENCE));
    CHECK(result == &quick);
    CHECK_OK(look_up("localhost", 0, PATIENCE));
    CHECK_OK(weft_fsync(temporary_file(), PATIENCE));
    CHECK_EQ(LOAD(running), 3);
    CHECK_OK(weft_offload_pool_set_threads(&slow, 3));
    WAIT_UNTIL(LOAD(running) == 4);
    ADD(released, 1);
    for (int i = 0; i < 4; i++) {
        CHECK_OK(test_join(fibers[i]));
    }
}

static void *await_child(void *child)
{
    int status = 0;
    int error = weft_waitpid(*(pid_t *)child, &status, PATIENCE);
    return AS_POINTER(error != 0 ? error : WEXITSTATUS(status));
}

static void outlive_a_child(void)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        syscall(SYS_exit_group, read(ends[0], &(char){0}, 1) == 1 ? 7 : 1);
    }
    CHECK_EQ(weft_waitpid(child, NULL, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_waitpid(child, NULL, weft_after(7000)), -ETIMEDOUT);
    weft_fiber_t fiber = start_fiber(await_child, &child);
    CHECK_OK(weft_shutdown(fiber, true));
    CHECK_EQ(test_join(fiber), -ECANCELED);
    fiber = start_fiber(await_child, &child);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(test_join(fiber), 7);
    CHECK_EQ(weft_waitpid(child, NULL, PATIENCE), -ECHILD);
    CHECK_EQ(weft_waitpid(-1, NULL, PATIENCE), -EINVAL);
}

TEST(child_is_awaited_with_and_without_a_pidfd)
{
    outlive_a_child();
    if (sandbox_refuse(SYS_pidfd_open, ENOSYS)) {
        outlive_a_child();
    }
}
