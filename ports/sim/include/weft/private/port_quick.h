/* Private: what the inline yield, wait and wake need in the simulator. It gains no speed by them,
 * but its seeds should try the paths that firmware takes. */
#ifndef WEFT_PRIVATE_PORT_QUICK_H
#define WEFT_PRIVATE_PORT_QUICK_H

WEFT_INLINE uint32_t weft_port_quick_masks(weft_key_t key)
{
    return weft_sim_in_isr_() || key != WEFT_SIM_UNMASKED_;
}

WEFT_INLINE uint32_t weft_port_quick_hindrances(void)
{
    return weft_sim_cannot_switch_();
}

WEFT_INLINE bool weft_port_quick_in_isr(void)
{
    return weft_sim_in_isr_();
}

WEFT_INLINE struct weft_fiber *weft_port_quick_read(struct weft_vcpu_head *vcpu, uint32_t *calm)
{
    *calm = WEFT_LOAD_RELAXED(vcpu->calm);
    return vcpu->current;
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
    (void)vcpu;
    return weft_switch_to(from, to);
}

#endif
