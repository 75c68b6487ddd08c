/* Waiting for readiness itself, and operations as cases of select. */
#include "operation.h"

#include <poll.h>

ssize_t weft_operation_perform(weft_fd_t fd, struct weft_operation *operation,
                               weft_attempt_t attempt, weft_deadline_t deadline)
{
    return weft_operation_perform_inline(fd, operation, attempt, deadline);
}

weft_case_t weft_operation_case(const struct weft_case_type *type, weft_fd_t fd, unsigned events)
{
    struct weft_descriptor *descriptor =
        fd.generation_ != 0 ? weft_descriptor_find(fd.number) : NULL;
    return (weft_case_t){.type_ = type,
                         .queue_ = descriptor != NULL ? &descriptor->queue : NULL,
                         .request_ = {.mask = events, .mode = fd.generation_}};
}

static const struct weft_descriptor *descriptor_of(const weft_case_t *choice)
{
    return WEFT_CONTAINER(choice->queue_, struct weft_descriptor, queue);
}

int weft_operation_try_case(const weft_case_t *choice, weft_attempt_t attempt)
{
    weft_fd_t fd = {descriptor_of(choice)->number, choice->request_.mode};
    struct weft_operation operation = {.events = choice->request_.mask};
    ssize_t result = weft_operation_try(fd, &operation, attempt, weft_in_fiber());
    return result == -EAGAIN ? -ETIMEDOUT : result < 0 ? (int)result : 0;
}

int weft_operation_probe_case(const weft_case_t *choice)
{
    return descriptor_of(choice)->generation != choice->request_.mode;
}

static ssize_t poll_now(struct weft_descriptor *descriptor, struct weft_operation *operation)
{
    struct pollfd polled = {.fd = descriptor->number};
    polled.events = (short)(((operation->events & WEFT_READABLE) != 0 ? POLLIN : 0) |
                            ((operation->events & WEFT_WRITABLE) != 0 ? POLLOUT : 0));
    int count = WEFT_SYS(poll(&polled, 1, 0));
    if (count <= 0) {
        return count != 0 ? count : -EAGAIN;
    }
    if ((polled.revents & POLLNVAL) != 0) {
        return -EBADF;
    }
    unsigned ready = (polled.revents & ~POLLOUT) != 0 ? WEFT_READABLE : 0;
    ready |= (polled.revents & ~POLLIN) != 0 ? WEFT_WRITABLE : 0;
    return ready & operation->events;
}

static bool are_events(unsigned events)
{
    return events != 0 && events <= (WEFT_READABLE | WEFT_WRITABLE);
}

int weft_fd_wait(weft_fd_t fd, unsigned events, weft_deadline_t deadline)
{
    struct weft_operation operation = {.events = events};
    return are_events(events) ? (int)weft_operation_perform(fd, &operation, poll_now, deadline)
                              : -EINVAL;
}

static int try_ready(weft_case_t *choice)
{
    return weft_operation_try_case(choice, poll_now);
}

weft_case_t weft_case_fd(weft_fd_t fd, unsigned events)
{
    static const struct weft_case_type type = {.attempt = try_ready,
                                               .probe = weft_operation_probe_case,
                                               .kind = WEFT_WAIT_DESCRIPTOR,
                                               .yields = true};
    return weft_operation_case(&type, are_events(events) ? fd : (weft_fd_t){0}, events);
}
