/* Private: what the inline yield, wait and wake need on x86-64 Linux. */
#ifndef WEFT_PRIVATE_PORT_QUICK_H
#define WEFT_PRIVATE_PORT_QUICK_H

/* How the port's part of a fiber, which lies right below the control block, ends. */
struct weft_linux_tail {
    struct weft_vcpu *vcpu;
    void *sp;
};

WEFT_INLINE uint32_t weft_port_quick_masks(weft_key_t key)
{
    (void)key;
    return 0;
}

WEFT_INLINE uint32_t weft_port_quick_hindrances(void)
{
    return 0;
}

WEFT_INLINE bool weft_port_quick_in_isr(void)
{
    return false;
}

WEFT_INLINE struct weft_fiber *weft_port_quick_read(struct weft_vcpu_head *vcpu, uint32_t *calm)
{
    *calm = __atomic_load_n(&vcpu->calm, __ATOMIC_RELAXED);
    return vcpu->current;
}

WEFT_INLINE weft_key_t weft_port_quick_lock(struct weft_vcpu_head *vcpu)
{
    return weft_lock_as((struct weft_thread *)(void *)vcpu - 1, &vcpu->lock, WEFT_LOCK_VCPU);
}

WEFT_INLINE weft_key_t weft_port_quick_lock_object(struct weft_vcpu_head *vcpu, weft_lock_t *lock)
{
    return weft_lock_as((struct weft_thread *)(void *)vcpu - 1, lock, WEFT_LOCK_OBJECT);
}

WEFT_INLINE bool weft_port_quick_owns(const struct weft_vcpu_head *vcpu, struct weft_fiber *fiber)
{
    struct weft_vcpu **owner = &((struct weft_linux_tail *)(void *)fiber - 1)->vcpu;
    return (const void *)WEFT_PEEK(*owner) == vcpu;
}

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WEFT_SWITCH_IS_ANNOTATED
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WEFT_SWITCH_IS_ANNOTATED
#endif

#ifndef WEFT_SWITCH_IS_ANNOTATED
#define WEFT_SWITCH_BY_SITE
#endif

/* A switch ends in a jump to wherever the next fiber stopped. With the indirect predictor fenced
 * off, as it is in many virtual machines, only a jump that keeps to one target is predicted. So
 * each call site has a copy of that jump, in a function of two instructions. */
WEFT_INLINE int weft_port_quick_switch(struct weft_vcpu_head *vcpu, struct weft_fiber *from,
                                       struct weft_fiber *to)
{
#ifndef WEFT_SWITCH_BY_SITE
    (void)vcpu;
    return weft_switch_to(from, to);
#else
    int (*site)(struct weft_fiber *, struct weft_fiber *, struct weft_fiber **);
    __asm__ volatile(".pushsection .text.weft_sites, \"ax\", @progbits\n"
                     "\t.p2align 4\n"
                     "1:\tcall weft_x86_64_swap@PLT\n"
                     "\tjmp *%%rcx\n"
                     "\t.popsection\n"
                     "\tleaq 1b(%%rip), %0"
                     : "=r"(site));
    return site(from, to, &vcpu->current);
#endif
}

#endif
