/* The inline part of the port contract, in the simulator. */
#ifndef WEFT_PORT_INLINE_H
#define WEFT_PORT_INLINE_H

#include "sim.h"

#include "../host/host.h"
#include "../x86_64/switch.h"

extern struct weft_stack_cache weft_sim_stack_caches[WEFT_STACK_CLASSES];
extern weft_stack_pool_t *weft_sim_default_pool;

WEFT_INLINE bool weft_port_was_masked(weft_key_t key)
{
    return key != WEFT_SIM_UNMASKED;
}

WEFT_INLINE weft_key_t weft_port_mask(void)
{
    return weft_sim_mask(0);
}

WEFT_INLINE void weft_port_request_switch(void)
{
    weft_sim_request_switch();
}

WEFT_INLINE void weft_port_dispatch(void)
{
    weft_sim_dispatch();
}

WEFT_INLINE bool weft_port_is_masked(void)
{
    return weft_sim_is_masked();
}

/* A deadlock takes away whoever would have joined a fiber on the caller's own memory. */
WEFT_INLINE bool weft_port_stack_in_use(const struct weft_fiber *fiber)
{
    return weft_host_stack_in_use(fiber) &&
           (fiber->pool != NULL || fiber->id > weft_sim_last_id_at_deadlock);
}

WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu)
{
    (void)vcpu;
    return ++weft_sim_last_id;
}

WEFT_INLINE int weft_port_vcpu_reserve(void)
{
    weft_x86_64_adopt_thread(&weft_the_vcpu);
    return 0;
}

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void)
{
    return weft_sim_default_pool;
}

WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void)
{
    return weft_sim_stack_caches;
}

WEFT_INLINE uint64_t weft_port_now(void)
{
    return weft_sim_read_clock();
}

WEFT_INLINE void weft_port_alarm(uint64_t deadline)
{
    weft_sim_set_alarm(deadline);
}

#if WEFT_CMSIS

WEFT_INLINE void weft_port_skip_time(uint64_t us)
{
    weft_sim_busy(us);
}

WEFT_INLINE uint64_t weft_port_last_tick(uint32_t period_us)
{
    (void)period_us;
    return 0;
}

WEFT_INLINE void weft_port_context_discard(struct weft_fiber *fiber, bool ends)
{
    if (ends) {
        WEFT_HOST_TAP(exit, fiber);
    }
    if (WEFT_SANITIZED) {
        weft_sanitized_destroy(fiber);
    }
}

#endif

/* Orders are compared by their difference, so they stay close together. */
WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival)
{
    return arrival + (uint32_t)weft_sim_draw(1U << 24U);
}

#endif
