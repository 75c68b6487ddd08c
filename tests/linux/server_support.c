#include "server_support.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void nap(uint64_t us)
{
    if (weft_fiber_name(weft_self()) != NULL) {
        weft_sleep(us);
    } else {
        usleep((useconds_t)us);
    }
}

weft_scheduler_t *new_scheduler(weft_scheduler_options_t options)
{
    weft_scheduler_t *scheduler = NULL;
    CHECK_OK(weft_scheduler_create(&scheduler, &options));
    return scheduler;
}

weft_scheduler_t *started_scheduler(unsigned vcpus)
{
    weft_scheduler_t *scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = vcpus});
    CHECK_OK(weft_scheduler_start(scheduler));
    return scheduler;
}

void finish_scheduler(weft_scheduler_t *scheduler)
{
    CHECK_OK(weft_scheduler_stop(scheduler));
    CHECK_EQ(weft_scheduler_backlog(scheduler), 0);
    weft_scheduler_destroy(scheduler);
}

void *count_up(void *counter)
{
    ADD(*(int *)counter, 1);
    return NULL;
}

void *echo_argument(void *arg)
{
    return arg;
}

weft_fiber_t start_fiber(weft_entry_t entry, void *arg)
{
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &(weft_options_t){.joinable = true}));
    while (weft_fiber_state(fiber) == WEFT_READY) {
        weft_yield();
    }
    return fiber;
}

weft_fd_t open_server(int type, struct sockaddr_in *address)
{
    weft_fd_t fd;
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK_OK(weft_socket(&fd, AF_INET, type, 0));
    CHECK_OK(bind(fd.number, (struct sockaddr *)address, sizeof *address));
    CHECK_OK(getsockname(fd.number, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    CHECK(type != SOCK_STREAM || listen(fd.number, SOMAXCONN) == 0);
    return fd;
}

void open_tcp(weft_fd_t ends[2])
{
    struct sockaddr_in address;
    weft_fd_t listener = open_server(SOCK_STREAM, &address);
    CHECK_OK(weft_socket(&ends[1], AF_INET, SOCK_STREAM, 0));
    CHECK_OK(weft_connect(ends[1], (struct sockaddr *)&address, sizeof address, PATIENCE));
    CHECK_OK(weft_accept(listener, &ends[0], NULL, NULL, PATIENCE));
    CHECK_OK(weft_close(listener));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(setsockopt(ends[i].number, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    }
}

static void open_both(weft_fd_t ends[2], const int numbers[2])
{
    CHECK_OK(weft_fd_open(&ends[0], numbers[0]));
    CHECK_OK(weft_fd_open(&ends[1], numbers[1]));
}

void open_unix(weft_fd_t ends[2])
{
    int numbers[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, numbers));
    open_both(ends, numbers);
}

void open_pipe(weft_fd_t ends[2])
{
    int numbers[2];
    CHECK_OK(pipe(numbers));
    open_both(ends, numbers);
}

long process_status(const char *field)
{
    char text[8192] = {0};
    int file = open("/proc/self/status", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0);
    close(file);
    const char *line = strstr(text, field);
    CHECK(line != NULL);
    return strtol(line + strlen(field) + 1, NULL, 10);
}
