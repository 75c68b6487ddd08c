/* Private: the blocking primitive, as inline fast paths use it. Every function here is entered
 * with the queue's lock held, and releases it. */
#ifndef WEFT_PRIVATE_BLOCK_H
#define WEFT_PRIVATE_BLOCK_H

#include <weft/private/quick.h>
#include <weft/time.h>

WEFT_BEGIN_C

int weft_wait_until(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data);

/* Takes the lock itself. Ends a wait that was woken with a result other than 0. */
int weft_wait_fail(struct weft_waiter *waiter, int result);

/* Parks the caller in `queue` until a waker, the deadline or an interrupt supplies the result. */
WEFT_INLINE int weft_wait_on(struct weft_vcpu_head *vcpu, struct weft_waitq *queue, weft_key_t key,
                             weft_deadline_t deadline, void *data)
{
    struct weft_waiter waiter;
    weft_ringed_t self = WEFT_ZERO;
    if (!__builtin_constant_p(data == NULL) || data != NULL) {
        waiter.data = data;
    }
    if (deadline.private_ != 0 && weft_quick_enlist(vcpu, queue, key, &waiter, &self)) {
        int result = deadline.private_ == UINT64_MAX
                         ? weft_quick_leave(vcpu, self)
                         : weft_quick_leave_until(self.fiber, deadline.private_);
        return WEFT_LIKELY(result == 0) ? 0 : weft_wait_fail(&waiter, result);
    }
    return weft_wait_until(queue, key, deadline.private_, data);
}

WEFT_INLINE int weft_wait(struct weft_waitq *queue, weft_key_t key, weft_deadline_t deadline,
                          void *data)
{
    return weft_wait_on(weft_port_vcpu_head(), queue, key, deadline, data);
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
