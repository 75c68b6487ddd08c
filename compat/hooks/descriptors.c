/* Waiting for a descriptor, and connecting, accepting and closing. */
#include <weft/private/base.h>

#ifdef WEFT_HOOKS_LIBRARY

#include "hooks.h"

#include <dlfcn.h>
#include <weft/panic.h>

#define RETRY_US 1000U
#define ACCEPT_LOCKS 64U

const char *const weft_hooks[] = {&weft_hooks_transfers, &weft_hooks_waits};

void *weft_hooks_find(void **found, const char *name)
{
    void *function = WEFT_LOAD_RELAXED(*found);
    if (function == NULL) {
        function = dlsym(RTLD_NEXT, name);
        if (function == NULL) {
            weft_panic("weft-hooks needs a C library that is linked dynamically");
        }
        WEFT_STORE_RELAXED(*found, function);
    }
    return function;
}

ssize_t weft_hooks_result(ssize_t result)
{
    if (result < 0) {
        *weft_errno() = (int)-result;
    }
    return result < 0 ? -1 : result;
}

bool weft_hooks_is_blocking(int fd)
{
    int flags = WEFT_SYS(fcntl(fd, F_GETFL));
    return flags >= 0 && (flags & O_NONBLOCK) == 0;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return WEFT_SYS(fstat(fd, &status)) == 0 ? status.st_ino : 0;
}

int weft_hooks_wait(struct weft_hook_wait *wait)
{
    int fd = wait->polled.fd;
    if (wait->deadline == 0) {
        if (!weft_hooks_is_blocking(fd)) {
            return -EAGAIN;
        }
        struct timeval limit = {0, 0};
        WEFT_SYS(getsockopt(fd, SOL_SOCKET, wait->option, &limit, &(socklen_t){sizeof limit}));
        uint64_t us = (uint64_t)limit.tv_sec * 1000000U + (uint64_t)limit.tv_usec;
        wait->deadline = us != 0 && limit.tv_sec < INT32_MAX ? weft_after(us).private_ : UINT64_MAX;
    }
    if (wait->in_vain) { /* poll does not tell of all that a call needs, so it would spin */
        ino_t before = inode_of(fd);
        int error = weft_sleep(RETRY_US);
        if (error != 0 || inode_of(fd) != before) {
            return error != 0 ? error : -EBADF;
        }
    }
    bool late = weft_now() >= wait->deadline;
    int ready = late ? -ETIMEDOUT : weft_poll(&wait->polled, 1, weft_at(wait->deadline));
    if (ready < 0) {
        return is_timeout(ready, weft_at(wait->deadline)) ? -EAGAIN : ready;
    }
    wait->in_vain = true;
    return (wait->polled.revents & POLLNVAL) != 0 ? -EBADF : 0;
}

/* connect has no MSG_DONTWAIT, so the flag is set for the length of the system call. */
static int try_connect(int fd, const struct sockaddr *to, socklen_t size)
{
    int flags = WEFT_SYS(fcntl(fd, F_GETFL));
    if (flags < 0) {
        return flags;
    }
    WEFT_SYS(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
    int error = WEFT_SYS(PLAIN(connect)(fd, to, size));
    WEFT_SYS(fcntl(fd, F_SETFL, flags));
    return error;
}

HOOK int connect(int fd, const struct sockaddr *to, socklen_t size)
{
    if (!weft_can_switch() || !weft_hooks_is_blocking(fd)) {
        return PLAIN(connect)(fd, to, size);
    }
    struct weft_hook_wait wait = {.polled = {fd, POLLOUT, 0}, .option = SO_SNDTIMEO};
    const int first = try_connect(fd, to, size);
    int error = first;
    while (error == -EINPROGRESS || error == -EALREADY ||
           (error == -EAGAIN && to->sa_family == AF_UNIX)) {
        error = weft_hooks_wait(&wait);
        if (error != 0) {
            return (int)weft_hooks_result(error == -EAGAIN ? first : error);
        }
        error = try_connect(fd, to, size);
    }
    return (int)weft_hooks_result(error);
}

/* Nor has accept. The lock keeps another vCPU from taking the connection that poll has seen. */
static int try_accept(int fd, struct sockaddr *from, socklen_t *size, int flags)
{
    static bool locks[ACCEPT_LOCKS];
    bool *lock = &locks[inode_of(fd) % ACCEPT_LOCKS];
    if (__atomic_test_and_set(lock, __ATOMIC_ACQUIRE)) {
        return -EAGAIN;
    }
    int result = is_ready(fd, POLLIN) ? WEFT_SYS(PLAIN(accept4)(fd, from, size, flags)) : -EAGAIN;
    __atomic_clear(lock, __ATOMIC_RELEASE);
    return result;
}

static bool is_listening(int fd)
{
    int on = 0;
    WEFT_SYS(getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &on, &(socklen_t){sizeof on}));
    return on != 0;
}

HOOK int accept4(int fd, struct sockaddr *from, socklen_t *size, int flags)
{
    if (!weft_can_switch() || !weft_hooks_is_blocking(fd) || !is_listening(fd)) {
        return PLAIN(accept4)(fd, from, size, flags);
    }
    struct weft_hook_wait wait = {.polled = {fd, POLLIN, 0}, .option = SO_RCVTIMEO};
    int result;
    while ((result = try_accept(fd, from, size, flags)) == -EAGAIN &&
           (result = weft_hooks_wait(&wait)) == 0) {
    }
    return (int)weft_hooks_result(result);
}

HOOK int accept(int fd, struct sockaddr *from, socklen_t *size)
{
    return weft_can_switch() ? accept4(fd, from, size, 0) : PLAIN(accept)(fd, from, size);
}

HOOK int close(int fd)
{
    weft_poll_cancel(fd);
    return PLAIN(close)(fd);
}

static void cancel_if_replaced(int from, int to)
{
    if (from != to && WEFT_SYS(fcntl(from, F_GETFD)) >= 0) {
        weft_poll_cancel(to);
    }
}

HOOK int dup2(int from, int to)
{
    cancel_if_replaced(from, to);
    return PLAIN(dup2)(from, to);
}

HOOK int dup3(int from, int to, int flags)
{
    cancel_if_replaced(from, to);
    return PLAIN(dup3)(from, to, flags);
}

#endif
