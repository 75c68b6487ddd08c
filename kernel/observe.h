/* The events that statistics and tracing observe. Without WEFT_INSIGHT they compile to nothing. */
#ifndef WEFT_OBSERVE_H
#define WEFT_OBSERVE_H

#include "port.h"

/* Weak, so that only a program that asks for high-water marks pays for them. */
void weft_observe_paint(char *base, char *top) __attribute__((weak));

/* Ends the turn that is under way, if any, and begins that of `to`, if that is not NULL. */
void weft_usage_hand_over(struct weft_vcpu *vcpu, struct weft_fiber *to, bool exiting);
void weft_trace_wake(struct weft_fiber *fiber, int result, bool is_new);
void weft_trace_timer(const void *timer, bool begins);

/* Before the switch, with no lock held. `to` may be the idle context or the running fiber. */
WEFT_INLINE void weft_observe_switch(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    if (WEFT_INSIGHT) {
        weft_usage_hand_over(vcpu, to != vcpu->idle ? to : NULL, false);
    }
}

/* Anywhere with no lock held, once the fiber is claimed and before it is made ready. */
WEFT_INLINE void weft_observe_wake(struct weft_fiber *fiber, int result)
{
    if (WEFT_INSIGHT) {
        weft_trace_wake(fiber, result, false);
    }
}

/* The fiber is claimed, and its coming wake is by weft_interrupt. */
WEFT_INLINE void weft_observe_interrupt(struct weft_fiber *fiber)
{
    (void)fiber;
#if WEFT_INSIGHT
    weft_block_of(fiber)->usage.interrupted = true;
#endif
}

/* Before the first frame is laid below `top`. Only stack_base and pool are set. */
WEFT_INLINE void weft_observe_stack(struct weft_fiber *fiber, char *top)
{
#if WEFT_INSIGHT
    weft_block_of(fiber)->usage = (struct weft_usage){0};
#endif
    if (WEFT_REGISTRY && WEFT_UNLIKELY(weft_observe_paint != NULL)) {
        weft_observe_paint(fiber->stack_base, top);
    }
}

WEFT_INLINE void weft_observe_spawn(struct weft_fiber *fiber)
{
    if (WEFT_INSIGHT) {
        weft_trace_wake(fiber, 0, true);
    }
}

WEFT_INLINE void weft_observe_exit(struct weft_fiber *fiber)
{
    (void)fiber;
    if (WEFT_INSIGHT) {
        weft_usage_hand_over(weft_port_vcpu(), NULL, true);
    }
}

/* Around a callback. The timer may have been freed by the end. */
WEFT_INLINE void weft_observe_timer(const void *timer, bool begins)
{
    if (WEFT_INSIGHT) {
        weft_trace_timer(timer, begins);
    }
}

#endif
