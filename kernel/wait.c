/* The waiter's side of the blocking primitive. */
#include "wait.h"

#include "timeouts.h"

/* Makes the fiber claimable, unless an interrupt or shutdown forbids the wait. */
WEFT_INLINE bool publish(struct weft_vcpu *vcpu, struct weft_fiber *self,
                         struct weft_waiter *waiter)
{
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    bool allowed = self->pending == 0 || (self->traits & WEFT_TRAIT_STEADFAST) != 0;
    if (allowed) {
        self->wait = waiter;
    }
    weft_port_unlock_among_fibers(key);
    return allowed;
}

static int enlist(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter,
                  weft_retest_t retest)
{
    if (WEFT_WAIT_PAUSES) {
        weft_port_pause(key);
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    if (WEFT_UNLIKELY(self == NULL) ||
        (WEFT_CHECKS && WEFT_UNLIKELY(weft_port_in_isr() || weft_port_was_masked(key)))) {
        weft_port_unlock(key);
        return -EPERM;
    }
    waiter->fiber = self;
    waiter->queue = queue;
    weft_waitq_prepare(queue, waiter);
    if (WEFT_WAIT_PAUSES) {
        weft_port_pause(key);
    }
    if (WEFT_WAIT_PAUSES && retest != NULL && retest(queue, waiter->data)) {
        weft_port_unlock(key);
        return WEFT_LOOK_AGAIN;
    }
    if (WEFT_UNLIKELY(!publish(vcpu, self, waiter))) {
        weft_port_unlock(key);
        return weft_interrupt_deliver(self);
    }
    if (WEFT_FOR_SPEED && queue->first == NULL) {
        weft_waitq_add_lone(queue, waiter);
    } else {
        weft_waitq_add(queue, key, waiter);
    }
    weft_port_unlock(key);
    weft_ready_remove(vcpu, self);
    return 0;
}

int weft_wait_enlist(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    return enlist(queue, key, waiter, NULL);
}

void weft_wait_withdraw(struct weft_waiter *waiter)
{
    struct weft_waitq *queue = waiter->queue;
    if (queue != NULL) {
        weft_key_t key = weft_port_lock(&queue->lock);
        if (waiter->fiber != NULL) {
            weft_waitq_remove(queue, waiter);
        }
        weft_port_unlock(key);
    }
}

WEFT_INLINE int fail(struct weft_waiter *waiter, int result, int at_deadline)
{
    weft_wait_withdraw(waiter);
    return result == WEFT_EXPIRED ? at_deadline : result;
}

int weft_wait_fail(struct weft_waiter *waiter, int result)
{
    return fail(waiter, result, -ETIMEDOUT);
}

int weft_quick_leave_until(struct weft_fiber *self, uint64_t deadline)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_timeout timeout;
    timeout.deadline = deadline;
    timeout.fiber = self;
    weft_timeouts_add_quickly(vcpu, &timeout);
    weft_fiber_note_timeout(self, &timeout);
    weft_quick_leave(&vcpu->head, weft_with_ring(self));
    weft_fiber_note_timeout(self, NULL);
    if (WEFT_LIKELY(timeout.link != NULL)) {
        weft_timeouts_remove_quickly(&timeout);
    }
    return WEFT_PEEK(self->result);
}

int weft_wait_suspend_as(struct weft_waiter *waiter, int at_deadline, uint64_t deadline)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    struct weft_timeout timeout;
    timeout.deadline = deadline;
    timeout.fiber = self;
    timeout.link = NULL;
    if (deadline != UINT64_MAX) {
        weft_timeouts_add(vcpu, &timeout);
        weft_fiber_note_timeout(self, &timeout);
    }
    int result = weft_vcpu_reschedule(vcpu, self);
    weft_fiber_note_timeout(self, NULL);
    if (timeout.link != NULL) {
        weft_timeouts_remove(&timeout);
    }
    return WEFT_LIKELY(result == 0) ? 0 : fail(waiter, result, at_deadline);
}

WEFT_INLINE int wait_for(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data,
                         weft_retest_t retest)
{
    if (deadline == 0) {
        weft_port_unlock(key);
        return -ETIMEDOUT;
    }
    struct weft_waiter waiter;
    waiter.data = data;
    int error = enlist(queue, key, &waiter, retest);
    return error != 0 ? error : weft_wait_suspend(&waiter, deadline);
}

int weft_wait_with_retest(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data,
                          weft_retest_t retest)
{
    return wait_for(queue, key, deadline, data, retest);
}

int weft_wait_until(struct weft_waitq *queue, weft_key_t key, uint64_t deadline, void *data)
{
    return wait_for(queue, key, deadline, data, NULL);
}
