/* The waker's side of the blocking primitive. */
#include "wait.h"

bool weft_waitq_dismiss(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter,
                        struct weft_fiber *claimed)
{
    weft_port_pause(key);
    if (waiter->fiber != NULL) {
        weft_waitq_remove(queue, waiter);
    }
    waiter->fiber = claimed;
    weft_port_pause(key);
    return claimed != NULL;
}

bool weft_waitq_pick(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    return weft_waitq_dismiss(queue, key, waiter, weft_waiter_claim(waiter));
}

struct weft_waiter *weft_waitq_claim(struct weft_waitq *queue, weft_key_t key)
{
    struct weft_waiter *waiter;
    while ((waiter = queue->first) != NULL && !weft_waitq_pick(queue, key, waiter)) {
    }
    return waiter;
}

void weft_post(struct weft_fiber *fiber)
{
    weft_vcpu_post(weft_port_vcpu_of(fiber), fiber);
}

void weft_wake(struct weft_fiber *fiber, int result)
{
    struct weft_vcpu *vcpu = weft_port_vcpu_of(fiber);
    weft_observe_wake(fiber, result);
    WEFT_PUBLISH(fiber->result, result); /* a fiber that is back from an errand reads it early */
    if (weft_vcpu_is_local(vcpu)) {
        weft_ready_add(vcpu, fiber);
    } else {
        weft_post(fiber);
    }
}

void weft_wake_chain(weft_key_t key, struct weft_fiber *claimed, int result)
{
    weft_port_unlock(key);
    struct weft_fiber *next = claimed != NULL ? claimed->chain : NULL;
    while (next != NULL) {
        struct weft_fiber *fiber = next;
        next = fiber != claimed ? fiber->chain : NULL;
        if (!WEFT_PORT_MANY_VCPUS || weft_port_vcpu_of(fiber) == weft_port_vcpu()) {
            WEFT_PUBLISH(fiber->chain, NULL);
        }
        weft_wake(fiber, result);
    }
}

void weft_waitq_wake_all(struct weft_waitq *queue, weft_key_t key, int result)
{
    struct weft_fiber *claimed = NULL;
    struct weft_waiter *waiter;
    while ((waiter = weft_waitq_claim(queue, key)) != NULL) {
        weft_chain_append(&claimed, waiter->fiber);
    }
    weft_wake_chain(key, claimed, result);
}

void weft_wait_cancel(struct weft_fiber *fiber, int result)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    bool won = weft_fiber_claim(vcpu, fiber);
    weft_port_unlock(key);
    if (won) {
        weft_wake(fiber, result);
    }
}
