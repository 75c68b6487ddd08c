/* A vCPU at work: switching, the standby queue, and the idle context. */
#ifndef WEFT_VCPU_H
#define WEFT_VCPU_H

#include "observe.h"
#include "ready.h"

/* Whether the caller may touch the queues of `vcpu`. */
WEFT_INLINE bool weft_vcpu_is_local(const struct weft_vcpu *vcpu)
{
    return vcpu == weft_port_vcpu() && !weft_port_in_isr();
}

/* The caller's vCPU, or NULL for a plain thread or an ISR. */
WEFT_INLINE struct weft_vcpu *weft_vcpu_here(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    return vcpu->idle != NULL && !weft_port_in_isr() ? vcpu : NULL;
}

/* The calling fiber, or NULL. */
WEFT_INLINE struct weft_fiber *weft_fiber_here(void)
{
    return weft_port_in_isr() ? NULL : weft_port_vcpu()->head.current;
}

/* Whether the caller is a fiber with interrupts enabled. */
WEFT_INLINE bool weft_vcpu_can_switch(const struct weft_vcpu *vcpu)
{
    return vcpu->head.current != NULL && !weft_port_cannot_switch();
}

/* The library's switch away from a fiber, which may also be to itself. */
WEFT_INLINE int weft_switch(struct weft_vcpu *vcpu, struct weft_fiber *from, struct weft_fiber *to)
{
    weft_observe_switch(vcpu, to);
    return weft_port_switch(vcpu, from, to);
}

/* A chain is a ring that is known by its tail and linked through `chain`. */
WEFT_INLINE void weft_chain_prepend(struct weft_fiber **tail, struct weft_fiber *fiber)
{
    struct weft_fiber *last = *tail;
    /* Published because the owner may be testing either link against NULL. */
    if (WEFT_LIKELY(last == NULL)) {
        WEFT_PUBLISH(fiber->chain, fiber);
        *tail = fiber;
    } else {
        WEFT_PUBLISH(fiber->chain, last->chain);
        WEFT_PUBLISH(last->chain, fiber);
    }
}

WEFT_INLINE void weft_chain_append(struct weft_fiber **tail, struct weft_fiber *fiber)
{
    weft_chain_prepend(tail, fiber);
    *tail = fiber;
}

/* Anywhere. Hands a fiber that is in no ring to its vCPU. The fiber may be gone on return. */
WEFT_INLINE void weft_vcpu_post(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    weft_chain_append(&vcpu->standby, fiber);
    weft_vcpu_stir(vcpu);
    weft_port_unlock(key);
    weft_port_kick(vcpu);
}

/* Moves the standby queue to the run queue. */
void weft_vcpu_drain(struct weft_vcpu *vcpu);

/* Answers whatever cleared `calm`, and sets it. The caller must go on to weft_ready_first. */
void weft_vcpu_serve(struct weft_vcpu *vcpu);

/* Runs the next context in place of `self`, and returns the result field of `self` when it is
 * resumed, perhaps on another vCPU. */
int weft_vcpu_reschedule(struct weft_vcpu *vcpu, struct weft_fiber *self);

/* Switches from the running fiber to the idle context, which runs `errand`. */
WEFT_INLINE void weft_vcpu_send(struct weft_vcpu *vcpu, struct weft_errand errand)
{
    vcpu->errand = errand;
    weft_switch(vcpu, vcpu->head.current, vcpu->idle);
}

#endif
