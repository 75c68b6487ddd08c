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

/* A hash of the length of the source file's name and of its last letter before ".c". */
#define WEFT_FIRST_SITE                                                                            \
    (sizeof __BASE_FILE__ * 23U + (size_t)("..." __BASE_FILE__)[sizeof __BASE_FILE__ - 1] * 5U)

/* A switch ends in a jump to wherever the next fiber stopped. With the indirect predictor fenced
 * off, as it is in many virtual machines, only a jump that keeps to one target is predicted. So
 * switch.S has 64 copies of 64 bytes, and the call sites of a file take them in turn. */
WEFT_INLINE int weft_port_quick_switch(struct weft_vcpu_head *vcpu, struct weft_fiber *from,
                                       struct weft_fiber *to)
{
#ifndef WEFT_SWITCH_BY_SITE
    (void)vcpu;
    return weft_switch_to(from, to);
#else
    int (*site)(struct weft_fiber *, struct weft_fiber *, struct weft_fiber **);
    __asm__ volatile(".ifndef .Lweft_site\n\t"
                     ".set .Lweft_site, %c1\n\t"
                     ".endif\n\t"
                     ".set .Lweft_site, (.Lweft_site + 1) & 63\n\t"
                     "movq weft_x86_64_switches@GOTPCREL(%%rip), %0\n\t"
                     "addq $.Lweft_site * 64, %0"
                     : "=r"(site)
                     : "i"(WEFT_FIRST_SITE)
                     : "cc");
    return site(from, to, &vcpu->current);
#endif
}

#endif
