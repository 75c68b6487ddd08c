/* All that the core knows of kernel/inspect/. Without WEFT_INSIGHT these compile to nothing. */
#ifndef WEFT_CORE_OBSERVE_H
#define WEFT_CORE_OBSERVE_H

#include "port.h"

/* Weak, so that only a program that asks for high-water marks pays for them. */
void weft_observe_paint(char *base, char *top) __attribute__((weak));
/* Stops the clock of the fiber that has the CPU, if any, and starts that of `to`, if not NULL. */
enum weft_leaving { WEFT_ENDS_TURN, WEFT_EXITS, WEFT_IS_PREEMPTED };
void weft_usage_hand_over(struct weft_vcpu *vcpu, struct weft_fiber *to, enum weft_leaving how);
enum weft_wake_cause { WEFT_WOKEN_BY_OBJECT, WEFT_WOKEN_BY_INTERRUPT, WEFT_WOKEN_BY_SPAWN };
void weft_trace_wake(const struct weft_fiber *fiber, int result, enum weft_wake_cause cause);
void weft_trace_timer(const void *timer, bool begins);

/* Before the switch, with no lock held. `to` may be the idle context or the running fiber. */
WEFT_INLINE void weft_observe_switch(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    if (WEFT_INSIGHT) {
        weft_usage_hand_over(vcpu, to != vcpu->head.idle ? to : NULL, WEFT_ENDS_TURN);
    }
}

/* The same when whoever was last switched to has not given up the CPU. */
WEFT_INLINE void weft_observe_preemption(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    if (WEFT_INSIGHT) {
        weft_usage_hand_over(vcpu, to != vcpu->head.idle ? to : NULL, WEFT_IS_PREEMPTED);
    }
}

/* Anywhere, under any lock, before the fiber can run. */
WEFT_INLINE void weft_observe_wake(const struct weft_fiber *fiber, int result,
                                   enum weft_wake_cause cause)
{
    if (WEFT_INSIGHT) {
        weft_trace_wake(fiber, result, cause);
    }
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

WEFT_INLINE void weft_observe_exit(struct weft_vcpu *vcpu)
{
    if (WEFT_INSIGHT) {
        weft_usage_hand_over(vcpu, NULL, WEFT_EXITS);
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
