/* Giving up a turn without blocking. */
#include "fiber.h"

/* In this order, so that whoever has become ready goes ahead of the fiber that yields. */
static struct weft_fiber *serve_and_rotate(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    weft_vcpu_serve(vcpu);
    if (*fiber->ring == &fiber->waiter) { /* unless its priority has just been changed */
        weft_runq_rotate(fiber);
    }
    return weft_runq_first(vcpu);
}

void weft_yield(void)
{
    /* Without ISRs, a critical section shows in the vCPU's attention. */
    if (WEFT_CHECKS && !(WEFT_PORT_HAS_ISRS ? weft_may_try_switch() : weft_in_fiber())) {
        weft_refuse_switch();
        return;
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (WEFT_UNLIKELY(weft_vcpu_attention(vcpu) != 0)) {
        if (WEFT_CHECKS && weft_vcpu_is_critical(vcpu)) {
            weft_refuse_switch();
            return;
        }
        weft_vcpu_defer(serve_and_rotate);
        return;
    }
    struct weft_fiber *self = vcpu->head.current;
#if WEFT_PORT_PREEMPTS
    weft_key_t key = weft_port_mask();
    weft_runq_rotate(self);
    weft_leave(self, vcpu, key);
#else
    weft_runq_rotate(self);
    weft_switch(self, weft_runq_pick(vcpu, vcpu->ready), vcpu);
#endif
}

void weft_fiber_move_to_front(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_key_t key = weft_runq_lock();
    weft_runq_remove(vcpu, fiber, false);
    weft_runq_append(vcpu, fiber);
    weft_runq_promote(fiber);
    weft_runq_unlock(key);
}

static struct weft_fiber *serve_and_resume(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    weft_vcpu_serve(vcpu);
    if (weft_fiber_is_parked(vcpu, fiber)) {
        return NULL;
    }
    weft_fiber_move_to_front(vcpu, fiber);
    return fiber;
}

int weft_yield_to(weft_fiber_t fiber)
{
    if (!weft_can_switch()) {
        return -WEFT_EPERM;
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (weft_vcpu_attention(vcpu) != 0) {
        weft_vcpu_defer(serve_and_resume);
    }
    struct weft_fiber *self = vcpu->head.current;
    weft_preempt_hold();
    int error = weft_fiber_check_ready(vcpu, fiber);
    if (error != 0 || fiber.private_ == self) {
        weft_preempt_release();
        return error;
    }
    weft_runq_rotate(self);
    weft_fiber_move_to_front(vcpu, fiber.private_);
    weft_switch(self, fiber.private_, vcpu);
    return 0;
}

void weft_yield_to_child(struct weft_fiber *fiber)
{
    weft_preempt_hold();
    weft_runq_promote(fiber);
    weft_reschedule(weft_current(), weft_port_vcpu());
}
