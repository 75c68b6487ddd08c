/* The events that statistics and tracing observe. */
#ifndef WEFT_OBSERVE_H
#define WEFT_OBSERVE_H

#include "port.h"

/* Weak, so that only a program that asks for high-water marks pays for them. */
void weft_observe_paint(char *base, char *top) __attribute__((weak));

/* Before the switch. Either may be the idle context, and the two may be the same fiber. */
WEFT_INLINE void weft_observe_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                     struct weft_fiber *to)
{
    (void)vcpu;
    (void)from;
    (void)to;
}

/* Anywhere, once the fiber is claimed and before it is made ready. */
WEFT_INLINE void weft_observe_wake(struct weft_fiber *fiber, int result)
{
    (void)fiber;
    (void)result;
}

/* Before the first frame is laid below `top`. Only stack_base and pool are set. */
WEFT_INLINE void weft_observe_stack(struct weft_fiber *fiber, char *top)
{
    if (WEFT_REGISTRY && WEFT_UNLIKELY(weft_observe_paint != NULL)) {
        weft_observe_paint(fiber->stack_base, top);
    }
}

WEFT_INLINE void weft_observe_spawn(struct weft_fiber *fiber)
{
    (void)fiber;
}

WEFT_INLINE void weft_observe_exit(struct weft_fiber *fiber)
{
    (void)fiber;
}

/* Around a callback. The timer may have been freed by the end. */
WEFT_INLINE void weft_observe_timer(const void *timer, bool begins)
{
    (void)timer;
    (void)begins;
}

/* Once the calling thread is a vCPU, and before it stops being one. */
WEFT_INLINE void weft_observe_run(struct weft_vcpu *vcpu, bool begins)
{
    (void)vcpu;
    (void)begins;
}

#endif
