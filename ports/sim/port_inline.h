/* The inline part of the port contract, in the simulator. */
#ifndef WEFT_PORT_INLINE_H
#define WEFT_PORT_INLINE_H

#include "one_vcpu.h"
#include "sim.h"

#include "host.h"
#include "switch.h"

extern struct weft_stack_cache weft_sim_stack_caches[WEFT_STACK_CLASSES];

WEFT_INLINE bool weft_port_in_isr(void)
{
    return weft_sim_in_isr_();
}

WEFT_INLINE bool weft_port_was_masked(weft_key_t key)
{
    return key != WEFT_SIM_UNMASKED;
}

WEFT_INLINE bool weft_port_cannot_switch(void)
{
    return weft_sim_cannot_switch_();
}

WEFT_INLINE void weft_port_pause(weft_key_t key)
{
    weft_sim_unmask(key);
    weft_sim_mask(WEFT_SIM_MASK_ALL);
}

WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu)
{
    (void)vcpu;
    return ++weft_sim_last_id;
}

WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void)
{
    return weft_sim_stack_caches;
}

WEFT_INLINE uint64_t weft_port_now(void)
{
    return weft_sim_read_clock();
}

WEFT_INLINE void weft_port_alarm(struct weft_vcpu *vcpu, uint64_t deadline)
{
    (void)vcpu;
    weft_sim_set_alarm(deadline);
}

/* Orders are compared by their difference, so they stay close together. */
WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival)
{
    return arrival + (uint32_t)weft_sim_draw(1U << 24U);
}

#endif
