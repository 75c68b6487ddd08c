/* The one blocking primitive.
 *
 * A fiber enlists in an object's queue and suspends. Whoever clears its `wait` field under its
 * vCPU's lock has claimed it: that cause alone supplies the result and wakes it. A waker claims
 * under the object's lock and wakes after releasing it, so it never touches an object that the
 * woken fiber may have freed. A waiter that lost to another cause stays linked until its fiber
 * withdraws it or a waker drops it. */
#ifndef WEFT_WAIT_H
#define WEFT_WAIT_H

#include "fiber.h"
#include "waitq.h"

/* What a deadline wakes with. It is no errno value, since an interrupt may carry any of those. */
#define WEFT_EXPIRED INT32_MIN

/* A wait that ends with this has its caller try the object again. A select with no case as its
 * winner attempts each again, and does not switch between those attempts and enlisting. */
#define WEFT_LOOK_AGAIN 1

/* For `at_deadline`, where the result must differ from any interrupt's code. */
#define WEFT_TIME_IS_UP 2

/* Whether enlisting lets ISRs in before the waiter is in the queue, to keep masked stretches short.
 * A build for size does without, and so does a port whose ISRs are threads. */
#define WEFT_WAIT_PAUSES (WEFT_FOR_SPEED && !WEFT_PORT_MANY_VCPUS)

/* Whether an ISR has made the object available in those pauses. It runs in one step with joining
 * the queue. */
typedef bool (*weft_retest_t)(struct weft_waitq *queue, void *data);

WEFT_INLINE bool weft_wait_looks_again(int result)
{
    return WEFT_WAIT_PAUSES && result == WEFT_LOOK_AGAIN;
}

/* Releases the queue's lock. On success the caller has left the run queue and must suspend. It may
 * do anything in between that does not block. No ISR may make the object available. */
int weft_wait_enlist(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);

/* Returns the result of the wait, which is `at_deadline` if that comes first. Leaves `waiter` in
 * no queue. */
int weft_wait_suspend_as(struct weft_waiter *waiter, int at_deadline, uint64_t deadline);

WEFT_INLINE int weft_wait_suspend(struct weft_waiter *waiter, uint64_t deadline)
{
    return weft_wait_suspend_as(waiter, -ETIMEDOUT, deadline);
}

/* Both enlist and suspend. The first gives WEFT_LOOK_AGAIN if `retest`, unless NULL, says so. The
 * second spares a build with no pauses that argument. */
int weft_wait_with_retest(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data,
                          weft_retest_t retest);
int weft_wait_until(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data);

/* Releases the queue's lock, and waits for a waker, the deadline or an interrupt. */
WEFT_INLINE int weft_wait_unless(struct weft_waitq *queue, weft_key_t key, weft_deadline_t deadline,
                                 void *data, weft_retest_t retest)
{
    int result;
    if (weft_wait_quickly(weft_port_vcpu_head(), queue, key, deadline, data, &result)) {
        return result;
    }
    if (!WEFT_WAIT_PAUSES) {
        return weft_wait_until(queue, key, deadline.private_, data);
    }
    weft_port_pause(key); /* the attempt has used up this stretch */
    return weft_wait_with_retest(queue, key, deadline.private_, data, retest);
}

WEFT_INLINE int weft_wait(struct weft_waitq *queue, weft_key_t key, weft_deadline_t deadline,
                          void *data)
{
    return weft_wait_unless(queue, key, deadline, data, NULL);
}

/* Takes the lock itself. Removes the waiter of a wait that has ended, if it is still linked. */
void weft_wait_withdraw(struct weft_waiter *waiter);

/* Weak: no interrupt is pending unless the program can send one. Takes the vCPU's lock itself, and
 * returns the result of a wait that an interrupt or shutdown forbids. */
int weft_interrupt_deliver(struct weft_fiber *self) __attribute__((weak));

/* The calling fiber's waits between these two cannot be interrupted. */
WEFT_INLINE struct weft_fiber *weft_wait_steadfastly(void)
{
    struct weft_fiber *self = weft_port_vcpu()->head.current;
    self->traits |= WEFT_TRAIT_STEADFAST;
    return self;
}

WEFT_INLINE void weft_wait_normally(struct weft_fiber *self)
{
    self->traits &= (uint8_t)~WEFT_TRAIT_STEADFAST;
}

/* Under the lock of the fiber's `vcpu`. */
WEFT_INLINE bool weft_fiber_claim(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(fiber->wait == NULL)) {
        return false;
    }
    fiber->wait = NULL;
    if (WEFT_PORT_MANY_VCPUS && vcpu != weft_port_vcpu()) {
        WEFT_PUBLISH(fiber->chain, fiber); /* its owner runs on, and must not think it queued */
    }
    return true;
}

/* Under the queue's lock. Returns the waiter's fiber if that is now the caller's, or else NULL.
 * Either way the caller goes on to weft_waitq_dismiss, having first updated its object. */
WEFT_HOT struct weft_fiber *weft_waiter_claim(struct weft_waiter *waiter)
{
    struct weft_fiber *fiber = waiter->fiber;
    weft_key_t key;
    bool won = weft_fiber_claim(weft_fiber_lock_inner(fiber, &key), fiber);
    if (won) {
        waiter->queue = NULL;
    }
    weft_port_unlock_among_fibers(key);
    return won ? fiber : NULL;
}

/* Removes the waiter between two pauses, unless an ISR has dropped it in the first. Returns whether
 * `claimed`, the result of weft_waiter_claim, is a fiber. */
bool weft_waitq_dismiss(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter,
                        struct weft_fiber *claimed);

/* Both steps, for an object that has nothing to update. */
bool weft_waitq_pick(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);

/* Under the queue's lock. Picks the first waiter that can be claimed, or returns NULL. It may have
 * paused, so the caller reads the object's state afterwards. */
struct weft_waiter *weft_waitq_claim(struct weft_waitq *queue, weft_key_t key);

/* Releases the lock of `key`, and wakes with `result` the fibers that weft_chain_append has
 * collected in `claimed`, which may be NULL. */
void weft_wake_chain(weft_key_t key, struct weft_fiber *claimed, int result);

/* Under the queue's lock, which it releases. */
void weft_waitq_wake_all(struct weft_waitq *queue, weft_key_t key, int result);

/* Ends the wait of a fiber of the caller's vCPU with `result`, unless another cause has won. */
void weft_wait_cancel(struct weft_fiber *fiber, int result);

/* Anywhere, under the lock of the fiber's `vcpu`. Turns shutdown on, and returns whether the caller
 * has claimed the fiber and must wake it with -ECANCELED. */
bool weft_shutdown_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber);

#endif
