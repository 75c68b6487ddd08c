/* The waiter's side of the blocking primitive. */
#include "wait.h"

#include "timeouts.h"

/* Makes the fiber claimable, unless an interrupt or shutdown forbids the wait. */
WEFT_INLINE bool publish(struct weft_vcpu *vcpu, struct weft_fiber *self, struct weft_waitq *queue,
                         struct weft_waiter *waiter, bool heed_traits)
{
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    bool allowed = WEFT_LIKELY(self->pending == 0) ||
                   (heed_traits && (self->traits & WEFT_TRAIT_STEADFAST) != 0);
    if (allowed) {
        waiter->fiber = self;
        waiter->queue = queue;
        self->wait = waiter;
    }
    weft_port_unlock_among_fibers(key);
    return allowed;
}

int weft_wait_enlist(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    /* The caller has made sure that it is no ISR. */
    bool misplaced = self == NULL || (WEFT_CHECKS && weft_port_was_masked(key));
    if (WEFT_UNLIKELY(misplaced || !publish(vcpu, self, queue, waiter, true))) {
        weft_port_unlock(key);
        waiter->queue = NULL;
        return misplaced ? -EPERM : weft_interrupt_deliver(self);
    }
    weft_waitq_add(queue, key, waiter);
    weft_port_unlock(key);
    weft_ready_remove(vcpu, self);
    return 0;
}

/* Enlists in the usual case: an empty queue, a calm vCPU and nothing pending. Returns the context
 * to switch to, or NULL with nothing done. */
WEFT_INLINE struct weft_fiber *enlist_quickly(struct weft_vcpu *vcpu, struct weft_fiber *self,
                                              struct weft_waitq *queue, weft_key_t key,
                                              struct weft_waiter *waiter)
{
    if (!WEFT_FOR_SPEED || (WEFT_CHECKS && WEFT_UNLIKELY(weft_port_was_masked(key))) ||
        WEFT_UNLIKELY(queue->first != NULL) || WEFT_UNLIKELY(!weft_vcpu_is_calm(vcpu)) ||
        WEFT_UNLIKELY(!publish(vcpu, self, queue, waiter, false))) {
        return NULL;
    }
    weft_waitq_add_lone(queue, waiter);
    weft_port_unlock(key);
    struct weft_fiber *next = weft_ready_behead(vcpu, self);
    if (WEFT_UNLIKELY(next == NULL)) {
        next = weft_ready_first(vcpu);
    }
    if (next == NULL) {
        __builtin_unreachable();
    }
    return next;
}

void weft_wait_withdraw(struct weft_waiter *waiter)
{
    struct weft_waitq *queue = waiter->queue;
    if (queue != NULL) {
        weft_key_t key = weft_port_lock(&queue->lock);
        if (waiter->next != NULL) {
            weft_waitq_remove(queue, waiter);
        }
        weft_port_unlock(key);
    }
}

/* Switches to `next`, or to whatever is next if that is NULL. */
WEFT_HOT int suspend(struct weft_vcpu *vcpu, struct weft_fiber *self, struct weft_fiber *next,
                     struct weft_waiter *waiter, int at_deadline, uint64_t deadline)
{
    struct weft_timeout timeout;
    timeout.link = NULL;
    if (deadline != UINT64_MAX) {
        timeout.fiber = self;
        timeout.deadline = deadline;
        weft_timeouts_add(vcpu, &timeout);
        weft_fiber_note_timeout(self, &timeout);
    }
    int result = next != NULL ? weft_switch(vcpu, self, next) : weft_vcpu_reschedule(vcpu, self);
    weft_fiber_note_timeout(self, NULL);
    if (timeout.link != NULL) {
        weft_timeouts_remove(&timeout);
    }
    if (WEFT_UNLIKELY(result != 0)) {
        weft_wait_withdraw(waiter);
        result = result == WEFT_EXPIRED ? at_deadline : result;
    }
    return result;
}

int weft_wait_suspend_as(struct weft_waiter *waiter, int at_deadline, uint64_t deadline)
{
    return suspend(weft_port_vcpu(), waiter->fiber, NULL, waiter, at_deadline, deadline);
}

static WEFT_NOINLINE int wait_forever_with_care(struct weft_waitq *queue, weft_key_t key,
                                                struct weft_waiter *waiter)
{
    int error = weft_wait_enlist(queue, key, waiter);
    return error != 0 ? error : weft_vcpu_reschedule(weft_port_vcpu(), waiter->fiber);
}

int weft_wait_forever(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    struct weft_fiber *next = enlist_quickly(vcpu, self, queue, key, waiter);
    if (WEFT_UNLIKELY(next == NULL)) {
        return wait_forever_with_care(queue, key, waiter);
    }
    return weft_switch(vcpu, self, next);
}

int weft_wait_until(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data)
{
    if (deadline == 0) {
        weft_port_unlock(key);
        return -ETIMEDOUT;
    }
    struct weft_waiter waiter;
    waiter.data = data;
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    struct weft_fiber *next = enlist_quickly(vcpu, self, queue, key, &waiter);
    if (WEFT_LIKELY(next != NULL)) {
        return suspend(vcpu, self, next, &waiter, -ETIMEDOUT, deadline);
    }
    int error = weft_wait_enlist(queue, key, &waiter);
    return error != 0 ? error : weft_wait_suspend(&waiter, deadline);
}
