/* I/O on sockets, pipes and whatever else epoll can watch. A call blocks only its fiber.
 *
 * A call with a deadline gives -ETIMEDOUT when that passes, -code when interrupted, and -EBADF for
 * a handle that is stale or is closed meanwhile; otherwise what the system call gives, but a
 * connection that has timed out gives -ECONNABORTED. It needs a
 * fiber, or works anywhere with WEFT_NO_WAIT. Unless given WEFT_NO_WAIT it may yield even when it
 * need not wait, so a descriptor that is always ready starves nobody. Any number of fibers on any
 * vCPUs may share a descriptor, and are served by priority, then in order. Nothing here raises
 * SIGPIPE. */
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <weft/select.h>

WEFT_BEGIN_C

/* A handle, which goes by value. It never comes to mean another descriptor that has got the same
 * number. All zero is a stale one. */
typedef struct {
    int number; /* for calls that do not block, such as bind and setsockopt */
    uint32_t generation_;
} weft_fd_t;

#define WEFT_READABLE 1U
#define WEFT_WRITABLE 2U
#define WEFT_HANG_UP 0x10U /* the peer has closed, will send no more, or is lost */

/* Anywhere. Gives an open descriptor's handle, and makes it non-blocking unless it is the same file
 * as stdin, stdout or stderr. An earlier handle for that number becomes stale. On failure the
 * descriptor stays the caller's. */
int weft_fd_open(weft_fd_t *out, int number);

/* Anywhere. socket(2), close-on-exec, and weft_fd_open. */
int weft_socket(weft_fd_t *out, int domain, int type, int protocol);

/* Anywhere. Wakes the descriptor's waiters with -EBADF, and closes it. */
int weft_close(weft_fd_t fd);

/* Anywhere. The same, but leaves it open, with its flags as they are. Returns its number. */
int weft_fd_release(weft_fd_t fd);

/* Waits for any of `events`, and returns those that hold. After an error or a hang-up it is both
 * readable and writable. */
int weft_fd_wait(weft_fd_t fd, unsigned events, weft_deadline_t deadline);

/* The same as a case of weft_select. Its result is 0, or an error such as -EBADF. */
weft_case_t weft_case_fd(weft_fd_t fd, unsigned events);

/* These return as soon as there is anything: a count, or 0 at the end of the stream. */
ssize_t weft_read(weft_fd_t fd, void *buffer, size_t size, weft_deadline_t deadline);
ssize_t weft_readv(weft_fd_t fd, const struct iovec *parts, size_t count, weft_deadline_t deadline);

/* These write everything. If an error, the deadline or an interrupt stops one part of the way, it
 * returns the count so far. The interrupt, or the error of a lost connection, is kept for the next
 * call. */
ssize_t weft_write(weft_fd_t fd, const void *buffer, size_t size, weft_deadline_t deadline);
ssize_t weft_writev(weft_fd_t fd, const struct iovec *parts, size_t count,
                    weft_deadline_t deadline);

/* As weft_read, with the flags of recv(2). On a stream MSG_WAITALL fills the buffer, and stops
 * short as weft_write does; together with MSG_PEEK it gives -EINVAL. It collects the ancillary data
 * of every read that this takes, and sets MSG_CTRUNC if some does not fit. */
ssize_t weft_recv(weft_fd_t fd, void *buffer, size_t size, int flags, weft_deadline_t deadline);
ssize_t weft_recvfrom(weft_fd_t fd, void *buffer, size_t size, int flags, struct sockaddr *from,
                      socklen_t *from_size, weft_deadline_t deadline);
ssize_t weft_recvmsg(weft_fd_t fd, struct msghdr *message, int flags, weft_deadline_t deadline);

/* As weft_write, with the flags of send(2). */
ssize_t weft_send(weft_fd_t fd, const void *buffer, size_t size, int flags,
                  weft_deadline_t deadline);
ssize_t weft_sendto(weft_fd_t fd, const void *buffer, size_t size, int flags,
                    const struct sockaddr *to, socklen_t to_size, weft_deadline_t deadline);
ssize_t weft_sendmsg(weft_fd_t fd, const struct msghdr *message, int flags,
                     weft_deadline_t deadline);

/* The connection is close-on-exec. `from` and `from_size` may be NULL. */
int weft_accept(weft_fd_t listener, weft_fd_t *out, struct sockaddr *from, socklen_t *from_size,
                weft_deadline_t deadline);

/* After a deadline or an interrupt the attempt goes on: call it again, or close the socket. */
int weft_connect(weft_fd_t fd, const struct sockaddr *to, socklen_t to_size,
                 weft_deadline_t deadline);

WEFT_END_C

#endif
