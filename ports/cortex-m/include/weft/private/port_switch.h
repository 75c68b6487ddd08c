/* Private: the start of a switch on Cortex-M. WEFT_SWITCH_BY_CALL must be defined. */
#ifndef WEFT_PRIVATE_PORT_SWITCH_H
#define WEFT_PRIVATE_PORT_SWITCH_H

#include <weft/private/port_context.h>

WEFT_BEGIN_C

#if WEFT_SWITCH_BY_CALL

int weft_cortex_m_switch(struct weft_fiber *from, struct weft_fiber *to, struct weft_vcpu *vcpu);

WEFT_INLINE int weft_port_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                 struct weft_fiber *to)
{
    return weft_cortex_m_switch(from, to, vcpu);
}

#else

#if WEFT_MAINLINE
#define WEFT_ANY_REGISTER "r"
#else
#define WEFT_ANY_REGISTER "l"
#endif

/* The barriers make sure that PendSV has been taken before the next instruction. */
WEFT_INLINE int weft_port_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                 struct weft_fiber *to)
{
    register struct weft_fiber *r0 __asm__("r0") = from;
    register struct weft_fiber *r1 __asm__("r1") = to;
    register struct weft_vcpu *r2 __asm__("r2") = vcpu;
    enum { OFFSET = WEFT_MAINLINE ? WEFT_SCS_ICSR : 0 }; /* 16-bit Thumb cannot reach so far */
    register uint32_t r3 __asm__("r3") = WEFT_SCS + WEFT_SCS_ICSR - OFFSET;
    __asm__ volatile(
        ".reloc ., R_ARM_NONE, weft_pendsv_handler\n\t" /* no link with the other switch */
        "str %4, [%3, %5]\n\tdsb\n\tisb"
        :
        : "r"(r0), "r"(r1), "r"(r2), "r"(r3), WEFT_ANY_REGISTER(WEFT_ICSR_PENDSVSET), "i"(OFFSET)
        : "memory");
    weft_cortex_m_others_ran();
    return from->result;
}

#endif

WEFT_END_C

#endif
