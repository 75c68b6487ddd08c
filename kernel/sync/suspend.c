/* A suspended fiber has the vCPU's `suspended` ring in place of that of its priority. So whoever
 * ends its wait puts it there, with no test. */
#include "../core/fiber.h"

void weft_suspend_settle(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    bool suspended = (fiber->status & WEFT_STATUS_SUSPENDED) != 0;
    if (WEFT_UNLIKELY(suspended == weft_fiber_is_parked(vcpu, fiber) ||
                      (fiber->status & WEFT_STATUS_DONE) != 0)) {
        return;
    }
    bool is_ready = fiber->wait == NULL && !weft_fiber_in_transit(fiber);
    if (is_ready) {
        weft_runq_remove(vcpu, fiber, false);
    }
    if (!suspended) {
        fiber->ring = &vcpu->rings[WEFT_SLOT_OF_BIT(fiber->priority_bit)];
        if (is_ready) {
            weft_runq_add(vcpu, fiber);
        }
        return;
    }
    if (WEFT_UNLIKELY(vcpu->suspended == NULL)) {
        vcpu->suspended = &vcpu->never_resumed;
        weft_ring_init(&vcpu->never_resumed);
    }
    fiber->ring = &vcpu->suspended;
    if (is_ready) {
        weft_ring_append(&vcpu->never_resumed, &fiber->waiter);
    }
}

void weft_resume_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    fiber->status &= (uint8_t)~WEFT_STATUS_SUSPENDED;
    if (vcpu == weft_port_vcpu()) {
        weft_suspend_settle(vcpu, fiber);
    } else if ((fiber->status & WEFT_STATUS_DONE) == 0) {
        weft_remote_request_refresh(vcpu, fiber);
    }
}

int weft_resume(weft_fiber_t fiber)
{
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (WEFT_UNLIKELY(vcpu == NULL)) {
        return -WEFT_ESRCH;
    }
    weft_resume_locked(vcpu, fiber.private_);
    weft_port_unlock(key);
    weft_port_take_request();
    return 0;
}

/* Under the vCPU's lock, which it releases. */
WEFT_INLINE int suspend_caller(struct weft_vcpu *vcpu, struct weft_fiber *self, weft_key_t key)
{
    if (WEFT_CHECKS && WEFT_UNLIKELY(weft_port_was_masked(key))) {
        weft_port_unlock(key);
        return -WEFT_EPERM;
    }
    self->status |= WEFT_STATUS_SUSPENDED;
    weft_suspend_settle(vcpu, self);
    weft_leave(self, vcpu, key);
    return 0;
}

int weft_suspend(weft_fiber_t fiber)
{
    if (WEFT_UNLIKELY(!weft_in_fiber()) && weft_vcpu_here() == NULL) {
        return -WEFT_EPERM;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (WEFT_UNLIKELY(vcpu == NULL)) {
        return -WEFT_ESRCH;
    }
    int error = 0;
    if (WEFT_UNLIKELY((target->pending & WEFT_PENDING_SHUTDOWN) != 0)) {
        error = -WEFT_ECANCELED;
    } else if (target == weft_current()) {
        return suspend_caller(vcpu, target, key);
    } else if ((target->status & WEFT_STATUS_DONE) == 0) {
        target->status |= WEFT_STATUS_SUSPENDED;
        if (vcpu != weft_port_vcpu()) {
            weft_remote_request_refresh(vcpu, target);
        } else if (target != weft_preempted_turn(vcpu)) {
            weft_suspend_settle(vcpu, target);
            weft_bands_call(vcpu, reconsider()); /* a mask may have kept it from preempting */
        }
    }
    weft_port_unlock(key);
    return error;
}
