/* Private: the blocking primitive, as inline fast paths use it. */
#ifndef WEFT_PRIVATE_BLOCK_H
#define WEFT_PRIVATE_BLOCK_H

#include <weft/private/quick.h>
#include <weft/time.h>

WEFT_BEGIN_C

/* Takes the lock itself. Ends a wait that was woken with a result other than 0. */
int weft_wait_fail(struct weft_waiter *waiter, int result);

/* Under the queue's lock. In the usual case it releases that, waits until a waker, the deadline or
 * an interrupt supplies the result, and stores it. Otherwise it does nothing and returns false. */
WEFT_INLINE bool weft_wait_quickly(struct weft_vcpu_head *vcpu, struct weft_waitq *queue,
                                   weft_key_t key, weft_deadline_t deadline, void *data, int *out)
{
    struct weft_waiter waiter;
    weft_ringed_t self = WEFT_ZERO;
    if (__builtin_constant_p(data == NULL) == 0 || data != NULL) {
        waiter.data = data;
    }
    if (WEFT_QUICK && deadline.private_ == 0) {
        weft_port_unlock(key);
        *out = -ETIMEDOUT;
        return true;
    }
    if (!weft_quick_enlist(vcpu, queue, key, &waiter, &self)) {
        return false;
    }
    int result = deadline.private_ == UINT64_MAX
                     ? weft_quick_leave(vcpu, self)
                     : weft_quick_leave_until(self.fiber, deadline.private_);
    *out = WEFT_LIKELY(result == 0) ? 0 : weft_wait_fail(&waiter, result);
    return true;
}

/* Only a fiber may offer to wait, whether or not it would have to. These need no lock. */
WEFT_INLINE bool weft_deadline_misplaced_on(const struct weft_vcpu_head *vcpu,
                                            weft_deadline_t deadline)
{
    return WEFT_CHECKS && !weft_is_fiber(vcpu) && deadline.private_ != 0;
}

WEFT_INLINE bool weft_deadline_misplaced(weft_deadline_t deadline)
{
    return weft_deadline_misplaced_on(weft_port_vcpu_head(), deadline);
}

WEFT_END_C

#endif
