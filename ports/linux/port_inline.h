/* The inline part of the port contract, on Linux. */
#ifndef WEFT_PORT_INLINE_H
#define WEFT_PORT_INLINE_H

#include "switch.h"
#include "thread.h"

#include <time.h>

WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    return &weft_linux_self()->core;
}

WEFT_INLINE bool weft_port_in_isr(void)
{
    return false;
}

WEFT_INLINE bool weft_port_was_masked(weft_key_t key)
{
    (void)key;
    return false;
}

WEFT_INLINE bool weft_port_cannot_switch(void)
{
    return false;
}

WEFT_INLINE weft_key_t weft_port_lock_vcpu(struct weft_vcpu *vcpu)
{
    return weft_lock_as(weft_this_thread(), &vcpu->head.lock, WEFT_LOCK_VCPU);
}

WEFT_INLINE weft_key_t weft_port_lock_vcpu_inner(struct weft_vcpu *vcpu)
{
    return weft_port_lock_vcpu(vcpu);
}

WEFT_INLINE void weft_port_pause(weft_key_t key)
{
    (void)key;
}

WEFT_INLINE void weft_port_lock_prefer(weft_lock_t *lock)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    if (weft_lock_can_bias && self != &weft_linux_no_vcpu) {
        lock->word = (uintptr_t)&self->thread;
    }
}

WEFT_INLINE struct weft_vcpu *weft_port_vcpu_of(const struct weft_fiber *fiber)
{
    return WEFT_PEEK(weft_block_of(fiber)->port.vcpu);
}

WEFT_INLINE void weft_port_set_vcpu(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    WEFT_PUBLISH(weft_block_of(fiber)->port.vcpu, vcpu);
}

WEFT_INLINE void weft_port_fiber_init(struct weft_fiber *fiber)
{
    weft_port_fiber_t *port = &weft_block_of(fiber)->port;
    port->wants_refresh = false;
    port->listed_for_refresh = false;
    port->stealable = false;
}

WEFT_INLINE void weft_port_fiber_enter(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(weft_block_of(fiber)->port.wants_refresh)) {
        weft_refresh_list(vcpu, fiber);
    }
    if (WEFT_UNLIKELY(weft_linux_vcpu_of(vcpu)->cancelled)) {
        fiber->pending |= WEFT_PENDING_SHUTDOWN;
    }
}

WEFT_INLINE void weft_port_fiber_leave(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(weft_block_of(fiber)->port.listed_for_refresh)) {
        weft_refresh_unlist(vcpu, fiber);
    }
}

WEFT_INLINE void weft_port_request_refresh(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_refresh_list(vcpu, fiber);
}

WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *self = weft_linux_vcpu_of(vcpu);
    if (WEFT_UNLIKELY(self->next_id == self->end_id)) {
        weft_linux_reserve_ids(self);
    }
    return self->next_id++;
}

WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void)
{
    return weft_linux_self()->stacks;
}

/* The vCPU's lock orders this load after the sleeper's store, or the sleeper's load of `calm` after
 * the poster's store, so no fence is needed. */
WEFT_INLINE void weft_port_kick(struct weft_vcpu *vcpu)
{
    if (__atomic_load_n(&weft_linux_vcpu_of(vcpu)->asleep, __ATOMIC_RELAXED)) {
        weft_idle_wake(weft_linux_vcpu_of(vcpu));
    }
}

/* An exchange, so that a stir which it overwrites is acquired, and with it the alarm before it. */
WEFT_INLINE void weft_port_calm(struct weft_vcpu *vcpu)
{
    __atomic_exchange_n(&vcpu->head.calm, 1, __ATOMIC_ACQ_REL);
}

WEFT_INLINE void weft_port_serve(struct weft_vcpu *vcpu, bool alarm)
{
    if (WEFT_UNLIKELY(alarm)) {
        weft_idle_tick(weft_linux_vcpu_of(vcpu));
    }
    /* Relaxed: the kernel has just held the lock under which this was set. */
    if (WEFT_UNLIKELY(__atomic_load_n(&weft_linux_vcpu_of(vcpu)->to_refresh, __ATOMIC_RELAXED))) {
        weft_refresh_serve(vcpu);
    }
}

WEFT_INLINE uint64_t weft_port_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000U + (uint32_t)now.tv_nsec / 1000U;
}

/* A later deadline is left to the watcher's tick, or to the timer of an idle vCPU. */
WEFT_INLINE void weft_port_alarm(struct weft_vcpu *vcpu, uint64_t deadline)
{
    if (deadline != UINT64_MAX && deadline <= weft_now()) {
        weft_vcpu_alarm(vcpu);
    }
}

WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival)
{
    return arrival;
}

#endif
