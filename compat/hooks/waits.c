/* The calls that only wait: for descriptors, a time, a child or a name. */
#include <weft/private/base.h>

#ifdef WEFT_HOOKS_LIBRARY

#include "hooks.h"

#include <netdb.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>

#define US_PER_SECOND 1000000U
#define CHILD_RETRY_US 5000U
#define TRACEE_RETRY_US 100000U

const char weft_hooks_waits = 0;

static weft_deadline_t after(time_t seconds, long us)
{
    return seconds > INT32_MAX ? WEFT_FOREVER
                               : weft_after((uint64_t)seconds * US_PER_SECOND + (uint64_t)us);
}

static weft_deadline_t after_ms(int ms)
{
    return ms < 0 ? WEFT_FOREVER : after(0, ms * 1000L);
}

static weft_deadline_t after_span(const struct timespec *span)
{
    return span != NULL ? after(span->tv_sec, span->tv_nsec / 1000 + 1) : WEFT_FOREVER;
}

static bool is_time(const struct timespec *time)
{
    return time != NULL && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < 1000000000;
}

/* A signal mask is the thread's, and asks for a wait that a signal ends. So a call that has one is
 * left to libc. */
static bool may_park(const struct timespec *span, const sigset_t *mask)
{
    bool waits = span == NULL || (is_time(span) && (span->tv_sec != 0 || span->tv_nsec != 0));
    return waits && mask == NULL && weft_can_switch();
}

static struct timeval time_left(weft_deadline_t deadline)
{
    uint64_t now = weft_now();
    uint64_t us = deadline.private_ > now ? deadline.private_ - now - 1 : 0;
    return (struct timeval){(time_t)(us / US_PER_SECOND), (long)(us % US_PER_SECOND)};
}

static int poll_until(struct pollfd *fds, nfds_t count, weft_deadline_t deadline)
{
    int ready = weft_poll(fds, count, deadline);
    return is_timeout(ready, deadline) ? 0 : ready;
}

HOOK int poll(struct pollfd *fds, nfds_t count, int ms)
{
    if (ms == 0 || !weft_can_switch()) {
        return PLAIN(poll)(fds, count, ms);
    }
    return (int)weft_hooks_result(poll_until(fds, count, after_ms(ms)));
}

int __poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t room);
HOOK int __poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t room)
{
    return count <= room / sizeof *fds ? poll(fds, count, ms)
                                       : PLAIN(__poll_chk)(fds, count, ms, room);
}

HOOK int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask)
{
    return may_park(span, mask) ? (int)weft_hooks_result(poll_until(fds, count, after_span(span)))
                                : PLAIN(ppoll)(fds, count, span, mask);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask,
                size_t room);
HOOK int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *span,
                     const sigset_t *mask, size_t room)
{
    return count <= room / sizeof *fds ? ppoll(fds, count, span, mask)
                                       : PLAIN(__ppoll_chk)(fds, count, span, mask, room);
}

/* A vCPU's own sleep comes here too, but not from a fiber. */
HOOK int epoll_wait(int fd, struct epoll_event *events, int room, int ms)
{
    if (ms == 0 || !weft_can_switch()) {
        return PLAIN(epoll_wait)(fd, events, room, ms);
    }
    const weft_deadline_t deadline = after_ms(ms);
    struct pollfd polled = {fd, POLLIN, 0};
    int count;
    while ((count = WEFT_SYS(PLAIN(epoll_wait)(fd, events, room, 0))) == 0) {
        int ready = weft_now() < deadline.private_ ? poll_until(&polled, 1, deadline) : 0;
        if (ready <= 0 || (polled.revents & POLLNVAL) != 0) {
            return (int)weft_hooks_result(ready <= 0 ? ready : -EBADF);
        }
    }
    return (int)weft_hooks_result(count);
}

HOOK int epoll_pwait(int fd, struct epoll_event *events, int room, int ms, const sigset_t *mask)
{
    return may_park(NULL, mask) ? epoll_wait(fd, events, room, ms)
                                : PLAIN(epoll_pwait)(fd, events, room, ms, mask);
}

/* Waits until select has something to report. A hang-up that it would not report is waited past. */
static int await_sets(struct pollfd *fds, int limit, fd_set *const sets[3],
                      weft_deadline_t deadline)
{
    static const int asked[] = {POLLIN, POLLOUT, POLLPRI};
    nfds_t count = 0;
    for (int fd = 0; fd < limit; fd++) {
        int events = 0;
        for (size_t i = 0; i < 3; i++) {
            events |= sets[i] != NULL && FD_ISSET(fd, sets[i]) ? asked[i] : 0;
        }
        fds[count] = (struct pollfd){fd, (short)events, 0};
        count += events != 0;
    }
    int ready;
    while ((ready = poll_until(fds, count, deadline)) > 0) {
        bool has_event = false;
        for (nfds_t i = 0; i < count; i++) {
            int wanted = fds[i].events;
            wanted |= (wanted & POLLIN) != 0 ? POLLHUP | POLLERR : 0;
            wanted |= (wanted & POLLOUT) != 0 ? POLLERR : 0;
            if ((fds[i].revents & POLLNVAL) != 0) {
                return -EBADF;
            }
            has_event |= (fds[i].revents & wanted) != 0;
            fds[i].fd = fds[i].revents != 0 ? -1 : fds[i].fd;
        }
        if (has_event) {
            return 0;
        }
    }
    return ready;
}

static int select_until(int limit, fd_set *const sets[3], weft_deadline_t deadline)
{
    struct pollfd *fds = calloc((size_t)limit + 1, sizeof *fds);
    int error = fds != NULL ? await_sets(fds, limit, sets, deadline) : -ENOMEM;
    free(fds);
    return error != 0 ? (int)weft_hooks_result(error)
                      : PLAIN(select)(limit, sets[0], sets[1], sets[2], &(struct timeval){0, 0});
}

HOOK int select(int limit, fd_set *reads, fd_set *writes, fd_set *urgent, struct timeval *timeout)
{
    bool waits = timeout == NULL || (timeout->tv_sec >= 0 && timeout->tv_usec >= 0 &&
                                     (timeout->tv_sec != 0 || timeout->tv_usec != 0));
    if (!waits || limit < 0 || limit > FD_SETSIZE || !weft_can_switch()) {
        return PLAIN(select)(limit, reads, writes, urgent, timeout);
    }
    weft_deadline_t deadline =
        timeout != NULL ? after(timeout->tv_sec, timeout->tv_usec) : WEFT_FOREVER;
    int ready = select_until(limit, (fd_set *[]){reads, writes, urgent}, deadline);
    if (timeout != NULL) {
        *timeout = time_left(deadline);
    }
    return ready;
}

HOOK int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *urgent,
                 const struct timespec *span, const sigset_t *mask)
{
    return limit >= 0 && limit <= FD_SETSIZE && may_park(span, mask)
               ? select_until(limit, (fd_set *[]){reads, writes, urgent}, after_span(span))
               : PLAIN(pselect)(limit, reads, writes, urgent, span, mask);
}

static int sleep_for(struct timespec span, struct timespec *left)
{
    weft_deadline_t deadline = after_span(&span);
    int error = weft_sleep_until(deadline);
    if (error != 0 && left != NULL) {
        struct timeval rest = time_left(deadline);
        *left =
            span.tv_sec > INT32_MAX ? span : (struct timespec){rest.tv_sec, rest.tv_usec * 1000};
    }
    return error;
}

HOOK int nanosleep(const struct timespec *span, struct timespec *left)
{
    return weft_can_switch() && is_time(span) ? (int)weft_hooks_result(sleep_for(*span, left))
                                              : PLAIN(nanosleep)(span, left);
}

HOOK int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                         struct timespec *left)
{
    if (!weft_can_switch() || !is_time(time) ||
        (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)) {
        return PLAIN(clock_nanosleep)(clock, flags, time, left);
    }
    if ((flags & TIMER_ABSTIME) == 0) {
        return -sleep_for(*time, left);
    }
    for (int error = 0;;) { /* the clock may be set back meanwhile */
        struct timespec now;
        clock_gettime(clock, &now);
        bool borrows = time->tv_nsec < now.tv_nsec;
        struct timespec span = {time->tv_sec - now.tv_sec - borrows,
                                time->tv_nsec - now.tv_nsec + (borrows ? 1000000000 : 0)};
        if (error != 0 || span.tv_sec < 0) {
            return -error;
        }
        error = sleep_for(span, NULL);
    }
}

HOOK int usleep(useconds_t us)
{
    return nanosleep(&(struct timespec){us / US_PER_SECOND, us % US_PER_SECOND * 1000L}, NULL);
}

HOOK unsigned sleep(unsigned seconds)
{
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) == 0 ? 0 : (unsigned)left.tv_sec;
}

/* Linux announces only the end of one named child to a descriptor. Anything else is asked for again
 * and again, and so is the stop of a traced child, which waitpid reports unasked. */
HOOK pid_t waitpid(pid_t child, int *status, int options)
{
    if ((options & WNOHANG) != 0 || !weft_can_switch()) {
        return PLAIN(waitpid)(child, status, options);
    }
    const bool is_announced = child > 0 && options == 0;
    pid_t result;
    while ((result = WEFT_SYS(PLAIN(waitpid)(child, status, options | WNOHANG))) == 0) {
        const weft_deadline_t retry = weft_after(is_announced ? TRACEE_RETRY_US : CHILD_RETRY_US);
        int error = is_announced ? weft_waitpid(child, status, retry) : weft_sleep_until(retry);
        if (is_announced && error == 0) {
            return child;
        }
        if (error != 0 && !is_timeout(error, retry)) {
            return (pid_t)weft_hooks_result(error);
        }
    }
    return (pid_t)weft_hooks_result(result);
}

/* weft_getaddrinfo's own call in the fiber is for numbers alone. */
HOOK int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                     struct addrinfo **found)
{
    if (!weft_can_switch() || (hints != NULL && (hints->ai_flags & AI_NUMERICHOST) != 0)) {
        return PLAIN(getaddrinfo)(host, service, hints, found);
    }
    int result = weft_getaddrinfo(host, service, hints, found, WEFT_FOREVER);
    return weft_hooks_result(result) < 0 ? EAI_SYSTEM : -result;
}

#endif
