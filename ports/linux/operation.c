/* Try, wait, try again: the loop under every I/O call, and waiting for readiness itself. */
#include "descriptor.h"

#include <poll.h>

#define UNANNOUNCED_RETRY_US 1000U

/* The result of a wait whose deadline came. */
#define TIME_IS_UP (WEFT_LOOK_AGAIN + 1)

/* A call that would not block must succeed despite an interrupt, so then it has to be tried. */
static bool is_interrupted(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    bool interrupted = vcpu->head.current->pending != 0;
    weft_port_unlock(key);
    return interrupted;
}

/* With `will_wait`, -EAGAIN also means that the vCPU watches for the operation's events. A read
 * that is known to fail is then skipped, which saves a server one system call in three. */
WEFT_INLINE ssize_t try_once(weft_fd_t fd, struct weft_operation *operation, bool will_wait)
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
    if (!predictable || !watch->drained || !will_wait || is_interrupted()) {
        do {
            result = operation->attempt(descriptor, operation);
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

WEFT_INLINE int wait_for_event(weft_fd_t fd, unsigned events, uint64_t deadline)
{
    struct weft_descriptor *descriptor = weft_descriptor_find(fd.number);
    weft_key_t key = weft_port_lock(&descriptor->queue.lock);
    if (descriptor->generation != fd.generation_) {
        weft_port_unlock(key);
        return WEFT_LOOK_AGAIN;
    }
    struct weft_events_request wanted = {.mask = events};
    struct weft_waiter waiter;
    waiter.data = &wanted;
    int error = weft_wait_enlist(&descriptor->queue, key, &waiter);
    return error != 0 ? error : weft_wait_suspend_as(&waiter, TIME_IS_UP, deadline);
}

ssize_t weft_operation_perform(weft_fd_t fd, struct weft_operation *operation,
                               weft_deadline_t deadline)
{
    bool will_wait = deadline.private_ != 0;
    if (will_wait && !weft_port_in_fiber()) {
        return -EPERM;
    }
    /* Relaxed: a stale false is seen through at the next call. */
    if (will_wait && __atomic_load_n(&weft_port_vcpu()->alarm, __ATOMIC_RELAXED)) {
        weft_yield(); /* a tick has passed with no switch */
    }
    for (;;) {
        ssize_t result = try_once(fd, operation, will_wait);
        if (result != -EAGAIN || !will_wait) {
            return result != -EAGAIN ? result : -ETIMEDOUT;
        }
        uint64_t retry = operation->unannounced ? weft_now() + UNANNOUNCED_RETRY_US : UINT64_MAX;
        uint64_t until = retry < deadline.private_ ? retry : deadline.private_;
        int woken = wait_for_event(fd, operation->events, until);
        if (woken < 0) {
            operation->interrupted = true;
            return woken;
        }
        /* It tries once more after the deadline: a busy vCPU may not have heard of an event. */
        will_wait = woken != TIME_IS_UP || until != deadline.private_;
    }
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

int weft_operation_try_case(const weft_case_t *choice, struct weft_operation *operation)
{
    weft_fd_t fd = {descriptor_of(choice)->number, choice->request_.mode};
    operation->events = choice->request_.mask;
    ssize_t result = try_once(fd, operation, weft_port_in_fiber());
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
    struct weft_operation operation = {.attempt = poll_now, .events = events};
    return are_events(events) ? (int)weft_operation_perform(fd, &operation, deadline) : -EINVAL;
}

static int try_ready(weft_case_t *choice)
{
    return weft_operation_try_case(choice, &(struct weft_operation){.attempt = poll_now});
}

weft_case_t weft_case_fd(weft_fd_t fd, unsigned events)
{
    static const struct weft_case_type type = {.attempt = try_ready,
                                               .probe = weft_operation_probe_case,
                                               .kind = WEFT_WAIT_DESCRIPTOR,
                                               .yields = true};
    return weft_operation_case(&type, are_events(events) ? fd : (weft_fd_t){0}, events);
}
