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
    size_t plain_read;                  /* the size asked for, if this is a read with no flags */
    struct weft_fd_queue *waited_in;    /* NULL until it has waited */
    struct weft_events_request request; /* its waiter's data */
    bool only_watches;                  /* it takes nothing from the descriptor, and adds nothing */
    bool out_of_turn; /* it can succeed where others that want its events cannot */
    bool is_signal;
    unsigned retry_us; /* set by a try: unless 0, no event may come, so it is repeated that soon */
    bool interrupted;  /* the result is that of a failed wait */
};

/* A whole call. */
ssize_t weft_operation_perform(weft_fd_t fd, struct weft_operation *operation,
                               weft_attempt_t attempt, weft_deadline_t deadline);

/* For a case of select that takes effect by an operation: its making, attempt and probe. */
weft_case_t weft_operation_case(const struct weft_case_type *type, weft_fd_t fd, unsigned events);
int weft_operation_try_case(const weft_case_t *choice, weft_attempt_t attempt);
int weft_operation_probe_case(const weft_case_t *choice);

/* The deadline's own -ETIMEDOUT must not be mistaken for that of a connection. */
#define WEFT_CONNECTION_TIMED_OUT (-ECONNABORTED)

/* For room in the queue of a Unix socket, which epoll does not announce. */
#define WEFT_UNANNOUNCED_RETRY_US 1000U

WEFT_INLINE struct weft_fd_queue *weft_operation_queue(struct weft_descriptor *descriptor,
                                                       const struct weft_operation *operation)
{
    bool reads = (operation->events & ~WEFT_HANG_UP) == WEFT_READABLE;
    bool takes_turns = !operation->out_of_turn && (reads || operation->events == WEFT_WRITABLE);
    return &descriptor->queues[!takes_turns ? WEFT_FD_OTHERS
                               : reads      ? WEFT_FD_READERS
                                            : WEFT_FD_WRITERS];
}

/* Whether a call that has just begun goes behind another of its vCPU. One that would not block
 * must succeed despite an interrupt, so with one due it does not. */
bool weft_operation_must_queue(weft_fd_t fd, const struct weft_operation *operation);

/* The system call, on a descriptor that stays open meanwhile. With `will_wait`, -EAGAIN also means
 * that the vCPU watches for the operation's events. */
WEFT_INLINE ssize_t weft_operation_try(weft_fd_t fd, struct weft_operation *operation,
                                       weft_attempt_t attempt, bool will_wait)
{
    struct weft_descriptor *descriptor = weft_descriptor_look_up(fd);
    if (descriptor == NULL) {
        return -EBADF;
    }
    struct weft_watch *watch = weft_poller_find(fd);
    bool is_watched = watch != NULL && (operation->events & ~(unsigned)watch->events) == 0;
    bool predictable = operation->plain_read != 0 && is_watched && !watch->has_had_exception &&
                       weft_descriptor_kind(descriptor) == WEFT_FD_TCP;
    bool is_new = will_wait && operation->waited_in == NULL;
    bool is_shared =
        is_new && WEFT_LOAD_RELAXED(weft_operation_queue(descriptor, operation)->in_use);
    operation->retry_us = 0;
    if (watch != NULL) {
        watch->unused_events = 0;
        watch->last_user = weft_current();
        watch->last_request = &operation->request;
    }
    if (is_new && !is_shared && predictable && watch->drained && weft_skip_read(watch)) {
        return -EAGAIN;
    }
    ssize_t result = weft_descriptor_enter(descriptor, fd) ? -EAGAIN : -EBADF;
    if (result == -EAGAIN &&
        !(WEFT_UNLIKELY(is_shared) && weft_operation_must_queue(fd, operation))) {
        do {
            result = attempt(descriptor, operation);
        } while (result == -EINTR);
        if (predictable) {
            watch->drained = result > 0 && (size_t)result < operation->plain_read;
        }
    }
    if (result == -EAGAIN && will_wait && !is_watched) {
        int error = weft_poller_watch(fd, operation->events);
        result = error != 0 ? error : result;
    }
    weft_descriptor_leave(descriptor);
    return result;
}

/* Returns WEFT_LOOK_AGAIN, WEFT_TIME_IS_UP or the error of an interrupt. */
int weft_operation_wait(weft_fd_t fd, struct weft_operation *operation, uint64_t deadline);

/* What a fiber that waits in an I/O call touches when it resumes: Weft's frames, and a little. */
#define WEFT_RESUME_LINES 10

/* Among many connections, a fiber's memory has left the caches by its next turn. A system call
 * takes long enough to fetch the next fiber's frames, and the control block of the one after. */
WEFT_INLINE void weft_operation_prefetch_next(void)
{
    struct weft_waiter *next = weft_current()->waiter.next;
    const char *frames = weft_block_of(WEFT_CONTAINER(next, struct weft_fiber, waiter))->port.sp;
#pragma GCC unroll 16
    for (ptrdiff_t line = -1; line < WEFT_RESUME_LINES; line++) {
        __builtin_prefetch(frames + line * WEFT_CACHE_LINE);
    }
    weft_prefetch_fiber(WEFT_CONTAINER(next->next, struct weft_fiber, waiter));
}

/* A call, or one step of it: the caller keeps its turn until weft_operation_end. Inline for the hot
 * calls: after a system call, each return and each call through a pointer is likely to be
 * mispredicted. */
WEFT_INLINE ssize_t weft_operation_step(weft_fd_t fd, struct weft_operation *operation,
                                        weft_attempt_t attempt, weft_deadline_t deadline)
{
    bool will_wait = deadline.private_ != 0;
    if (will_wait && !weft_in_fiber()) {
        return -EPERM;
    }
    if (will_wait && weft_tick_is_pending() && !weft_operation_must_queue(fd, operation)) {
        weft_yield();
    }
    if (will_wait) {
        weft_operation_prefetch_next();
    }
    for (;;) {
        ssize_t result = weft_operation_try(fd, operation, attempt, will_wait);
        if (result != -EAGAIN || !will_wait) {
            return result != -EAGAIN ? result : -ETIMEDOUT;
        }
        uint64_t retry = operation->retry_us != 0 ? weft_now() + operation->retry_us : UINT64_MAX;
        uint64_t until = retry < deadline.private_ ? retry : deadline.private_;
        int woken = weft_operation_wait(fd, operation, until);
        if (woken < 0) {
            operation->interrupted = true;
            return woken;
        }
        /* It tries once more after the deadline: a busy vCPU may not have heard of an event. */
        will_wait = woken != WEFT_TIME_IS_UP || until != deadline.private_;
    }
}

WEFT_INLINE void weft_operation_end(const struct weft_operation *operation)
{
    if (operation->waited_in != NULL && operation->waited_in->role != WEFT_FD_OTHERS) {
        weft_turn_pass_on(operation->waited_in);
    }
}

#endif
