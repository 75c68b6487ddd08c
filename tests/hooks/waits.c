/* The hooks that only wait. One that blocked the vCPU would hang its test. */
#include "../linux/server_support.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int __poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask,
                size_t room);

enum way { POLL, POLL_CHK, PPOLL, PPOLL_CHK, SELECT, PSELECT, EPOLL_WAIT, EPOLL_PWAIT, WAYS };

static int ends[2];
static int epoll_fd;
static int patience_ms = -1;
static const sigset_t *mask;

static void open_ends(void)
{
    CHECK_OK(pipe(ends));
    epoll_fd = epoll_create1(0);
    CHECK_OK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ends[0],
                       &(struct epoll_event){.events = EPOLLIN, .data.u32 = 7}));
}

static int wait_with_set(enum way way, const struct timespec *span)
{
    struct timeval limit = {0, patience_ms * 1000L};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    int ready = way == SELECT ? select(ends[0] + 1, &set, NULL, NULL, span != NULL ? &limit : NULL)
                              : pselect(ends[0] + 1, &set, NULL, NULL, span, mask);
    CHECK(ready < 0 || FD_ISSET(ends[0], &set) == ready);
    return ready;
}

static int wait_with_epoll(enum way way)
{
    struct epoll_event event = {0};
    int ready = way == EPOLL_WAIT ? epoll_wait(epoll_fd, &event, 1, patience_ms)
                                  : epoll_pwait(epoll_fd, &event, 1, patience_ms, mask);
    CHECK(ready <= 0 || event.data.u32 == 7);
    return ready;
}

static int wait_with_poll(enum way way, const struct timespec *span)
{
    struct pollfd polled = {ends[0], POLLIN, 0};
    int ready = way == POLL       ? poll(&polled, 1, patience_ms)
                : way == POLL_CHK ? __poll_chk(&polled, 1, patience_ms, sizeof polled)
                : way == PPOLL    ? ppoll(&polled, 1, span, mask)
                                  : __ppoll_chk(&polled, 1, span, mask, sizeof polled);
    return polled.revents == POLLNVAL ? (errno = EBADF, -1) : ready;
}

/* How many are ready, or -errno. */
static void *await_input(void *arg)
{
    enum way way = (enum way)AS_NUMBER(arg);
    const struct timespec limit = {0, patience_ms * 1000000L};
    const struct timespec *span = patience_ms >= 0 ? &limit : NULL;
    int ready = way >= EPOLL_WAIT ? wait_with_epoll(way)
                : way >= SELECT   ? wait_with_set(way, span)
                                  : wait_with_poll(way, span);
    return AS_POINTER(ready >= 0 ? ready : -errno);
}

TEST(hooks_poll_in_every_way)
{
    open_ends();
    for (int way = 0; way < WAYS; way++) {
        patience_ms = -1;
        weft_fiber_t waiter = start_fiber(await_input, AS_POINTER(way));
        CHECK_EQ(write(ends[1], "x", 1), 1);
        CHECK_EQ(test_join(waiter), 1);
        CHECK_EQ(read(ends[0], &(char){0}, 1), 1);

        waiter = start_fiber(await_input, AS_POINTER(way));
        CHECK_OK(weft_interrupt(waiter, ETIMEDOUT));
        CHECK_EQ(test_join(waiter), -ETIMEDOUT);

        for (patience_ms = 0; patience_ms <= 3; patience_ms += 3) {
            uint64_t start = weft_now();
            CHECK_EQ(await_input(AS_POINTER(way)), 0);
            CHECK(weft_now() - start >= (uint64_t)patience_ms * 1000U);
        }
    }
}

TEST(hooks_stop_polling_what_is_closed)
{
    for (int way = 0; way < WAYS; way++) {
        open_ends();
        weft_fiber_t waiter = start_fiber(await_input, AS_POINTER(way));
        CHECK_OK(close(way >= EPOLL_WAIT ? epoll_fd : ends[0]));
        open_ends(); /* which takes the number again */
        CHECK_EQ(test_join(waiter), -EBADF);
    }
}

TEST(hooks_refuse_bad_waits_at_once)
{
    const struct timespec no_time = {0, 1000000000};
    struct epoll_event event;
    open_ends();
    CHECK(ppoll(NULL, 0, &no_time, NULL) == -1 && errno == EINVAL);
    CHECK(pselect(0, NULL, NULL, NULL, &no_time, NULL) == -1 && errno == EINVAL);
    CHECK(pselect(-1, NULL, NULL, NULL, NULL, NULL) == -1 && errno == EINVAL);
    CHECK(epoll_wait(ends[0], &event, 1, -1) == -1 && errno == EINVAL);
    CHECK(epoll_wait(epoll_fd, &event, 0, -1) == -1 && errno == EINVAL);
    CHECK(waitpid(getpid(), NULL, 0) == -1 && errno == ECHILD);
    CHECK(waitpid(-1, NULL, 0) == -1 && errno == ECHILD);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &no_time, NULL), EINVAL);
}

static void ignore(int signal)
{
    (void)signal;
}

TEST(hooks_keep_the_meaning_of_a_signal_mask)
{
    static const enum way ways[] = {PPOLL, PPOLL_CHK, PSELECT, EPOLL_PWAIT};
    static sigset_t before;
    sigset_t blocked;
    CHECK(sigemptyset(&blocked) == 0 && sigaddset(&blocked, SIGUSR1) == 0);
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &blocked, &before));
    mask = &before;
    open_ends();
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        CHECK_OK(raise(SIGUSR1));
        CHECK_EQ(await_input(AS_POINTER(ways[i])), -EINTR);
    }
}

static struct timespec left;

static void *sleep_on_clock(void *flags)
{
    struct timespec time = {0, 0};
    if (AS_NUMBER(flags) == TIMER_ABSTIME) {
        CHECK_OK(clock_gettime(CLOCK_REALTIME, &time));
    }
    time.tv_sec += 1000;
    return AS_POINTER(clock_nanosleep(CLOCK_REALTIME, (int)AS_NUMBER(flags), &time, &left));
}

TEST(hooks_sleep_on_a_clock)
{
    for (int flags = TIMER_ABSTIME; flags >= 0; flags--) {
        weft_fiber_t sleeper = start_fiber(sleep_on_clock, AS_POINTER(flags));
        CHECK_OK(weft_interrupt(sleeper, EINTR));
        CHECK_EQ(test_join(sleeper), EINTR);
        CHECK(flags == TIMER_ABSTIME ? left.tv_sec == 0 : left.tv_sec > 900 && left.tv_sec <= 1000);
    }
    struct timespec due;
    struct timespec now;
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &due));
    due = (struct timespec){due.tv_sec + (due.tv_nsec + 3000000) / 1000000000,
                            (due.tv_nsec + 3000000) % 1000000000};
    CHECK_OK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL));
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &now));
    CHECK(now.tv_sec > due.tv_sec || (now.tv_sec == due.tv_sec && now.tv_nsec >= due.tv_nsec));
    CHECK_OK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL));
}

static pid_t wanted;
static int status;

/* The child waits for a number, with a call that no hook takes, and ends with it. */
static pid_t start_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        eventfd_t code = 0;
        alarm(60);
        _exit(eventfd_read(ends[0], &code) == 0 ? (int)code : 1);
    }
    CHECK(child > 0);
    return child;
}

static void *reap(void *options)
{
    pid_t ended = waitpid(wanted, &status, (int)AS_NUMBER(options));
    return AS_POINTER(ended >= 0 ? ended : -errno);
}

TEST(hooks_wait_for_children)
{
    ends[0] = eventfd(0, 0);
    for (int by_name = 0; by_name < 2; by_name++) {
        pid_t child = start_child();
        wanted = by_name ? child : -1;
        CHECK_EQ(reap(AS_POINTER(WNOHANG)), 0);
        weft_fiber_t reaper = start_fiber(reap, NULL);
        CHECK_OK(weft_shutdown(reaper, true));
        CHECK_EQ(test_join(reaper), -ECANCELED);

        reaper = start_fiber(reap, AS_POINTER(WUNTRACED));
        CHECK_OK(kill(child, SIGSTOP));
        CHECK(test_join(reaper) == child && WIFSTOPPED(status));
        CHECK_OK(kill(child, SIGCONT));

        reaper = start_fiber(reap, NULL);
        CHECK_OK(weft_sleep(by_name ? 120000 : 12000)); /* past a retry */
        CHECK_OK(eventfd_write(ends[0], 42));
        CHECK(test_join(reaper) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
    }
}
