/* libc's blocking calls, for fibers. A hook keeps nothing about a descriptor: it tries the call so
 * that it cannot block, asks Linux for the flags and timeouts if it must wait, and waits in
 * weft_poll. It switches only where the plain call may block. */
#ifndef WEFT_HOOKS_H
#define WEFT_HOOKS_H

#undef _FORTIFY_SOURCE /* it would define the same names */

#include "../../kernel/sync/interrupt.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/posix.h>

#define HOOK __attribute__((visibility("default")))

/* libc's own function. */
#define PLAIN(name)                                                                                \
    __extension__({                                                                                \
        static void *found_;                                                                       \
        (__typeof__(&(name)))weft_hooks_find(&found_, #name);                                      \
    })
void *weft_hooks_find(void **found, const char *name);

/* One call's waiting. `option` is SO_RCVTIMEO or SO_SNDTIMEO. */
struct weft_hook_wait {
    struct pollfd polled;
    int option;
    uint64_t deadline; /* 0 until it has waited */
    bool in_vain;      /* the last wait ended with an event, and nothing has moved since */
};

/* Returns 0 to try again, -EAGAIN for O_NONBLOCK or the socket's timeout, or another error. */
int weft_hooks_wait(struct weft_hook_wait *wait);

/* Turns -errno into libc's form. */
ssize_t weft_hooks_result(ssize_t result);

bool weft_hooks_is_blocking(int fd);

static inline bool is_ready(int fd, short event)
{
    return weft_poll(&(struct pollfd){fd, event, 0}, 1, WEFT_NO_WAIT) > 0;
}

/* An interrupt may have the same code. */
static inline bool is_timeout(int result, weft_deadline_t deadline)
{
    return result == -ETIMEDOUT && weft_now() >= deadline.private_;
}

/* One in each file. The link asks for weft_hooks, which brings in the rest. */
extern const char weft_hooks_transfers, weft_hooks_waits;
extern const char *const weft_hooks[];

#endif
