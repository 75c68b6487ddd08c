/* A suspended fiber has the vCPU's `suspended` ring in place of that of its priority. So whoever
 * ends its wait puts it there, with no test. */
#include "../core/fiber.h"

#include <weft/control.h>

WEFT_INLINE bool is_ready(const struct weft_fiber *fiber)
{
    return WEFT_LIKELY(fiber->wait == NULL && !weft_fiber_in_transit(fiber));
}

/* Nobody walks the ring, so a fiber that is ready need not join it. */
WEFT_INLINE void park_ready(struct weft_vcpu *vcpu, struct weft_fiber *fiber, bool is_running)
{
    weft_runq_remove(vcpu, fiber, is_running);
    weft_ring_init(&fiber->waiter);
    fiber->ring = &vcpu->suspended;
}

WEFT_INLINE void unpark(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    fiber->ring = weft_runq_ring_of(vcpu, fiber);
    if (is_ready(fiber)) {
        weft_ring_unlink(fiber->waiter.prev, fiber->waiter.next);
        weft_runq_add(vcpu, fiber);
    }
}

void weft_suspend_settle(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    bool is_parked = weft_fiber_is_parked(vcpu, fiber);
    if ((fiber->status & WEFT_STATUS_SUSPENDED) == 0) {
        if (is_parked) {
            unpark(vcpu, fiber);
        }
    } else if (is_parked || (fiber->status & WEFT_STATUS_DONE) != 0) {
        return;
    } else if (is_ready(fiber)) {
        park_ready(vcpu, fiber, false);
    } else {
        if (vcpu->suspended == NULL) {
            vcpu->suspended = &vcpu->never_resumed;
            weft_ring_init(&vcpu->never_resumed);
        }
        fiber->ring = &vcpu->suspended;
    }
}

WEFT_INLINE void resume(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    fiber->status &= (uint8_t)~WEFT_STATUS_SUSPENDED;
    if (vcpu != weft_port_vcpu()) {
        if ((fiber->status & WEFT_STATUS_DONE) == 0) {
            weft_remote_request_refresh(vcpu, fiber);
        }
    } else if (weft_fiber_is_parked(vcpu, fiber)) {
        unpark(vcpu, fiber);
    }
}

void weft_resume_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    resume(vcpu, fiber);
}

int weft_resume_(void *fiber, uintptr_t id)
{
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock((weft_fiber_t){fiber, id}, &key);
    if (WEFT_UNLIKELY(vcpu == NULL)) {
        return -WEFT_ESRCH;
    }
    resume(vcpu, fiber);
    weft_port_unlock(key);
    weft_port_take_request();
    return 0;
}

/* Under the vCPU's lock, which it releases. */
WEFT_INLINE int suspend_caller(struct weft_vcpu *vcpu, struct weft_fiber *self, weft_key_t key)
{
    if (weft_must_not_block(vcpu, key)) {
        weft_port_unlock(key);
        return -WEFT_EPERM;
    }
    self->status |= WEFT_STATUS_SUSPENDED;
    park_ready(vcpu, self, true);
    weft_leave(self, vcpu, key);
    return 0;
}

int weft_suspend_(void *fiber, uintptr_t id)
{
    if (WEFT_UNLIKELY(!weft_can_manage_fibers())) {
        return -WEFT_EPERM;
    }
    struct weft_fiber *target = fiber;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock((weft_fiber_t){fiber, id}, &key);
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
