/* Waiting for a child process, with no use of SIGCHLD. */
#include "../wait_kinds.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/posix.h>

/* Without a pidfd: before Linux 5.3, under a filter, or with no descriptor to spare. */
#define RETRY_US 5000U

/* 0, an error, or -EAGAIN while the child runs. */
static int reap(pid_t child, int *status)
{
    pid_t ended = WEFT_SYS(waitpid(child, status, WNOHANG));
    return ended > 0 ? 0 : ended == 0 ? -EAGAIN : ended;
}

int weft_waitpid(pid_t child, int *status, weft_deadline_t deadline)
{
    if (weft_wait_is_forbidden(deadline)) {
        return -EPERM;
    }
    int result = child > 0 ? reap(child, status) : -EINVAL;
    if (result != -EAGAIN || deadline.private_ == 0) {
        return result != -EAGAIN ? result : -ETIMEDOUT;
    }
    int pidfd = (int)WEFT_SYS(syscall(SYS_pidfd_open, (long)child, 0L));
    struct pollfd ended = {.fd = pidfd, .events = POLLIN};
    while (result == -EAGAIN) {
        uint64_t retry = ended.fd < 0 ? weft_now() + RETRY_US : UINT64_MAX;
        uint64_t until = retry < deadline.private_ ? retry : deadline.private_;
        int ready = weft_poll(&ended, 1, weft_at(until));
        if (ready < 0 && (ready != -ETIMEDOUT || !weft_wait_expired())) {
            result = ready;
            break;
        }
        ended.fd = -1; /* it stays readable while a tracer has yet to let go of the child */
        result = reap(child, status);
        result = result == -EAGAIN && weft_now() >= deadline.private_ ? -ETIMEDOUT : result;
    }
    if (pidfd >= 0) {
        WEFT_SYS(close(pidfd));
    }
    return result;
}
