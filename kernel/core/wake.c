/* The waker's side of the blocking primitive. */
#include "wait.h"

void weft_fiber_make_ready(struct weft_fiber *fiber)
{
    weft_runq_add(weft_port_vcpu(), fiber);
}

/* For a waiter that has just left its queue. Its wait may be over if it is a case of select, or if
 * another thread has cancelled it. */
WEFT_INLINE struct weft_fiber *wake(struct weft_waitq *queue, struct weft_waiter *waiter,
                                    int result)
{
    struct weft_fiber *fiber = waiter->fiber;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_fiber_lock_threads(fiber, &key);
    if (WEFT_PORT_MANY_VCPUS || WEFT_UNLIKELY(waiter != &fiber->waiter)) {
        waiter->prev = NULL;
        if (WEFT_UNLIKELY(fiber->wait == NULL)) {
            weft_vcpu_unlock_threads(key);
            waiter->priority_bit = 0;
            return NULL;
        }
    }
    weft_observe_wake(fiber, result, WEFT_WOKEN_BY_OBJECT);
    fiber->result = result;
    fiber->wait = NULL;
#if WEFT_PORT_MANY_VCPUS
    if (WEFT_UNLIKELY(vcpu != weft_port_vcpu())) {
        queue->must_post = true;
        weft_remote_set_aside(fiber);
        weft_vcpu_unlock_threads(key);
        return fiber;
    }
#endif
    (void)queue;
    weft_vcpu_unlock_threads(key);
    return weft_runq_add(vcpu, fiber);
}

struct weft_fiber *weft_waitq_wake_first(struct weft_waitq *queue)
{
    struct weft_waiter *waiter = queue->first;
    weft_remote_prefetch(waiter);
    weft_waitq_unlink(&queue->first, waiter);
    return wake(queue, waiter, 0);
}

struct weft_fiber *weft_waitq_wake(struct weft_waitq *queue, struct weft_waiter *waiter, int result)
{
    weft_waitq_remove(queue, waiter);
    return wake(queue, waiter, result);
}

void weft_waitq_wake_all(struct weft_waitq *queue, weft_key_t key, int result)
{
    while (queue->first != NULL) {
        weft_waitq_wake(queue, queue->first, result);
        weft_waitq_pause(key);
    }
    weft_waitq_unlock(queue, key);
}

void weft_waitq_withdraw(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    weft_key_t key = weft_port_lock(&queue->lock);
    if (waiter->prev != NULL) {
        weft_waitq_remove(queue, waiter);
        waiter->priority_bit = 0;
    }
    weft_port_unlock(key);
}

void weft_wait_cancel_locked(struct weft_fiber *fiber, int result, enum weft_wake_cause cause)
{
    struct weft_waitq *queue = fiber->wait;
    weft_observe_wake(fiber, result, cause);
    fiber->result = result;
    fiber->wait = NULL;
#if WEFT_PORT_MANY_VCPUS
    /* The object's lock cannot be taken inside the vCPU's, so the unlinking comes later. */
    fiber->stale_in = queue;
    weft_remote_post(weft_fiber_vcpu(fiber), fiber);
#else
    weft_waitq_remove(queue, &fiber->waiter);
    queue->disturbed = true;
    if (weft_is_banded(weft_port_vcpu())) {
        weft_bands_call(weft_port_vcpu(), on_cancel(fiber, queue));
    } else {
        weft_fiber_make_ready(fiber);
    }
#endif
}

void weft_wait_cancel(struct weft_fiber *fiber, int result)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_vcpu_lock(vcpu);
    if (fiber->wait != NULL) {
        weft_wait_cancel_locked(fiber, result, WEFT_WOKEN_BY_OBJECT);
    }
    weft_port_unlock(key);
    weft_remote_flush(vcpu);
}
