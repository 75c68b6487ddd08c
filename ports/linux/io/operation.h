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
    size_t plain_read;               /* the size asked for, if this is a read with no flags */
    struct weft_fd_queue *waited_in; /* NULL until it has waited */
    bool only_watches;               /* it takes nothing from the descriptor, and adds nothing */
    bool out_of_turn;                /* it can succeed where others that want its events cannot */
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

/* For a read that was left out on a guess. */
#define WEFT_GUESS_RETRY_US 10000U

/* After a short read the next will most likely fail, and leaving it out saves a server one system
 * call in three. Urgent data that the program has taken itself, and SO_RCVLOWAT, can hide bytes
 * from epoll, so such a read is still made if no event comes. That costs a wake-up, so it only pays
 * on a busy vCPU: this says whether the caller's is one. */
bool weft_operation_guess_pays(void);

WEFT_INLINE struct weft_fd_queue *weft_operation_queue(struct weft_descriptor *descriptor,
                                                       const struct weft_operation *operation)
{
    bool reads = (operation->events & ~WEFT_HANG_UP) == WEFT_READABLE;
    bool takes_turns = !operation->out_of_turn && (reads || operation->events == WEFT_WRITABLE);
    return &descriptor->queues[!takes_turns ? WEFT_FD_OTHERS
                               : reads      ? WEFT_FD_READERS
                                            : WEFT_FD_WRITERS];
}

/* Whether a call that has just begun goes behind another of its vCPU. */
bool weft_operation_must_queue(weft_fd_t fd, const struct weft_operation *operation);

/* Whether a call that may wait goes straight to that. One that would not block must succeed despite
 * an interrupt, so then it has to be tried. */
WEFT_INLINE bool weft_operation_waits_untried(weft_fd_t fd, struct weft_descriptor *descriptor,
                                              struct weft_operation *operation, bool drained)
{
    if (WEFT_UNLIKELY(WEFT_LOAD_RELAXED(weft_operation_queue(descriptor, operation)->in_use))) {
        return weft_operation_must_queue(fd, operation);
    }
    bool guesses = drained && operation->waited_in == NULL && weft_operation_guess_pays() &&
                   !weft_interrupt_is_due();
    operation->retry_us = guesses ? WEFT_GUESS_RETRY_US : 0;
    return guesses;
}

/* With `will_wait`, -EAGAIN also means that the vCPU watches for the operation's events. */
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
    operation->retry_us = 0;
    if (!will_wait ||
        !weft_operation_waits_untried(fd, descriptor, operation, predictable && watch->drained)) {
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

/* Returns WEFT_LOOK_AGAIN, WEFT_TIME_IS_UP or the error of an interrupt. */
int weft_operation_wait(weft_fd_t fd, struct weft_operation *operation, uint64_t deadline);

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
    if (will_wait && weft_vcpu_alarm_is_pending() && !weft_operation_must_queue(fd, operation)) {
        weft_yield(); /* a tick has passed with no switch */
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
