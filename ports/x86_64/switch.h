/* The contexts of the port contract, for ports whose weft_port_fiber_t has a field `sp`. */
#ifndef WEFT_X86_64_SWITCH_H
#define WEFT_X86_64_SWITCH_H

#include "../host/checkers.h"
#include "state.h"

/* What a parked context keeps at its stack pointer. */
struct weft_x86_64_frame {
#if WEFT_LIBC_STATE
    struct weft_x86_64_state state;
#endif
    uintptr_t r15, r14, r13, r12, rbx, rbp, rip;
};

_Static_assert(offsetof(struct weft_block, port.sp) - offsetof(struct weft_block, fiber) ==
                       (size_t)WEFT_FIBER_SP &&
                   offsetof(struct weft_fiber, result) == WEFT_FIBER_RESULT,
               "layout.h");

#if WEFT_LIBC_STATE
int weft_x86_64_switch(struct weft_fiber *from, struct weft_fiber *to, struct weft_vcpu *vcpu,
                       const struct weft_x86_64_thread *thread);
#define WEFT_X86_64_SWITCH(from, to, vcpu) weft_x86_64_switch(from, to, vcpu, (vcpu)->port)
#else
int weft_x86_64_switch(struct weft_fiber *from, struct weft_fiber *to, struct weft_vcpu *vcpu);
#define WEFT_X86_64_SWITCH weft_x86_64_switch
#endif
void weft_x86_64_start(void);

/* sanitized.c */
#define WEFT_SANITIZED (WEFT_ASAN || WEFT_TSAN)
void weft_sanitized_init(struct weft_fiber *fiber, char *top, weft_entry_t entry, void *arg);
void weft_sanitized_exit(void);
/* For a fiber that ends without a last switch. */
void weft_sanitized_destroy(struct weft_fiber *fiber);
int weft_sanitized_switch(struct weft_vcpu *vcpu, struct weft_fiber *to);
void weft_sanitized_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to);

WEFT_INLINE void weft_x86_64_lay_frame(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                       void *arg)
{
    /* `top` is 16-aligned, as the ABI wants the stack to be at a call. */
    struct weft_x86_64_frame *frame = (struct weft_x86_64_frame *)(void *)top - 1;
#if WEFT_LIBC_STATE
    frame->state = weft_port_vcpu()->port->initial;
#endif
    frame->r12 = (uintptr_t)entry;
    frame->r13 = (uintptr_t)arg;
    frame->r14 = WEFT_SANITIZED ? 0 : (uintptr_t)WEFT_HOST_ON_ARRIVAL;
    frame->rip = (uintptr_t)weft_x86_64_start + 1;
    weft_block_of(fiber)->port.sp = frame;
}

WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg)
{
    fiber->waiter.lower = NULL;
    if (WEFT_SANITIZED) {
        weft_sanitized_init(fiber, top, entry, arg);
    } else {
        weft_x86_64_lay_frame(fiber, top, entry, arg);
    }
}

WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber)
{
    WEFT_HOST_TAP(exit, fiber);
    if (WEFT_SANITIZED) {
        weft_sanitized_exit();
    }
}

/* The first thing that any context does after a switch. */
WEFT_INLINE void weft_x86_64_arrive(void)
{
    void (*hook)(void) = WEFT_HOST_ON_ARRIVAL;
    if (hook != NULL) {
        hook();
    }
}

WEFT_INLINE int weft_x86_64_resume(struct weft_fiber *from, struct weft_fiber *to,
                                   struct weft_vcpu *vcpu)
{
    if (WEFT_SANITIZED) {
        return from != to ? weft_sanitized_switch(vcpu, to) : from->result;
    }
    int result = WEFT_X86_64_SWITCH(from, to, vcpu);
    weft_x86_64_arrive();
    return result;
}

WEFT_INLINE void weft_x86_64_leave_idle(struct weft_fiber *idle, struct weft_fiber *to,
                                        struct weft_vcpu *vcpu)
{
    if (WEFT_SANITIZED) {
        weft_sanitized_leave_idle(vcpu, to);
    } else {
        weft_x86_64_resume(idle, to, vcpu);
    }
}

#if !WEFT_PORT_PREEMPTS

/* prefetch.c */
int weft_x86_64_prefetch_and_resume(struct weft_fiber *from, struct weft_fiber *to,
                                    struct weft_vcpu *vcpu);

WEFT_INLINE int weft_port_switch(struct weft_fiber *from, struct weft_fiber *to,
                                 struct weft_vcpu *vcpu)
{
    if (WEFT_UNLIKELY(to->waiter.lower != NULL)) {
        return weft_x86_64_prefetch_and_resume(from, to, vcpu);
    }
    return weft_x86_64_resume(from, to, vcpu);
}

WEFT_INLINE void weft_port_leave_idle(struct weft_fiber *idle, struct weft_fiber *to,
                                      struct weft_vcpu *vcpu)
{
    weft_x86_64_leave_idle(idle, to, vcpu);
}

#endif

#endif
