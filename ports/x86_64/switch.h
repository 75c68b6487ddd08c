/* The contexts of the port contract, for ports whose weft_port_fiber_t has a field `sp`. */
#ifndef WEFT_X86_64_SWITCH_H
#define WEFT_X86_64_SWITCH_H

#include "records.h"

/* What a parked context keeps at its stack pointer. */
struct weft_x86_64_frame {
    uintptr_t r15, r14, r13, r12, rbx, rbp, rip;
};

int weft_x86_64_switch(void **save, void *resume, int value, struct weft_fiber **current,
                       struct weft_fiber *to);
void weft_x86_64_start(void);

WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg)
{
    /* `top` is 16-aligned, as the ABI wants the stack to be at a call. */
    struct weft_x86_64_frame *frame = (struct weft_x86_64_frame *)(void *)top - 1;
    frame->r12 = (uintptr_t)entry;
    frame->r13 = (uintptr_t)arg;
    frame->rip = (uintptr_t)weft_x86_64_start + 1;
    weft_block_of(fiber)->port.sp = frame;
}

WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber)
{
    (void)fiber;
}

WEFT_INLINE void weft_port_context_destroy(struct weft_fiber *fiber)
{
    (void)fiber;
}

WEFT_INLINE int weft_port_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                 struct weft_fiber *to)
{
    if (WEFT_UNLIKELY(from == to)) {
        __asm__ volatile("" ::: "memory"); /* as much a barrier as a real switch */
        return from->result;
    }
    return weft_x86_64_switch(&weft_block_of(from)->port.sp, weft_block_of(to)->port.sp, to->result,
                              &vcpu->head.current, to);
}

WEFT_INLINE void weft_port_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    weft_port_switch(vcpu, vcpu->idle, to);
}

#endif
