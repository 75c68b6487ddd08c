/* Reading and writing in all their forms, each as a message. */
#include <weft/private/base.h>

#ifdef WEFT_HOOKS_LIBRARY

#include "hooks.h"

#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define NOWAIT_FLAG 8L /* RWF_NOWAIT: musl has neither that nor preadv2 */

const char weft_hooks_transfers = 0;

typedef ssize_t (*attempt_t)(int fd, struct msghdr *message, int flags);

static ssize_t try_receive(int fd, struct msghdr *message, int flags)
{
    return WEFT_SYS(PLAIN(recvmsg)(fd, message, flags | MSG_DONTWAIT));
}

static ssize_t try_send(int fd, struct msghdr *message, int flags)
{
    ssize_t count = WEFT_SYS(PLAIN(sendmsg)(fd, message, flags | MSG_DONTWAIT));
    bool connects = count == -EINPROGRESS || count == -EALREADY; /* TCP Fast Open */
    return connects && weft_hooks_is_blocking(fd) ? -EAGAIN : count;
}

/* -EOPNOTSUPP before Linux 6.4, perhaps for a named pipe, or if a filter refuses the call. */
static ssize_t try_pipe(long call, int fd, const struct msghdr *message)
{
    ssize_t count = WEFT_SYS(
        syscall(call, (long)fd, message->msg_iov, (long)message->msg_iovlen, -1L, 0L, NOWAIT_FLAG));
    return count == -ENOSYS || count == -EPERM ? -EOPNOTSUPP : count;
}

static ssize_t try_read_pipe(int fd, struct msghdr *message, int flags)
{
    (void)flags;
    return try_pipe(SYS_preadv2, fd, message);
}

static ssize_t try_write_pipe(int fd, struct msghdr *message, int flags)
{
    (void)flags;
    return try_pipe(SYS_pwritev2, fd, message);
}

static ssize_t try_read(int fd, struct msghdr *message, int flags)
{
    (void)flags;
    return is_ready(fd, POLLIN)
               ? WEFT_SYS(PLAIN(readv)(fd, message->msg_iov, (int)message->msg_iovlen))
               : -EAGAIN;
}

static size_t size_of(const struct msghdr *message)
{
    size_t size = 0;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        size += message->msg_iov[i].iov_len;
    }
    return size;
}

/* poll promises a pipe room for PIPE_BUF bytes, which is also as much as must stay in one piece. */
static ssize_t try_write(int fd, struct msghdr *message, int flags)
{
    (void)flags;
    const struct iovec *part = message->msg_iov;
    if (!is_ready(fd, POLLOUT)) {
        return -EAGAIN;
    }
    if (size_of(message) <= PIPE_BUF) {
        return WEFT_SYS(PLAIN(writev)(fd, part, (int)message->msg_iovlen));
    }
    while (part->iov_len == 0) {
        part++;
    }
    size_t size = part->iov_len < PIPE_BUF ? part->iov_len : PIPE_BUF;
    return WEFT_SYS(PLAIN(write)(fd, part->iov_base, size));
}

static struct weft_hook_wait wait_for(int fd, attempt_t attempt)
{
    bool reads = attempt == try_receive || attempt == try_read_pipe || attempt == try_read;
    return (struct weft_hook_wait){.polled = {fd, reads ? POLLIN : POLLOUT, 0},
                                   .option = reads ? SO_RCVTIMEO : SO_SNDTIMEO};
}

/* Goes on after `done` bytes. What stops it, an interrupt or a lost connection, is left for the
 * next call to report. The caller's vector is not changed, so the rest of a part goes alone. */
static size_t finish(struct weft_hook_wait *wait, attempt_t attempt, const struct msghdr *message,
                     int flags, size_t done)
{
    struct iovec *part = message->msg_iov;
    for (size_t size = size_of(message), offset = done; done < size;) {
        for (; offset >= part->iov_len; part++) {
            offset -= part->iov_len;
        }
        int error = weft_hooks_wait(wait);
        if (error != 0 && error != -EAGAIN && error != -EBADF && error != -ENOMEM) {
            weft_interrupt_keep(error);
        }
        if (error != 0 || (~wait->polled.revents & (POLLERR | POLLHUP)) == 0) {
            break;
        }
        struct iovec rest = {(char *)part->iov_base + offset, part->iov_len - offset};
        struct msghdr next = {.msg_iov = &rest, .msg_iovlen = 1};
        if (offset == 0) {
            next.msg_iov = part;
            next.msg_iovlen = message->msg_iovlen - (uint16_t)(part - message->msg_iov);
        }
        ssize_t count = attempt(wait->polled.fd, &next, flags);
        if (count > 0) {
            done += (size_t)count;
            offset += (size_t)count;
            wait->in_vain = false;
        } else if (count != -EAGAIN) {
            break;
        }
    }
    return done;
}

/* With room for ancillary data a receive is not continued, since that could drop some. */
static bool fills_buffer(int fd, int flags, bool has_control)
{
    int type = 0;
    if ((flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && !has_control) {
        WEFT_SYS(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}));
    }
    return type == SOCK_STREAM;
}

static ssize_t transfer(int fd, attempt_t attempt, struct msghdr *message, int flags)
{
    struct weft_hook_wait wait = wait_for(fd, attempt);
    ssize_t count;
    while ((count = attempt(fd, message, flags)) == -EAGAIN &&
           (count = weft_hooks_wait(&wait)) == 0) {
    }
    bool writes = wait.option == SO_SNDTIMEO;
    if (count > 0 && (writes || fills_buffer(fd, flags, message->msg_control != NULL))) {
        wait.in_vain = false;
        flags = writes ? (flags & ~MSG_FASTOPEN) | MSG_NOSIGNAL : flags;
        count = (ssize_t)finish(&wait, attempt, message, flags, (size_t)count);
    }
    return count;
}

/* For what is no socket. -EOPNOTSUPP asks for the plain call. Regular files get that: libraries
 * write their logs with a pthread lock held. */
static ssize_t transfer_file(int fd, struct msghdr *message, bool reads)
{
    struct stat status;
    if (WEFT_SYS(fstat(fd, &status)) != 0 || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) {
        return -EOPNOTSUPP;
    }
    if (S_ISFIFO(status.st_mode)) {
        ssize_t result = transfer(fd, reads ? try_read_pipe : try_write_pipe, message, 0);
        if (result != -EOPNOTSUPP) {
            return result;
        }
    }
    int flags = WEFT_SYS(fcntl(fd, F_GETFL));
    bool may_wait = flags >= 0 && (flags & O_NONBLOCK) == 0 &&
                    (flags & O_ACCMODE) != (reads ? O_WRONLY : O_RDONLY);
    return may_wait ? transfer(fd, reads ? try_read : try_write, message, 0) : -EOPNOTSUPP;
}

static ssize_t transfer_vector(int fd, const struct iovec *parts, int count, bool reads)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (uint16_t)count};
    if (count > 0 && count <= IOV_MAX && parts != NULL && size_of(&message) != 0) {
        ssize_t result = transfer(fd, reads ? try_receive : try_send, &message, 0);
        if (result != -ENOTSOCK) {
            return weft_hooks_result(result);
        }
        result = transfer_file(fd, &message, reads);
        if (result != -EOPNOTSUPP) {
            return weft_hooks_result(result);
        }
    }
    return reads ? PLAIN(readv)(fd, parts, count) : PLAIN(writev)(fd, parts, count);
}

HOOK ssize_t readv(int fd, const struct iovec *parts, int count)
{
    return weft_can_switch() ? transfer_vector(fd, parts, count, true)
                             : PLAIN(readv)(fd, parts, count);
}

HOOK ssize_t writev(int fd, const struct iovec *parts, int count)
{
    return weft_can_switch() ? transfer_vector(fd, parts, count, false)
                             : PLAIN(writev)(fd, parts, count);
}

HOOK ssize_t read(int fd, void *buffer, size_t size)
{
    return weft_can_switch() && size != 0
               ? transfer_vector(fd, &(struct iovec){buffer, size}, 1, true)
               : PLAIN(read)(fd, buffer, size);
}

HOOK ssize_t write(int fd, const void *buffer, size_t size)
{
    return weft_can_switch() && size != 0
               ? transfer_vector(fd, &(struct iovec){(void *)buffer, size}, 1, false)
               : PLAIN(write)(fd, buffer, size);
}

/* Urgent data and the error queue are never waited for. */
static bool receive_may_park(int flags)
{
    return (flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)) == 0 && weft_can_switch();
}

static bool send_may_park(int flags)
{
    return (flags & MSG_DONTWAIT) == 0 && weft_can_switch();
}

HOOK ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    return receive_may_park(flags) ? weft_hooks_result(transfer(fd, try_receive, message, flags))
                                   : PLAIN(recvmsg)(fd, message, flags);
}

HOOK ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, struct sockaddr *from,
                      socklen_t *from_size)
{
    if (!receive_may_park(flags) || (from != NULL && from_size == NULL)) {
        return PLAIN(recvfrom)(fd, buffer, size, flags, from, from_size);
    }
    struct msghdr message = {.msg_name = from,
                             .msg_namelen = from != NULL ? *from_size : 0,
                             .msg_iov = &(struct iovec){buffer, size},
                             .msg_iovlen = 1};
    ssize_t count = transfer(fd, try_receive, &message, flags);
    if (count >= 0 && from != NULL) {
        *from_size = message.msg_namelen;
    }
    return weft_hooks_result(count);
}

HOOK ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    return receive_may_park(flags) ? recvfrom(fd, buffer, size, flags, NULL, NULL)
                                   : PLAIN(recv)(fd, buffer, size, flags);
}

HOOK ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    return send_may_park(flags)
               ? weft_hooks_result(transfer(fd, try_send, (struct msghdr *)message, flags))
               : PLAIN(sendmsg)(fd, message, flags);
}

HOOK ssize_t sendto(int fd, const void *buffer, size_t size, int flags, const struct sockaddr *to,
                    socklen_t to_size)
{
    struct msghdr message = {.msg_name = (void *)to,
                             .msg_namelen = to_size,
                             .msg_iov = &(struct iovec){(void *)buffer, size},
                             .msg_iovlen = 1};
    return send_may_park(flags) ? weft_hooks_result(transfer(fd, try_send, &message, flags))
                                : PLAIN(sendto)(fd, buffer, size, flags, to, to_size);
}

HOOK ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    return send_may_park(flags) ? sendto(fd, buffer, size, flags, NULL, 0)
                                : PLAIN(send)(fd, buffer, size, flags);
}

/* What code that was built with _FORTIFY_SOURCE calls. libc's own reports an overflow. */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
HOOK ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    return size <= room ? read(fd, buffer, size) : PLAIN(__read_chk)(fd, buffer, size, room);
}

ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
HOOK ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
    return size <= room ? recv(fd, buffer, size, flags)
                        : PLAIN(__recv_chk)(fd, buffer, size, room, flags);
}

ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                       struct sockaddr *from, socklen_t *from_size);
HOOK ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                            struct sockaddr *from, socklen_t *from_size)
{
    return size <= room ? recvfrom(fd, buffer, size, flags, from, from_size)
                        : PLAIN(__recvfrom_chk)(fd, buffer, size, room, flags, from, from_size);
}

#endif
