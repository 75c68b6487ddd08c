/* One read or write of a descriptor that is no socket: a pipe, a terminal or another device. */
#include "descriptor.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>

/* 0 if a call on a descriptor that blocks can begin. */
static int check_ready(int number, short event)
{
    int count = WEFT_SYS(poll(&(struct pollfd){number, event, 0}, 1, 0));
    return count > 0 ? 0 : count == 0 ? -EAGAIN : count;
}

ssize_t weft_device_read(const struct weft_descriptor *descriptor, const struct msghdr *message)
{
    int number = WEFT_LOAD_RELAXED(descriptor->io_number);
    int error = 0;
    if (number == WEFT_FD_BLOCKS) {
        number = descriptor->number;
        error = check_ready(number, POLLIN);
    }
    return error != 0 ? error : WEFT_SYS(readv(number, message->msg_iov, (int)message->msg_iovlen));
}

/* A pipe has no MSG_NOSIGNAL, so the signal is blocked, and taken back if this write raised it. */
static ssize_t write_to_pipe(int number, const struct msghdr *message)
{
    sigset_t broken_pipe;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    bool was_pending = sigismember(&before, SIGPIPE) && sigpending(&pending) == 0 &&
                       sigismember(&pending, SIGPIPE);
    ssize_t result = WEFT_SYS(writev(number, message->msg_iov, (int)message->msg_iovlen));
    if (result == -EPIPE && !was_pending) {
        WEFT_SYS(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0, 0}));
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* If it blocks, it is given no more than poll promises room for: on a terminal, a byte. */
ssize_t weft_device_write(const struct weft_descriptor *descriptor, struct msghdr message)
{
    bool is_pipe = weft_descriptor_kind(descriptor) == WEFT_FD_PIPE;
    int number = WEFT_LOAD_RELAXED(descriptor->io_number);
    struct iovec piece = {NULL, 0};
    if (number == WEFT_FD_BLOCKS) {
        number = descriptor->number;
        int error = check_ready(number, POLLOUT);
        if (error != 0) {
            return error;
        }
        for (size_t i = 0; i < (size_t)message.msg_iovlen && piece.iov_len == 0; i++) {
            piece = message.msg_iov[i];
        }
        size_t most = is_pipe ? PIPE_BUF : 1;
        piece.iov_len = piece.iov_len < most ? piece.iov_len : most;
        message = (struct msghdr){.msg_iov = &piece, .msg_iovlen = 1};
    }
    return is_pipe ? write_to_pipe(number, &message)
                   : WEFT_SYS(writev(number, message.msg_iov, (int)message.msg_iovlen));
}
