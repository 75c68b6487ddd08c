/* Accepting and making connections. */
#include "operation.h"

#include <unistd.h>

struct acceptance {
    struct weft_operation operation;
    weft_fd_t *out;
    struct sockaddr *from;
    socklen_t *from_size;
};

struct connection {
    struct weft_operation operation;
    const struct sockaddr *to;
    socklen_t to_size;
    bool under_way;
};

/* accept(2) passes on errors of a connection that has already failed. The listener is fine. */
static bool is_of_failed_connection(int error)
{
    return error == -ECONNABORTED || error == -EPROTO || error == -ENETDOWN ||
           error == -ENOPROTOOPT || error == -EHOSTDOWN || error == -ENONET ||
           error == -EHOSTUNREACH || error == -ENETUNREACH;
}

static ssize_t try_accept(struct weft_descriptor *listener, struct weft_operation *operation)
{
    const struct acceptance *wanted = WEFT_CONTAINER(operation, struct acceptance, operation);
    int number = WEFT_SYS(
        accept4(listener->number, wanted->from, wanted->from_size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (number < 0) {
        return is_of_failed_connection(number) ? -EINTR : number;
    }
    int error = weft_descriptor_open(wanted->out, number, weft_descriptor_kind(listener));
    if (error != 0) {
        WEFT_SYS(close(number));
    }
    return error;
}

int weft_accept(weft_fd_t listener, weft_fd_t *out, struct sockaddr *from, socklen_t *from_size,
                weft_deadline_t deadline)
{
    if (out == NULL || (from != NULL && from_size == NULL)) {
        return -EINVAL;
    }
    struct acceptance wanted = {{.events = WEFT_READABLE}, out, from, from_size};
    return (int)weft_operation_perform(listener, &wanted.operation, try_accept, deadline);
}

/* Called again, connect(2) tells how the attempt is going, and how it ended. */
static ssize_t try_connect(struct weft_descriptor *descriptor, struct weft_operation *operation)
{
    struct connection *wanted = WEFT_CONTAINER(operation, struct connection, operation);
    int error = WEFT_SYS(connect(descriptor->number, wanted->to, wanted->to_size));
    operation->retry_us =
        error == -EAGAIN ? WEFT_UNANNOUNCED_RETRY_US : 0; /* a full Unix listener */
    if (error == -EINPROGRESS || error == -EALREADY) {
        wanted->under_way = true;
        return -EAGAIN;
    }
    if (error == -ETIMEDOUT) {
        return WEFT_CONNECTION_TIMED_OUT;
    }
    if (error == 0) {
        WEFT_STORE_RELAXED(descriptor->eof_error, 0); /* of an earlier connection */
    }
    return error == -EISCONN && wanted->under_way ? 0 : error;
}

int weft_connect(weft_fd_t fd, const struct sockaddr *to, socklen_t to_size,
                 weft_deadline_t deadline)
{
    struct connection wanted = {{.events = WEFT_WRITABLE, .out_of_turn = true}, to, to_size, false};
    return to != NULL ? (int)weft_operation_perform(fd, &wanted.operation, try_connect, deadline)
                      : -EINVAL;
}
