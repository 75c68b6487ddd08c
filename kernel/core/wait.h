/* The one blocking primitive, beyond the part in <weft/private/inline.h>.
 *
 * Under an object's lock, a fiber moves its own waiter from the run queue to the object's queue.
 * Whoever then clears its `wait` field, under its vCPU's lock, has won the wait: that cause alone
 * supplies the result, and the waiter has left the queue before the fiber runs again. */
#ifndef WEFT_CORE_WAIT_H
#define WEFT_CORE_WAIT_H

#include "fiber.h"
#include "wait_queue.h"

/* Values of a fiber's `result` that are no errno value, since an interrupt may carry any of those.
 */
#define WEFT_UNINTERRUPTIBLE 2
#define WEFT_EXPIRED INT32_MIN
/* For a waker that hands nothing over: the fiber must try the object again. */
#define WEFT_LOOK_AGAIN 1

/* The wait that the caller is about to begin cannot be interrupted. */
WEFT_INLINE void weft_wait_make_uninterruptible(void)
{
    weft_current()->result = WEFT_UNINTERRUPTIBLE;
}

/* For a fiber that waits. */
WEFT_INLINE bool weft_wait_is_uninterruptible(const struct weft_fiber *fiber)
{
    return fiber->result == WEFT_UNINTERRUPTIBLE;
}

WEFT_INLINE int weft_wait_uninterruptibly(struct weft_waitq *queue, weft_key_t key)
{
    weft_wait_make_uninterruptible();
    return weft_wait(queue, key);
}

/* Whether the caller's last wait was ended by its deadline, and not by an interrupt whose code is
 * ETIMEDOUT. WEFT_NO_WAIT makes no wait. */
WEFT_INLINE bool weft_wait_expired(void)
{
    return weft_current()->result == WEFT_EXPIRED;
}

/* Under the queue's lock, once its `wait` is set. Moves the head of a ring to the queue. */
WEFT_INLINE void weft_wait_link(struct weft_waitq *queue, struct weft_fiber *fiber,
                                struct weft_vcpu *vcpu)
{
    weft_runq_remove(vcpu, fiber, true);
    weft_waitq_insert(queue, &fiber->waiter, fiber->priority_bit);
}

/* A wait in two halves, for a caller that must do something once it is in the queue. The first
 * releases the lock. If it returns 0, the caller holds preemption off, may do anything that does
 * not block, and must then call the second, whose deadline is not 0. */
int weft_wait_begin(struct weft_waitq *queue, weft_key_t key);
int weft_wait_finish(uint64_t deadline);

/* Under the queue's lock, as weft_waitq_wake_first. */
struct weft_fiber *weft_waitq_wake(struct weft_waitq *queue, struct weft_waiter *waiter,
                                   int result);
/* Releases the lock. */
void weft_waitq_wake_all(struct weft_waitq *queue, weft_key_t key, int result);
/* Takes the lock itself. Removes the waiter of a wait that is over, unless a waker has. */
void weft_waitq_withdraw(struct weft_waitq *queue, struct weft_waiter *waiter);

/* Under the lock of its vCPU, for a fiber that waits. Ends the wait from outside its object. Once
 * the lock is released, the caller goes on to weft_remote_flush. */
void weft_wait_cancel_locked(struct weft_fiber *fiber, int result, enum weft_wake_cause cause);
/* All of that for a fiber of the caller's vCPU, unless another cause has won. */
void weft_wait_cancel(struct weft_fiber *fiber, int result);

/* Weak: no fiber is stealable unless a scheduler is linked. weft_wait_timed for one that is. */
int weft_wait_stealably(struct weft_waitq *queue, weft_key_t key, uint64_t deadline)
    __attribute__((weak));

/* Weak. Takes back what the owner of a mutex has inherited from waiters that have given up. */
void weft_mutex_disinherit(struct weft_waitq *queue) __attribute__((weak));

/* Weak: no interrupt is pending unless the program can send one. Returns the result of the wait
 * that it forbids. */
int weft_interrupt_deliver(void) __attribute__((weak));

#endif
