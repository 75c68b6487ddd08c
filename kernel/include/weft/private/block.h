/* Private: the blocking primitive, as inline fast paths use it. Every function here is entered
 * with the queue's lock held, and releases it. */
#ifndef WEFT_PRIVATE_BLOCK_H
#define WEFT_PRIVATE_BLOCK_H

#include <weft/private/layout.h>
#include <weft/private/port_context.h>
#include <weft/time.h>

WEFT_BEGIN_C

int weft_wait_forever(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);
int weft_wait_until(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data);

/* Takes the lock itself. Removes the waiter of a failed wait, unless a waker has dropped it. */
void weft_wait_withdraw(struct weft_waiter *waiter);

/* Parks the caller in `queue` until a waker, the deadline or an interrupt supplies the result.
 * Without a deadline the waiter lives in the caller's frame, so the switch is a tail call and the
 * fiber resumes here with no return for the CPU to mispredict. */
WEFT_INLINE int weft_wait(struct weft_waitq *queue, weft_key_t key, weft_deadline_t deadline,
                          void *data)
{
    if (!WEFT_FOR_SPEED || deadline.private_ != UINT64_MAX) {
        return weft_wait_until(queue, key, deadline.private_, data);
    }
    struct weft_waiter waiter;
    if (!__builtin_constant_p(data == NULL) || data != NULL) {
        waiter.data = data;
    }
    int result = weft_wait_forever(queue, key, &waiter);
    if (WEFT_UNLIKELY(result != 0)) {
        weft_wait_withdraw(&waiter);
    }
    return result;
}

/* Only a fiber may offer to wait, whether or not it would have to. Needs no lock. */
WEFT_INLINE bool weft_deadline_misplaced(weft_deadline_t deadline)
{
    return WEFT_CHECKS && WEFT_UNLIKELY(!weft_port_in_fiber()) && deadline.private_ != 0;
}

WEFT_END_C

#endif
