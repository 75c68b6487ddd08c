/* The contexts of the port contract, for ports whose weft_port_fiber_t has a field `sp`. */
#ifndef WEFT_X86_64_SWITCH_H
#define WEFT_X86_64_SWITCH_H

#include "checkers.h"

/* What a parked context keeps at its stack pointer. */
struct weft_x86_64_frame {
    uintptr_t r15, r14, r13, r12, rbx, rbp, rip;
};

int weft_x86_64_switch(void **save, void *resume, int value, struct weft_fiber **current,
                       struct weft_fiber *to);
void weft_x86_64_start(void);

/* sanitized.c */
#define WEFT_SANITIZED (WEFT_ASAN || WEFT_TSAN)
void weft_sanitized_init(struct weft_fiber *fiber, char *top, weft_entry_t entry, void *arg);
void weft_sanitized_exit(void);
void weft_sanitized_destroy(struct weft_fiber *fiber);
int weft_sanitized_switch(struct weft_vcpu *vcpu, struct weft_fiber *to);
void weft_sanitized_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to);

WEFT_INLINE void weft_x86_64_lay_frame(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                       void *arg)
{
    /* `top` is 16-aligned, as the ABI wants the stack to be at a call. */
    struct weft_x86_64_frame *frame = (struct weft_x86_64_frame *)(void *)top - 1;
    frame->r12 = (uintptr_t)entry;
    frame->r13 = (uintptr_t)arg;
    frame->rip = (uintptr_t)weft_x86_64_start + 1;
    weft_block_of(fiber)->port.sp = frame;
}

WEFT_INLINE int weft_x86_64_switch_fibers(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                          struct weft_fiber *to)
{
#ifdef WEFT_SWITCH_BY_SITE
    return weft_port_quick_switch(&vcpu->head, from, to);
#else
    /* A fiber that comes back from an errand may be being woken. It then ignores the value. */
    int result = __atomic_load_n(&to->result, __ATOMIC_RELAXED);
    return weft_x86_64_switch(&weft_block_of(from)->port.sp, weft_block_of(to)->port.sp, result,
                              &vcpu->head.current, to);
#endif
}

WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg)
{
    if (WEFT_SANITIZED) {
        weft_sanitized_init(fiber, top, entry, arg);
    } else {
        weft_x86_64_lay_frame(fiber, top, entry, arg);
    }
}

/* A checker needs the fiber to be off its stack when that is freed. The stir sends the exit through
 * the idle context. */
WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber)
{
    WEFT_HOST_TAP(exit, fiber);
    if (WEFT_SANITIZED || weft_memory_is_checked()) {
        weft_vcpu_stir(weft_port_vcpu());
    }
    if (WEFT_SANITIZED) {
        weft_sanitized_exit();
    }
}

/* Under a sanitizer, the caller is never on that stack. */
WEFT_INLINE void weft_port_context_destroy(struct weft_fiber *fiber)
{
    WEFT_HOST_TAP(destroy, fiber);
    if (WEFT_SANITIZED) {
        weft_sanitized_destroy(fiber);
    }
}

WEFT_INLINE int weft_port_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                 struct weft_fiber *to)
{
    WEFT_HOST_TAP(switch, from);
    if (WEFT_UNLIKELY(from == to)) {
        __asm__ volatile("" ::: "memory"); /* as much a barrier as a real switch */
        return __atomic_load_n(&from->result, __ATOMIC_RELAXED);
    }
    return WEFT_SANITIZED ? weft_sanitized_switch(vcpu, to)
                          : weft_x86_64_switch_fibers(vcpu, from, to);
}

WEFT_INLINE void weft_port_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    if (WEFT_SANITIZED) {
        WEFT_HOST_TAP(switch, vcpu->idle);
        weft_sanitized_leave_idle(vcpu, to);
    } else {
        weft_port_switch(vcpu, vcpu->idle, to);
    }
}

#endif
