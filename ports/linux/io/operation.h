/* Try, wait, try again: the loop under every I/O call. */
#ifndef WEFT_LINUX_OPERATION_H
#define WEFT_LINUX_OPERATION_H

#include "descriptor.h"

struct weft_operation;

/* The system call, with the descriptor entered. -EAGAIN means that it has to wait. */
typedef ssize_t (*weft_attempt_t)(struct weft_descriptor *descriptor,
                                  struct weft_operation *operation);

struct weft_operation {
    unsigned events;
    size_t plain_read; /* the size asked for, if this is a read with no flags */
    bool unannounced;  /* set by an attempt: no event may come, so it is repeated on a timer */
    bool interrupted;  /* the result is that of a failed wait */
};

ssize_t weft_operation_perform(weft_fd_t fd, struct weft_operation *operation,
                               weft_attempt_t attempt, weft_deadline_t deadline);

/* For a case of select that takes effect by an operation: its making, attempt and probe. */
weft_case_t weft_operation_case(const struct weft_case_type *type, weft_fd_t fd, unsigned events);
int weft_operation_try_case(const weft_case_t *choice, weft_attempt_t attempt);
int weft_operation_probe_case(const weft_case_t *choice);

#define WEFT_UNANNOUNCED_RETRY_US 1000U

/* With `will_wait`, -EAGAIN also means that the vCPU watches for the operation's events. A read
 * that is known to fail is then skipped, which saves a server one system call in three. */
WEFT_INLINE ssize_t weft_operation_try(weft_fd_t fd, struct weft_operation *operation,
                                       weft_attempt_t attempt, bool will_wait)
{
    struct weft_descriptor *descriptor = weft_descriptor_enter(fd);
    if (descriptor == NULL) {
        return -EBADF;
    }
    struct weft_watch *watch = weft_poller_find(fd);
    bool predictable = operation->plain_read != 0 && watch != NULL && !watch->unusual &&
                       (watch->events & WEFT_READABLE) != 0 &&
                       weft_descriptor_kind(descriptor) == WEFT_FD_TCP;
    ssize_t result = -EAGAIN;
    /* A call that would not block must succeed despite an interrupt, so then it has to be tried. */
    if (!predictable || !watch->drained || !will_wait || weft_interrupt_is_due()) {
        do {
            result = attempt(descriptor, operation);
        } while (result == -EINTR);
        if (predictable) {
            watch->drained = result > 0 && (size_t)result < operation->plain_read;
        }
    }
    if (watch != NULL) {
        watch->unheeded = 0;
    }
    if (result == -EAGAIN && will_wait &&
        (watch == NULL || (operation->events & ~(unsigned)watch->events) != 0)) {
        int error = weft_poller_watch(fd, operation->events);
        result = error != 0 ? error : result;
    }
    weft_descriptor_leave(descriptor);
    return result;
}

WEFT_INLINE int weft_operation_wait(weft_fd_t fd, unsigned events, uint64_t deadline)
{
    struct weft_descriptor *descriptor = weft_descriptor_find(fd.number);
    weft_key_t key = weft_port_lock(&descriptor->queue.lock);
    if (descriptor->generation != fd.generation_) {
        weft_port_unlock(key);
        return WEFT_LOOK_AGAIN;
    }
    struct weft_events_request wanted = {.mask = events};
    int result = weft_wait_until(&descriptor->queue, key, weft_at(deadline), &wanted);
    return result == -ETIMEDOUT && weft_wait_expired() ? WEFT_TIME_IS_UP : result;
}

/* Inline for the hot calls: after a system call, each return and each call through a pointer is
 * likely to be mispredicted. */
WEFT_INLINE ssize_t weft_operation_perform_inline(weft_fd_t fd, struct weft_operation *operation,
                                                  weft_attempt_t attempt, weft_deadline_t deadline)
{
    bool will_wait = deadline.private_ != 0;
    if (will_wait && !weft_in_fiber()) {
        return -EPERM;
    }
    if (will_wait && weft_vcpu_alarm_is_pending()) {
        weft_yield(); /* a tick has passed with no switch */
    }
    for (;;) {
        ssize_t result = weft_operation_try(fd, operation, attempt, will_wait);
        if (result != -EAGAIN || !will_wait) {
            return result != -EAGAIN ? result : -ETIMEDOUT;
        }
        uint64_t retry =
            operation->unannounced ? weft_now() + WEFT_UNANNOUNCED_RETRY_US : UINT64_MAX;
        uint64_t until = retry < deadline.private_ ? retry : deadline.private_;
        int woken = weft_operation_wait(fd, operation->events, until);
        if (woken < 0) {
            operation->interrupted = true;
            return woken;
        }
        /* It tries once more after the deadline: a busy vCPU may not have heard of an event. */
        will_wait = woken != WEFT_TIME_IS_UP || until != deadline.private_;
    }
}

#endif
