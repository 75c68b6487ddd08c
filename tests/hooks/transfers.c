/* Vectors, messages, fortified calls and several vCPUs. */
#include "../linux/server_support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                       struct sockaddr *from, socklen_t *from_size);

#define PARTS 1000U
#define VCPUS 3U
#define CLIENTS 30
#define REQUESTS 50

static unsigned char sent[PARTS * PARTS];
static unsigned char received[sizeof sent];
static int ends[2];

/* Parts of many sizes, a few of them empty. Returns their sum. */
static size_t divide(struct iovec *parts, unsigned char *bytes)
{
    size_t size = 0;
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = (struct iovec){bytes + size, i % 7 == 0 ? 0 : i};
        size += parts[i].iov_len;
    }
    return size;
}

static size_t fill(struct iovec *parts)
{
    uint32_t state = 1;
    for (size_t i = 0; i < sizeof sent; i++) {
        sent[i] = (unsigned char)test_random(&state, 256);
    }
    memset(received, 0, sizeof received);
    return divide(parts, sent);
}

static void *write_parts(void *parts)
{
    return AS_POINTER(writev(ends[1], parts, PARTS));
}

static void pass_vector(void)
{
    static struct iovec parts[PARTS];
    size_t size = fill(parts);
    weft_fiber_t writer = start_fiber(write_parts, parts);
    for (size_t done = 0; done < size;) {
        ssize_t count = read(ends[0], received + done, 9973);
        CHECK(count > 0);
        done += (size_t)count;
    }
    CHECK_EQ(test_join(writer), size);
    CHECK_OK(memcmp(sent, received, size));
}

TEST(hooks_keep_a_long_vector_in_order)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pass_vector();
    CHECK_OK(pipe(ends));
    pass_vector();

    char path[64];
    snprintf(path, sizeof path, "/tmp/weft-hooks-%d", (int)getpid());
    CHECK_OK(mkfifo(path, 0600));
    ends[0] = ends[1] = open(path, O_RDWR);
    CHECK_OK(unlink(path));
    pass_vector();
}

TEST(hooks_give_the_errors_of_a_pipe)
{
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    CHECK(read(ends[0], received, 1) == -1 && errno == EAGAIN);
    ssize_t count = write(ends[1], sent, sizeof sent);
    CHECK(count > 0 && count < (ssize_t)sizeof sent);
    CHECK(write(ends[1], sent, 1) == -1 && errno == EAGAIN);
    CHECK_OK(pipe(ends));
    CHECK(read(ends[1], received, 1) == -1 && errno == EBADF);
    CHECK(write(ends[0], sent, 1) == -1 && errno == EBADF);
    CHECK_OK(close(ends[0]));
    CHECK(write(ends[1], sent, 1) == -1 && errno == EPIPE);
}

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static void *send_with_descriptor(void *parts)
{
    union rights rights = {
        {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), &(int){STDOUT_FILENO}, sizeof(int));
    const struct msghdr message = {.msg_iov = parts,
                                   .msg_iovlen = PARTS,
                                   .msg_control = &rights,
                                   .msg_controllen = sizeof rights};
    return AS_POINTER(sendmsg(ends[1], &message, 0));
}

TEST(hooks_send_ancillary_data_once)
{
    static struct iovec parts[PARTS];
    size_t size = fill(parts);
    int descriptors = 0;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    weft_fiber_t sender = start_fiber(send_with_descriptor, parts);
    CHECK_EQ(weft_fiber_state(sender), WEFT_WAITING);
    for (size_t done = 0; done < size;) {
        union rights rights;
        struct msghdr message = {.msg_iov = &(struct iovec){received + done, size - done},
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof rights};
        ssize_t count = recvmsg(ends[0], &message, 0);
        CHECK(count > 0);
        done += (size_t)count;
        descriptors += message.msg_controllen != 0;
    }
    CHECK(test_join(sender) == (intptr_t)size && descriptors == 1);
    CHECK_OK(memcmp(sent, received, size));
}

TEST(hooks_fill_a_vector)
{
    static struct iovec parts[PARTS];
    static struct iovec places[PARTS];
    size_t size = fill(parts);
    divide(places, received);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    weft_fiber_t writer = start_fiber(write_parts, parts);
    CHECK_EQ(
        recvmsg(ends[0], &(struct msghdr){.msg_iov = places, .msg_iovlen = PARTS}, MSG_WAITALL),
        size);
    CHECK_EQ(test_join(writer), size);
    CHECK_OK(memcmp(sent, received, size));
}

static size_t room = 1;

static void *read_fortified(void *way)
{
    char byte = 0;
    ssize_t count = AS_NUMBER(way) == 0   ? __read_chk(ends[0], &byte, 1, room)
                    : AS_NUMBER(way) == 1 ? __recv_chk(ends[0], &byte, 1, room, 0)
                                          : __recvfrom_chk(ends[0], &byte, 1, room, 0, NULL, NULL);
    return AS_POINTER(count == 1 ? byte : -errno);
}

TEST(hooks_park_fortified_calls)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    for (int way = 0; way < 3; way++) {
        weft_fiber_t reader = start_fiber(read_fortified, AS_POINTER(way));
        CHECK_EQ(send(ends[1], "x", 1, 0), 1);
        CHECK_EQ(test_join(reader), 'x');
    }
}

TEST_PLAIN(hooks_leave_an_overflow_fatal)
{
    room = 0;
    for (int way = 0; way < 3; way++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            close(STDERR_FILENO);
            signal(SIGABRT, _exit);
            ends[0] = -1;
            _exit(weft_run(read_fortified, AS_POINTER(way), NULL));
        }
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == SIGABRT);
    }
}

TEST(hooks_end_a_wait_whose_descriptor_is_replaced)
{
    for (int with_flags = 0; with_flags < 2; with_flags++) {
        int others[2];
        CHECK(pipe(ends) == 0 && pipe(others) == 0 && write(others[1], "o", 1) == 1);
        weft_fiber_t reader = start_fiber(read_fortified, NULL);
        CHECK(dup2(ends[0], ends[0]) == ends[0] && dup2(-1, ends[0]) == -1);
        CHECK_OK(weft_sleep(2000));
        CHECK_EQ(weft_fiber_state(reader), WEFT_WAITING);
        CHECK_EQ(with_flags ? dup3(others[0], ends[0], O_CLOEXEC) : dup2(others[0], ends[0]),
                 ends[0]);
        CHECK_EQ(test_join(reader), -EBADF);
        CHECK_EQ(read_fortified(NULL), 'o');
    }
}

static int listener;
static struct sockaddr_in address;
static int finished;

static void *echo(void *fd)
{
    int number;
    while (recv((int)AS_NUMBER(fd), &number, sizeof number, MSG_WAITALL) == sizeof number) {
        CHECK_EQ(write((int)AS_NUMBER(fd), &number, sizeof number), sizeof number);
    }
    CHECK_OK(close((int)AS_NUMBER(fd)));
    return count_up(&finished);
}

static void *accept_all(void *unused)
{
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        CHECK_OK(weft_scheduler_submit(weft_scheduler_self(), echo, AS_POINTER(fd), WEFT_ANY_VCPU));
    }
    CHECK_EQ(errno, ECANCELED);
    return unused;
}

static void *call(void *unused)
{
    (void)unused;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    for (int number = 0; number < REQUESTS; number++) {
        int answer = -1;
        CHECK_EQ(send(fd, &number, sizeof number, 0), sizeof number);
        CHECK(read(fd, &answer, sizeof answer) == sizeof answer && answer == number);
    }
    CHECK_OK(close(fd));
    return count_up(&finished);
}

/* Each vCPU has a server and clients, so one that blocked would keep some client waiting. */
TEST(hooks_serve_on_several_vcpus)
{
    listener = weft_fd_release(open_server(SOCK_STREAM, &address));
    CHECK(fcntl(listener, F_SETFL, 0) == 0 && listen(listener, CLIENTS) == 0);
    weft_scheduler_t *scheduler = started_scheduler(VCPUS);
    for (unsigned i = 0; i < VCPUS + CLIENTS; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, i < VCPUS ? accept_all : call, NULL,
                                       (int)(i % VCPUS)));
    }
    WAIT_UNTIL(LOAD(finished) == 2 * CLIENTS);
    CHECK_OK(weft_scheduler_shutdown(scheduler));
    weft_scheduler_destroy(scheduler);
}

static void *read_until_closed(void *unused)
{
    (void)unused;
    ADD(finished, 1);
    CHECK(read(ends[0], &(char){0}, 1) == -1 && errno == EBADF);
    return count_up(&finished);
}

TEST(hooks_close_under_readers_on_other_vcpus)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    weft_scheduler_t *scheduler = started_scheduler(VCPUS);
    for (int vcpu = 0; vcpu < (int)VCPUS; vcpu++) {
        CHECK_OK(weft_scheduler_submit(scheduler, read_until_closed, NULL, vcpu));
        WAIT_UNTIL(LOAD(finished) == vcpu + 1);
        /* This runs only once the reader has parked. */
        CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, vcpu, NULL));
    }
    CHECK_OK(close(ends[0]));
    finish_scheduler(scheduler);
    CHECK_EQ(finished, 2 * VCPUS);
}
