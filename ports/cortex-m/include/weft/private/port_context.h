/* Private: where the caller is, on Cortex-M. */
#ifndef WEFT_PRIVATE_PORT_CONTEXT_H
#define WEFT_PRIVATE_PORT_CONTEXT_H

#include <weft/private/layout.h>

WEFT_BEGIN_C

extern struct weft_vcpu weft_the_vcpu;

WEFT_INLINE struct weft_vcpu_head *weft_port_vcpu_head(void)
{
    return (struct weft_vcpu_head *)(void *)&weft_the_vcpu;
}

WEFT_INLINE uint32_t weft_cortex_m_ipsr(void)
{
    uint32_t ipsr;
    __asm__("mrs %0, ipsr" : "=r"(ipsr)); /* fixed for as long as a function runs */
    return ipsr;
}

/* Only fibers run on the process stack, and CONTROL.SPSEL reads as 0 in a handler. Not volatile:
 * it cannot change under a running function, so the compiler may read it once for a whole loop. */
WEFT_INLINE bool weft_port_in_fiber(void)
{
    uint32_t control;
    __asm__("mrs %0, control" : "=r"(control));
    return (control & 2U) != 0;
}

void weft_cortex_m_unknown_code(void);

/* After an instruction at which an exception runs other code. A "memory" clobber binds only its own
 * function: GCC still lets the callers keep static variables in registers, unless it sees a call
 * that it cannot follow. This call stays for that analysis, and is then folded away. */
WEFT_INLINE void weft_cortex_m_others_ran(void)
{
    uint32_t never_constant;
    __asm__("" : "=r"(never_constant));
    if (__builtin_constant_p(never_constant)) {
        weft_cortex_m_unknown_code();
    }
}

WEFT_END_C

#endif
