/* Connections, datagrams, and descriptors that several vCPUs use. */
#include "server_support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define CLIENTS 60
#define ROUNDS 200

static weft_scheduler_t *scheduler;
static weft_fd_t ends[2];
static weft_fd_t listener;
static struct sockaddr_in address;
static int done;

static int connect_to_address(weft_fd_t *fd)
{
    CHECK_OK(weft_socket(fd, AF_INET, SOCK_STREAM, 0));
    return weft_connect(*fd, (struct sockaddr *)&address, sizeof address, PATIENCE);
}

TEST(socket_accept_and_connect)
{
    struct sockaddr_in peer = {0};
    struct sockaddr_in own = {0};
    socklen_t size = sizeof peer;
    listener = open_server(SOCK_STREAM, &address);
    CHECK_EQ(weft_accept(listener, &ends[0], NULL, NULL, weft_after(200)), -ETIMEDOUT);
    CHECK_EQ(weft_accept(listener, NULL, NULL, NULL, PATIENCE), -EINVAL);
    CHECK_OK(connect_to_address(&ends[1]));
    CHECK_EQ(weft_connect(ends[1], (struct sockaddr *)&address, sizeof address, PATIENCE),
             -EISCONN);
    CHECK_OK(weft_accept(listener, &ends[0], (struct sockaddr *)&peer, &size, PATIENCE));
    CHECK_OK(getsockname(ends[1].number, (struct sockaddr *)&own, &size));
    CHECK_EQ(peer.sin_port, own.sin_port);
    CHECK_EQ(fcntl(ends[0].number, F_GETFD), FD_CLOEXEC);
    CHECK_EQ(fcntl(ends[1].number, F_GETFD), FD_CLOEXEC);

    /* A port that is bound, and so nobody else's, but not listening. */
    address = own;
    CHECK_EQ(connect_to_address(&ends[0]), -ECONNREFUSED);
}

TEST(socket_connect_to_a_full_listener_runs_out_of_time)
{
    listener = open_server(SOCK_STREAM, &address);
    CHECK_OK(listen(listener.number, 0));
    int error = 0;
    for (int i = 0; i < 10 && error == 0; i++) {
        CHECK_OK(weft_socket(&ends[1], AF_INET, SOCK_STREAM, 0));
        error =
            weft_connect(ends[1], (struct sockaddr *)&address, sizeof address, weft_after(5000));
    }
    CHECK_EQ(error, -ETIMEDOUT);
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_EQ(weft_connect(ends[1], (struct sockaddr *)&address, sizeof address, PATIENCE), -EINTR);
}

static void *answer_datagram(void *server)
{
    struct sockaddr_in from;
    socklen_t size = sizeof from;
    char text[16];
    weft_fd_t fd = *(weft_fd_t *)server;
    CHECK_EQ(weft_recvfrom(fd, text, sizeof text, MSG_WAITALL, (struct sockaddr *)&from, &size,
                           PATIENCE),
             4);
    CHECK_EQ(weft_sendto(fd, "", 0, 0, (struct sockaddr *)&from, size, PATIENCE), 0);
    CHECK_EQ(weft_sendto(fd, text, 4, 0, (struct sockaddr *)&from, size, PATIENCE), 4);
    CHECK_EQ(weft_sendto(fd, text, 4, 0, (struct sockaddr *)&from, size, PATIENCE), 4);
    return NULL;
}

TEST(socket_udp_keeps_messages_apart)
{
    char text[16];
    ends[0] = open_server(SOCK_DGRAM, &address);
    weft_fiber_t server = start_fiber(answer_datagram, &ends[0]);
    CHECK_OK(weft_socket(&ends[1], AF_INET, SOCK_DGRAM, 0));
    CHECK_OK(weft_connect(ends[1], (struct sockaddr *)&address, sizeof address, PATIENCE));
    CHECK_EQ(weft_send(ends[1], "ping", 4, 0, PATIENCE), 4);
    CHECK_EQ(weft_recv(ends[1], text, sizeof text, 0, PATIENCE), 0);
    CHECK_EQ(weft_read(ends[1], text, sizeof text, PATIENCE), 4);
    CHECK_OK(memcmp(text, "ping", 4));
    struct msghdr message = {.msg_iov = &(struct iovec){text, 2}, .msg_iovlen = 1};
    CHECK_EQ(weft_recvmsg(ends[1], &message, 0, PATIENCE), 2);
    CHECK_EQ(message.msg_flags, MSG_TRUNC);
    test_join(server);
}

TEST(socket_unix_passes_a_descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    char byte = 'x';
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    open_unix(ends);
    memcpy(CMSG_DATA(header), &ends[1].number, sizeof(int));
    CHECK_EQ(weft_sendmsg(ends[1], &message, 0, PATIENCE), 1);
    memset(control, 0, sizeof control);
    CHECK_EQ(weft_recvmsg(ends[0], &message, 0, PATIENCE), 1);
    int passed;
    memcpy(&passed, CMSG_DATA(header), sizeof passed);
    CHECK_EQ(write(passed, "y", 1), 1);
    CHECK(weft_read(ends[0], &byte, 1, PATIENCE) == 1 && byte == 'y');
}

static void send_with_descriptor(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &ends[1].number, sizeof(int));
    CHECK_EQ(weft_sendmsg(ends[1], &message, 0, PATIENCE), 1);
}

/* Linux ends a read after each message that has descriptors, so this takes three. */
TEST(socket_waitall_keeps_the_descriptors_of_every_part)
{
    open_unix(ends);
    for (size_t room = 0; room <= 3; room++) {
        _Alignas(struct cmsghdr) char control[3 * CMSG_SPACE(sizeof(int))] = {0};
        char bytes[3];
        struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                                 .msg_iovlen = 1,
                                 .msg_control = room != 0 ? control : NULL,
                                 .msg_controllen = (socklen_t)(room * CMSG_SPACE(sizeof(int)))};
        for (size_t i = 0; i < sizeof bytes; i++) {
            send_with_descriptor();
        }
        CHECK_EQ(weft_recvmsg(ends[0], &message, MSG_WAITALL, PATIENCE), sizeof bytes);
        CHECK_EQ(message.msg_flags, room < 3 ? MSG_CTRUNC : 0);
        CHECK_EQ(message.msg_controllen, room * CMSG_SPACE(sizeof(int)));
        for (size_t i = 0; i < room; i++) {
            int passed;
            memcpy(&passed, control + i * CMSG_SPACE(sizeof(int)) + CMSG_LEN(0), sizeof passed);
            CHECK(passed > ends[1].number && close(passed) == 0);
        }
    }
}

static struct sockaddr_un unix_address;
static socklen_t unix_size = sizeof unix_address;

/* The kernel picks an abstract name. */
static void bind_unix(int type)
{
    unix_address.sun_family = AF_UNIX;
    CHECK_OK(weft_socket(&listener, AF_UNIX, type, 0));
    CHECK_OK(bind(listener.number, (struct sockaddr *)&unix_address, sizeof(sa_family_t)));
    CHECK_OK(getsockname(listener.number, (struct sockaddr *)&unix_address, &unix_size));
}

static int reach_unix(int type, weft_deadline_t deadline)
{
    weft_fd_t fd;
    const struct sockaddr *to = (struct sockaddr *)&unix_address;
    CHECK_OK(weft_socket(&fd, AF_UNIX, type, 0));
    int result = type == SOCK_STREAM ? weft_connect(fd, to, unix_size, deadline)
                                     : (int)weft_sendto(fd, "", 0, 0, to, unix_size, deadline);
    CHECK_OK(weft_close(fd));
    return result;
}

static void *reach_patiently(void *type)
{
    return AS_POINTER(reach_unix((int)AS_NUMBER(type), WEFT_FOREVER));
}

static weft_fiber_t wait_behind_full_queue(int type)
{
    while (reach_unix(type, WEFT_NO_WAIT) == 0) {
    }
    CHECK_EQ(reach_unix(type, weft_after(2500)), -ETIMEDOUT);
    weft_fiber_t fiber = start_fiber(reach_patiently, AS_POINTER(type));
    CHECK_OK(weft_sleep(2000));
    return fiber;
}

/* epoll tells of room in neither. */
TEST(socket_unix_connect_waits_for_a_full_listener)
{
    bind_unix(SOCK_STREAM);
    CHECK_OK(listen(listener.number, 1));
    weft_fiber_t client = wait_behind_full_queue(SOCK_STREAM);
    CHECK_OK(weft_accept(listener, &ends[0], NULL, NULL, PATIENCE));
    CHECK_OK(test_join(client));
}

TEST(socket_unix_datagram_waits_for_a_full_receiver)
{
    char byte;
    bind_unix(SOCK_DGRAM);
    weft_fiber_t client = wait_behind_full_queue(SOCK_DGRAM);
    CHECK_EQ(weft_recv(listener, &byte, 1, 0, PATIENCE), 0);
    CHECK_OK(test_join(client));
}

static void *echo_until_closed(void *arg)
{
    weft_fd_t fd = *(weft_fd_t *)arg;
    char buffer[16];
    ssize_t size;
    for (unsigned turn = 0; (size = weft_read(fd, buffer, sizeof buffer, PATIENCE)) > 0; turn++) {
        /* Now and then it stays away for long enough to be dropped from the other's epoll. */
        int vcpu = (int)(turn % 80 < 40 ? turn % 2 : turn / 80 % 2);
        CHECK_OK(weft_scheduler_adopt(scheduler, weft_self(), vcpu));
        CHECK_EQ(weft_write(fd, buffer, (size_t)size, PATIENCE), size);
    }
    CHECK_EQ(size, 0);
    CHECK_OK(weft_close(fd));
    return count_up(&done);
}

static void ping(weft_fd_t fd, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        int answer[2];
        CHECK_EQ(weft_write(fd, &round, sizeof round, PATIENCE), sizeof round);
        CHECK_EQ(weft_read(fd, answer, sizeof answer, PATIENCE), sizeof round);
        CHECK_EQ(answer[0], round);
    }
    CHECK_OK(weft_close(fd));
}

TEST(socket_follows_a_fiber_that_migrates)
{
    scheduler = started_scheduler(2);
    open_tcp(ends);
    CHECK_OK(weft_scheduler_submit(scheduler, echo_until_closed, &ends[0], 0));
    ping(ends[1], ROUNDS);
    finish_scheduler(scheduler);
    CHECK_EQ(done, 1);
}

static void *accept_until_closed(void *unused)
{
    const weft_options_t options = {.arg_size = sizeof(weft_fd_t)};
    weft_fd_t fd;
    int error;
    while ((error = weft_accept(listener, &fd, NULL, NULL, PATIENCE)) == 0) {
        CHECK_OK(weft_spawn(NULL, echo_until_closed, &fd, &options));
    }
    CHECK_EQ(error, -EBADF);
    return unused;
}

static void *be_client(void *unused)
{
    weft_fd_t fd;
    CHECK_OK(connect_to_address(&fd));
    ping(fd, 3);
    return unused;
}

TEST(socket_listener_is_shared_by_vcpus)
{
    scheduler = started_scheduler(3);
    listener = open_server(SOCK_STREAM, &address);
    for (int i = 0; i < 3 + CLIENTS; i++) {
        CHECK_OK(
            weft_scheduler_submit(scheduler, i < 3 ? accept_until_closed : be_client, NULL, i % 3));
    }
    WAIT_UNTIL(LOAD(done) == CLIENTS);
    CHECK_OK(weft_close(listener));
    finish_scheduler(scheduler);
}

static void *read_only_as(void *fd)
{
    char byte;
    ssize_t result;
    while ((result = weft_read(*(weft_fd_t *)fd, &byte, 1, PATIENCE)) == 1) {
        CHECK_EQ(byte, 'a');
    }
    CHECK_EQ(result, -EBADF);
    return count_up(&done);
}

TEST(socket_close_races_with_a_read_on_another_vcpu)
{
    const weft_options_t options = {.arg_size = sizeof(weft_fd_t)};
    char text[64];
    memset(text, 'a', sizeof text);
    scheduler = started_scheduler(1);
    for (int round = 0; round < ROUNDS; round++) {
        weft_fd_t next[2];
        open_unix(ends);
        CHECK_EQ(weft_write(ends[1], text, sizeof text, PATIENCE), sizeof text);
        CHECK_OK(
            weft_scheduler_submit_with(scheduler, read_only_as, &ends[0], 0, &options, PATIENCE));
        test_spin((uint64_t)round % 50);
        CHECK_OK(weft_close(ends[0]));
        open_unix(next);
        CHECK_EQ(next[0].number, ends[0].number);
        CHECK_EQ(weft_write(next[1], "b", 1, PATIENCE), 1);
        WAIT_UNTIL(LOAD(done) == round + 1);
        CHECK(weft_close(next[0]) == 0 && weft_close(next[1]) == 0 && weft_close(ends[1]) == 0);
    }
    finish_scheduler(scheduler);
}

static void *wait_briefly(void *unused)
{
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_READABLE, weft_after(100)), -ETIMEDOUT);
    return unused;
}

static void *write_later(void *unused)
{
    CHECK_OK(weft_sleep(1000));
    CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    return unused;
}

TEST(socket_outlives_the_vcpu_that_first_waited_for_it)
{
    open_pipe(ends);
    scheduler = started_scheduler(1);
    CHECK_OK(weft_scheduler_submit(scheduler, wait_briefly, NULL, 0));
    finish_scheduler(scheduler);
    CHECK_OK(weft_spawn(NULL, write_later, NULL, NULL));
    CHECK_EQ(weft_fd_wait(ends[0], WEFT_READABLE, WEFT_FOREVER), WEFT_READABLE);
}
