/* Reading and writing in all their forms, each as a message. */
#include "operation.h"

#include <limits.h>

struct transfer {
    struct weft_operation operation;
    struct msghdr message;
    size_t control_room; /* a receive replaces msg_controllen by what it has used */
    int flags;
    bool needs_socket;
    bool reports_flags;
    bool is_stream; /* set by an attempt */
};

static struct transfer *transfer_of(struct weft_operation *operation,
                                    enum weft_descriptor_kind kind)
{
    struct transfer *transfer = WEFT_CONTAINER(operation, struct transfer, operation);
    transfer->is_stream = kind != WEFT_FD_MESSAGES && kind != WEFT_FD_UNIX_MESSAGES;
    return transfer;
}

/* Such a message has a cheaper system call. */
static bool is_one_buffer(const struct msghdr *message)
{
    return message->msg_iovlen == 1 && message->msg_name == NULL && message->msg_control == NULL;
}

/* TCP gives the last two in place of the first if it was told of such trouble meanwhile. */
static bool is_timeout(ssize_t error)
{
    return error == WEFT_CONNECTION_TIMED_OUT || error == -EHOSTUNREACH || error == -ENETUNREACH;
}

/* Once a socket has given its error, it looks as if it had been closed in good order. So reads go
 * on giving a timeout, and a reset that only a writer has seen. */
static WEFT_NOINLINE ssize_t explain_failure(struct weft_descriptor *descriptor, ssize_t result,
                                             bool reads)
{
    result = result == -ETIMEDOUT ? WEFT_CONNECTION_TIMED_OUT : result;
    if (weft_descriptor_kind(descriptor) >= WEFT_FD_STREAM &&
        (is_timeout(result) || (!reads && result == -ECONNRESET))) {
        WEFT_STORE_RELAXED(descriptor->eof_error, (int16_t)result);
    }
    if (result != 0 && result != -EPIPE) {
        return result;
    }
    int pending_error = __atomic_exchange_n(&descriptor->pending_error, 0, __ATOMIC_RELAXED);
    return pending_error != 0     ? pending_error
           : reads && result == 0 ? WEFT_LOAD_RELAXED(descriptor->eof_error)
                                  : result;
}

WEFT_INLINE ssize_t socket_result(struct weft_descriptor *descriptor, ssize_t result, bool reads)
{
    return WEFT_LIKELY(result > 0) || result == -EAGAIN
               ? result
               : explain_failure(descriptor, result, reads);
}

static inline ssize_t try_receive(struct weft_descriptor *descriptor,
                                  struct weft_operation *operation)
{
    enum weft_descriptor_kind kind = weft_descriptor_kind(descriptor);
    struct transfer *transfer = transfer_of(operation, kind);
    struct msghdr *message = &transfer->message;
    const struct iovec *parts = message->msg_iov;
    int number = descriptor->number;
    if (kind < WEFT_FD_MESSAGES && !transfer->needs_socket) {
        return weft_device_read(descriptor, message);
    }
    if (kind == WEFT_FD_TCP && (transfer->flags & MSG_OOB) != 0) {
        /* Reads stop at the urgent mark, of which epoll no longer tells. */
        __atomic_store_n(&descriptor->kind, WEFT_FD_STREAM, __ATOMIC_RELAXED);
    }
    int flags = transfer->flags | MSG_DONTWAIT;
    ssize_t result = WEFT_SYS(is_one_buffer(message) && !transfer->reports_flags
                                  ? recv(number, parts->iov_base, parts->iov_len, flags)
                                  : recvmsg(number, message, flags));
    return socket_result(descriptor, result, true);
}

static inline ssize_t try_send(struct weft_descriptor *descriptor, struct weft_operation *operation)
{
    enum weft_descriptor_kind kind = weft_descriptor_kind(descriptor);
    struct transfer *transfer = transfer_of(operation, kind);
    const struct msghdr *message = &transfer->message;
    const struct iovec *parts = message->msg_iov;
    int number = descriptor->number;
    if (kind < WEFT_FD_MESSAGES && !transfer->needs_socket) {
        return weft_device_write(descriptor, *message);
    }
    if (kind == WEFT_FD_UNIX_MESSAGES && message->msg_name != NULL) {
        operation->retry_us = WEFT_UNANNOUNCED_RETRY_US;
    }
    int flags = transfer->flags | MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t result =
        WEFT_SYS(is_one_buffer(message) ? send(number, parts->iov_base, parts->iov_len, flags)
                                        : sendmsg(number, message, flags));
    /* With TCP Fast Open a send also connects. The rest must not try that again. */
    bool connects = result == -EINPROGRESS || result == -EALREADY;
    if (connects || result >= 0) {
        transfer->flags &= ~MSG_FASTOPEN;
    }
    if (WEFT_UNLIKELY(connects)) {
        WEFT_STORE_RELAXED(descriptor->eof_error, 0); /* of an earlier connection */
    }
    return connects ? -EAGAIN : socket_result(descriptor, result, false);
}

static ssize_t size_of(const struct msghdr *message)
{
    if ((size_t)message->msg_iovlen > IOV_MAX ||
        (message->msg_iov == NULL && message->msg_iovlen != 0)) {
        return -EINVAL;
    }
    ssize_t size = 0;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        if (__builtin_add_overflow(size, message->msg_iov[i].iov_len, &size)) {
            return -EINVAL;
        }
    }
    return size;
}

static bool ends_connection(ssize_t error)
{
    return error == -ECONNRESET || error == -ECONNREFUSED || is_timeout(error);
}

/* The call will return its count, so such an error is kept for the next, as Linux would keep it. */
static ssize_t try_rest(struct weft_descriptor *descriptor, struct weft_operation *operation)
{
    ssize_t result = operation->events == WEFT_READABLE ? try_receive(descriptor, operation)
                                                        : try_send(descriptor, operation);
    if (ends_connection(result)) {
        WEFT_STORE_RELAXED(descriptor->pending_error, (int16_t)result);
    }
    return result;
}

/* Goes on after `done` of `size` bytes. The caller's vector is not changed, so what is left of a
 * part goes by itself. An address, and ancillary data to send, belong to the first call only. A
 * receive adds the flags and ancillary data of each call to `received`. */
static WEFT_NOINLINE ssize_t finish(weft_fd_t fd, struct transfer rest, struct msghdr *received,
                                    ssize_t done, ssize_t size, weft_deadline_t deadline)
{
    struct iovec *part = rest.message.msg_iov;
    const struct iovec *end = part + rest.message.msg_iovlen;
    size_t offset = (size_t)done;
    while (done < size) {
        for (; offset >= part->iov_len; part++) {
            offset -= part->iov_len;
        }
        struct iovec remainder = {(char *)part->iov_base + offset, part->iov_len - offset};
        rest.message = (struct msghdr){.msg_iov = offset != 0 ? &remainder : part,
                                       .msg_iovlen = offset != 0 ? 1 : (uint16_t)(end - part)};
        if (received != NULL && received->msg_control != NULL) {
            rest.message.msg_control = (char *)received->msg_control + received->msg_controllen;
            rest.message.msg_controllen = (socklen_t)(rest.control_room - received->msg_controllen);
        }
        ssize_t result = weft_operation_step(fd, &rest.operation, try_rest, deadline);
        if (result <= 0) {
            if (rest.operation.interrupted) {
                weft_interrupt_keep((int)result);
            }
            break;
        }
        if (received != NULL) {
            received->msg_controllen += rest.message.msg_controllen;
            received->msg_flags |= rest.message.msg_flags;
        }
        done += result;
        offset += (size_t)result;
    }
    weft_operation_end(&rest.operation);
    return done;
}

/* Urgent data and errors are not in the stream, and each Unix receiver has a queue of its own. */
WEFT_INLINE bool is_out_of_turn(weft_fd_t fd, const struct transfer *transfer, bool reads)
{
    if (reads || transfer->message.msg_name == NULL) {
        return reads && (transfer->flags & (MSG_OOB | MSG_ERRQUEUE)) != 0;
    }
    const struct weft_descriptor *descriptor = weft_descriptor_find(fd.number);
    return descriptor != NULL && weft_descriptor_kind(descriptor) == WEFT_FD_UNIX_MESSAGES;
}

WEFT_INLINE ssize_t perform(weft_fd_t fd, struct transfer *transfer, unsigned events,
                            weft_deadline_t deadline)
{
    bool reads = events == WEFT_READABLE;
    bool whole = !reads || (transfer->flags & MSG_WAITALL) != 0;
    ssize_t size = size_of(&transfer->message);
    if (size < 0 || (reads && whole && (transfer->flags & MSG_PEEK) != 0)) {
        return -EINVAL;
    }
    if ((transfer->flags & MSG_DONTWAIT) != 0) {
        deadline = WEFT_NO_WAIT;
    }
    bool is_plain = reads && transfer->flags == 0 && transfer->message.msg_control == NULL;
    transfer->operation =
        (struct weft_operation){.events = events,
                                .plain_read = is_plain ? (size_t)size : 0,
                                .out_of_turn = is_out_of_turn(fd, transfer, reads)};
    ssize_t done =
        weft_operation_step(fd, &transfer->operation, reads ? try_receive : try_send, deadline);
    if (whole && done > 0 && done < size && transfer->is_stream) {
        return finish(fd, *transfer, reads ? &transfer->message : NULL, done, size, deadline);
    }
    weft_operation_end(&transfer->operation);
    return done;
}

/* One copy for all calls but weft_read and weft_write, which have their own. */
static WEFT_NOINLINE ssize_t run(weft_fd_t fd, struct transfer *transfer, unsigned events,
                                 weft_deadline_t deadline)
{
    return perform(fd, transfer, events, deadline);
}

static struct msghdr message_of(const struct iovec *parts, size_t count)
{
    /* musl's field is an int, and too many must not turn into few. */
    return (struct msghdr){.msg_iov = (struct iovec *)parts,
                           .msg_iovlen = (uint16_t)(count <= IOV_MAX ? count : IOV_MAX + 1)};
}

WEFT_NOINLINE ssize_t weft_readv(weft_fd_t fd, const struct iovec *parts, size_t count,
                                 weft_deadline_t deadline)
{
    /* As with read(2), asking for nothing neither waits nor takes a datagram. */
    struct transfer transfer = {.message = message_of(parts, count)};
    if (size_of(&transfer.message) == 0) {
        int error = weft_fd_wait(fd, WEFT_READABLE, WEFT_NO_WAIT);
        return error == -EBADF ? error : 0;
    }
    return run(fd, &transfer, WEFT_READABLE, deadline);
}

__attribute__((flatten)) ssize_t weft_read(weft_fd_t fd, void *buffer, size_t size,
                                           weft_deadline_t deadline)
{
    struct iovec part = {buffer, size};
    struct transfer transfer = {.message = message_of(&part, 1)};
    return size != 0 ? perform(fd, &transfer, WEFT_READABLE, deadline)
                     : weft_readv(fd, &part, 1, deadline);
}

ssize_t weft_writev(weft_fd_t fd, const struct iovec *parts, size_t count, weft_deadline_t deadline)
{
    struct transfer transfer = {.message = message_of(parts, count)};
    return run(fd, &transfer, WEFT_WRITABLE, deadline);
}

__attribute__((flatten)) ssize_t weft_write(weft_fd_t fd, const void *buffer, size_t size,
                                            weft_deadline_t deadline)
{
    struct iovec part = {(void *)buffer, size};
    struct transfer transfer = {.message = message_of(&part, 1)};
    return perform(fd, &transfer, WEFT_WRITABLE, deadline);
}

ssize_t weft_recvmsg(weft_fd_t fd, struct msghdr *message, int flags, weft_deadline_t deadline)
{
    if (message == NULL) {
        return -EINVAL;
    }
    struct transfer transfer = {.message = *message,
                                .control_room = message->msg_controllen,
                                .flags = flags,
                                .needs_socket = true,
                                .reports_flags = true};
    ssize_t result = run(fd, &transfer, WEFT_READABLE, deadline);
    if (result >= 0) {
        *message = transfer.message;
    }
    return result;
}

ssize_t weft_recvfrom(weft_fd_t fd, void *buffer, size_t size, int flags, struct sockaddr *from,
                      socklen_t *from_size, weft_deadline_t deadline)
{
    if (from != NULL && from_size == NULL) {
        return -EINVAL;
    }
    struct iovec part = {buffer, size};
    struct transfer transfer = {
        .message = message_of(&part, 1), .flags = flags, .needs_socket = true};
    transfer.message.msg_name = from;
    transfer.message.msg_namelen = from != NULL ? *from_size : 0;
    ssize_t result = run(fd, &transfer, WEFT_READABLE, deadline);
    if (result >= 0 && from != NULL) {
        *from_size = transfer.message.msg_namelen;
    }
    return result;
}

ssize_t weft_recv(weft_fd_t fd, void *buffer, size_t size, int flags, weft_deadline_t deadline)
{
    return weft_recvfrom(fd, buffer, size, flags, NULL, NULL, deadline);
}

ssize_t weft_sendmsg(weft_fd_t fd, const struct msghdr *message, int flags,
                     weft_deadline_t deadline)
{
    if (message == NULL) {
        return -EINVAL;
    }
    struct transfer transfer = {.message = *message, .flags = flags, .needs_socket = true};
    return run(fd, &transfer, WEFT_WRITABLE, deadline);
}

ssize_t weft_sendto(weft_fd_t fd, const void *buffer, size_t size, int flags,
                    const struct sockaddr *to, socklen_t to_size, weft_deadline_t deadline)
{
    struct iovec part = {(void *)buffer, size};
    struct msghdr message = message_of(&part, 1);
    message.msg_name = (void *)to;
    message.msg_namelen = to_size;
    return weft_sendmsg(fd, &message, flags, deadline);
}

ssize_t weft_send(weft_fd_t fd, const void *buffer, size_t size, int flags,
                  weft_deadline_t deadline)
{
    return weft_sendto(fd, buffer, size, flags, NULL, 0, deadline);
}
