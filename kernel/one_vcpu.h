/* The part of the port contract that is the same for every port with one vCPU. */
#ifndef WEFT_ONE_VCPU_H
#define WEFT_ONE_VCPU_H

#include "records.h"

extern struct weft_vcpu weft_the_vcpu;

WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    return &weft_the_vcpu;
}

WEFT_INLINE weft_key_t weft_port_lock_vcpu(struct weft_vcpu *vcpu)
{
    return weft_port_lock(&vcpu->head.lock);
}

WEFT_INLINE weft_key_t weft_port_lock_vcpu_inner(struct weft_vcpu *vcpu)
{
    return weft_port_lock_among_fibers(&vcpu->head.lock);
}

WEFT_INLINE void weft_port_lock_prefer(weft_lock_t *lock)
{
    (void)lock;
}

WEFT_INLINE void weft_port_fiber_init(struct weft_fiber *fiber)
{
    (void)fiber;
}

WEFT_INLINE struct weft_vcpu *weft_port_vcpu_of(const struct weft_fiber *fiber)
{
    (void)fiber;
    return &weft_the_vcpu;
}

WEFT_INLINE void weft_port_set_vcpu(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    (void)fiber;
    (void)vcpu;
}

WEFT_INLINE void weft_port_fiber_enter(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    (void)vcpu;
    (void)fiber;
}

WEFT_INLINE void weft_port_fiber_leave(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    (void)vcpu;
    (void)fiber;
}

WEFT_INLINE void weft_port_request_refresh(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    (void)vcpu;
    (void)fiber;
}

/* The interrupt that posted has ended the sleep. */
WEFT_INLINE void weft_port_kick(struct weft_vcpu *vcpu)
{
    (void)vcpu;
}

WEFT_INLINE void weft_port_calm(struct weft_vcpu *vcpu)
{
    WEFT_STORE_RELAXED(vcpu->head.calm, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

WEFT_INLINE void weft_port_serve(struct weft_vcpu *vcpu, bool alarm)
{
    (void)vcpu;
    (void)alarm;
}

#endif
