/* Private: what the inline yield, wait and wake need on Cortex-M. */
#ifndef WEFT_PRIVATE_PORT_QUICK_H
#define WEFT_PRIVATE_PORT_QUICK_H

#ifdef WEFT_SWITCH_BY_CALL
#include <weft/private/port_switch.h>
#endif

WEFT_INLINE uint32_t weft_port_quick_masks(weft_key_t key)
{
    return weft_port_masks_before(key) | weft_cortex_m_ipsr();
}

WEFT_INLINE uint32_t weft_port_quick_hindrances(void)
{
    uint32_t primask;
    __asm__ volatile("mrs %0, primask" : "=r"(primask));
    return weft_port_quick_masks(primask);
}

WEFT_INLINE bool weft_port_quick_in_isr(void)
{
    return weft_cortex_m_ipsr() != 0;
}

WEFT_INLINE struct weft_fiber *weft_port_quick_read(struct weft_vcpu_head *vcpu, uint32_t *calm)
{
#if WEFT_MAINLINE
    struct weft_fiber *current;
    /* Early clobbers: on the M3, an interrupted LDRD that loads its own base is erratum 602117. */
    __asm__ volatile("ldrd %0, %1, [%2]" : "=&r"(current), "=&r"(*calm) : "r"(vcpu), "m"(*vcpu));
    return current;
#else
    *calm = WEFT_LOAD_RELAXED(vcpu->calm);
    return vcpu->current;
#endif
}

WEFT_INLINE weft_key_t weft_port_quick_lock(struct weft_vcpu_head *vcpu)
{
    return weft_port_lock_among_fibers(&vcpu->lock);
}

WEFT_INLINE bool weft_port_quick_owns(const struct weft_vcpu_head *vcpu, struct weft_fiber *fiber)
{
    (void)vcpu;
    (void)fiber;
    return true;
}

WEFT_INLINE int weft_port_quick_switch(struct weft_vcpu_head *vcpu, struct weft_fiber *from,
                                       struct weft_fiber *to)
{
#ifdef WEFT_SWITCH_BY_CALL
    return weft_port_switch((struct weft_vcpu *)(void *)vcpu, from, to);
#else
    (void)vcpu;
    return weft_switch_to(from, to); /* only the library knows which switch it has */
#endif
}

#endif
