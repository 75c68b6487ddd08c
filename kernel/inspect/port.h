/* What the fiber table, the hog detector and tracing ask of a port. Each function is linked only
 * by a program that uses its feature. */
#ifndef WEFT_INSPECT_PORT_H
#define WEFT_INSPECT_PORT_H

#include "../core/fiber.h"

#include <weft/inspect.h>

/* For a function that reads words, one at a time, which another thread may be changing. */
#define WEFT_UNLOCKED_READS __attribute__((no_sanitize("thread"))) WEFT_NOINLINE
#define WEFT_GLANCE(variable) (*(const volatile __typeof__(variable) *)&(variable))

/* Anywhere, also under a lock. The clock of weft_now, as finely as it can be read. */
uint64_t weft_port_now_ns(void);

/* Prepares the stack from `base` to `top`, which is not in use, for weft_port_stack_lowest. */
void weft_port_stack_paint(char *base, char *top);

/* The lowest address that has been written since, or `top`. The stack's fiber may be running. */
const char *weft_port_stack_lowest(const char *base, const char *top);

/* Optional. Describes a wait whose kind is WEFT_WAIT_PORT or more. */
weft_wait_info_t weft_port_describe_wait(const struct weft_waitq *queue, unsigned kind)
    __attribute__((weak));

/* Only with WEFT_PORT_MANY_VCPUS. Every record there has been, from NULL and back to NULL. */
struct weft_vcpu *weft_port_next_vcpu(const struct weft_vcpu *vcpu);
unsigned weft_port_vcpu_number(const struct weft_vcpu *vcpu);

/* Only with WEFT_PORT_HAS_THREADS. Turns the cancellation of the calling thread off, or back to
 * `earlier`. The program's callbacks run between the two: the call that they are in has to end. */
int weft_port_hold_cancellation(void);
void weft_port_restore_cancellation(int earlier);

WEFT_INLINE int weft_callback_begin(void)
{
    return WEFT_PORT_HAS_THREADS ? weft_port_hold_cancellation() : 0;
}

WEFT_INLINE void weft_callback_end(int begun)
{
    if (WEFT_PORT_HAS_THREADS) {
        weft_port_restore_cancellation(begun);
    }
}

WEFT_INLINE struct weft_vcpu *weft_vcpu_next(const struct weft_vcpu *vcpu)
{
    if (WEFT_PORT_MANY_VCPUS) {
        return weft_port_next_vcpu(vcpu);
    }
    return vcpu == NULL ? weft_port_vcpu() : NULL;
}

WEFT_INLINE unsigned weft_vcpu_number(const struct weft_vcpu *vcpu)
{
    return WEFT_PORT_MANY_VCPUS ? weft_port_vcpu_number(vcpu) : 0;
}

#endif
