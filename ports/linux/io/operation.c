/* Waiting for readiness itself, and operations as cases of select. */
#include "operation.h"

#include <poll.h>

bool weft_operation_must_queue(weft_fd_t fd, const struct weft_operation *operation)
{
    struct weft_descriptor *descriptor = weft_descriptor_look_up(fd);
    return operation->waited_in == NULL && !operation->only_watches && !operation->out_of_turn &&
           descriptor != NULL &&
           weft_turn_is_anothers(weft_operation_queue(descriptor, operation)) &&
           !weft_interrupt_is_due();
}

/* Under the queue's lock, which the caller is about to join. False if the handle is stale. */
static bool prepare_to_wait(struct weft_fd_queue *queue, uint32_t generation, unsigned events)
{
    if (WEFT_LOAD_RELAXED(weft_descriptor_of(queue)->generation) != generation) {
        return false;
    }
    if (queue->fiber == weft_current()) {
        queue->state = WEFT_TURN_FREE;
    }
    queue->wanted |= (uint8_t)events;
    WEFT_STORE_RELAXED(queue->in_use, true);
    return true;
}

/* As weft_wait_until, but ahead of the caller's equals. */
static int wait_at_front(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data)
{
    struct weft_waiter *waiter = &weft_current()->waiter;
    waiter->data = data;
    int refusal = weft_wait_begin(queue, key);
    if (refusal != 0) {
        return refusal;
    }
    key = weft_port_lock(&queue->lock);
    weft_waitq_promote(queue, waiter);
    weft_port_unlock(key);
    return weft_wait_finish(deadline);
}

int weft_operation_wait(weft_fd_t fd, struct weft_operation *operation, uint64_t deadline)
{
    struct weft_fd_queue *queue = weft_operation_queue(weft_descriptor_find(fd.number), operation);
    weft_key_t key = weft_port_lock(&queue->waiters.lock);
    if (!prepare_to_wait(queue, fd.generation_, operation->events)) {
        weft_port_unlock(key);
        return WEFT_LOOK_AGAIN;
    }
    bool keeps_place = operation->waited_in != NULL && queue->waiters.first != NULL;
    operation->waited_in = queue;
    queue->waiters.kind = operation->is_signal ? WEFT_WAIT_SIGNAL : WEFT_WAIT_DESCRIPTOR;
    operation->request.mask = operation->events | (operation->only_watches ? 0 : WEFT_FD_TRANSFERS);
    int result =
        keeps_place && queue->role != WEFT_FD_OTHERS
            ? wait_at_front(&queue->waiters, key, deadline, &operation->request)
            : weft_wait_until(&queue->waiters, key, weft_at(deadline), &operation->request);
    return result == -ETIMEDOUT && weft_wait_expired() ? WEFT_TIME_IS_UP : result;
}

ssize_t weft_operation_perform(weft_fd_t fd, struct weft_operation *operation,
                               weft_attempt_t attempt, weft_deadline_t deadline)
{
    ssize_t result = weft_operation_step(fd, operation, attempt, deadline);
    weft_operation_end(operation);
    return result;
}

weft_case_t weft_operation_case(const struct weft_case_type *type, weft_fd_t fd, unsigned events)
{
    struct weft_descriptor *descriptor =
        fd.generation_ != 0 ? weft_descriptor_find(fd.number) : NULL;
    const struct weft_operation operation = {.events = events};
    return (weft_case_t){.type_ = type,
                         .queue_ = descriptor != NULL
                                       ? &weft_operation_queue(descriptor, &operation)->waiters
                                       : NULL,
                         .request_ = {.mask = events, .mode = fd.generation_}};
}

static struct weft_fd_queue *queue_of(const weft_case_t *choice)
{
    return WEFT_CONTAINER(choice->queue_, struct weft_fd_queue, waiters);
}

int weft_operation_try_case(const weft_case_t *choice, weft_attempt_t attempt)
{
    struct weft_fd_queue *queue = queue_of(choice);
    weft_fd_t fd = {weft_descriptor_of(queue)->number, choice->request_.mode};
    struct weft_operation operation = {.events = choice->request_.mask, .only_watches = true};
    ssize_t result = weft_operation_try(fd, &operation, attempt, weft_in_fiber());
    if (weft_in_fiber() && WEFT_LOAD_RELAXED(queue->in_use)) {
        weft_turn_end_for_case(queue, result == -EAGAIN);
    }
    return result == -EAGAIN ? -ETIMEDOUT : result < 0 ? (int)result : 0;
}

int weft_operation_probe_case(const weft_case_t *choice)
{
    struct weft_fd_queue *queue = queue_of(choice);
    bool was_first = queue->state == WEFT_TURN_RETURNED && queue->fiber == weft_current();
    if (!prepare_to_wait(queue, choice->request_.mode, choice->request_.mask)) {
        return 1;
    }
    return was_first ? WEFT_KEEP_PLACE : 0;
}

static ssize_t poll_now(struct weft_descriptor *descriptor, struct weft_operation *operation)
{
    const int failed = POLLERR | POLLHUP;
    struct pollfd polled = {.fd = descriptor->number};
    polled.events = (short)(((operation->events & WEFT_READABLE) != 0 ? POLLIN : 0) |
                            ((operation->events & WEFT_WRITABLE) != 0 ? POLLOUT : 0) |
                            ((operation->events & WEFT_HANG_UP) != 0 ? POLLRDHUP : 0));
    int count = WEFT_SYS(poll(&polled, 1, 0));
    if (count <= 0) {
        return count != 0 ? count : -EAGAIN;
    }
    if ((polled.revents & POLLNVAL) != 0) {
        return -EBADF;
    }
    unsigned ready = (polled.revents & (failed | POLLIN)) != 0 ? WEFT_READABLE : 0;
    ready |= (polled.revents & (failed | POLLOUT)) != 0 ? WEFT_WRITABLE : 0;
    /* On a socket, POLLERR alone is a message in the error queue, or an error that passes. */
    int gone = weft_descriptor_kind(descriptor) < WEFT_FD_MESSAGES ? failed : POLLHUP | POLLRDHUP;
    ready |= (polled.revents & gone) != 0 ? WEFT_HANG_UP : 0;
    return (ready & operation->events) != 0 ? (ssize_t)(ready & operation->events) : -EAGAIN;
}

static bool are_events(unsigned events)
{
    return events != 0 && (events & ~WEFT_FD_EVENTS) == 0;
}

int weft_fd_wait(weft_fd_t fd, unsigned events, weft_deadline_t deadline)
{
    struct weft_operation operation = {.events = events, .only_watches = true};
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
