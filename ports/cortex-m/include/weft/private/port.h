/* Private: what inline code needs of Cortex-M. Every lock is PRIMASK, so an ISR of any priority may
 * call in. */
#ifndef WEFT_PRIVATE_PORT_H
#define WEFT_PRIVATE_PORT_H

#include <weft/private/port_stack.h>

WEFT_BEGIN_C

#define WEFT_PORT_HAS_ISRS 1
#define WEFT_PORT_HAS_THREADS 0
#define WEFT_PORT_MANY_VCPUS 0
#define WEFT_PORT_TYPES_HEADER "../../ports/cortex-m/port_types.h"
#define WEFT_PORT_INLINE_HEADER "../../ports/cortex-m/port_inline.h"

typedef struct {
    uint8_t unused;
} weft_lock_t;

/* PRIMASK as it was. */
typedef uint32_t weft_key_t;

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    (void)lock;
    weft_key_t key;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(key) : : "memory");
    return key;
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
    __asm__ volatile("msr primask, %0" : : "r"(key) : "memory");
}

/* Without the ISB, the architecture lets a pending interrupt wait past the CPSID. */
WEFT_INLINE void weft_port_pause(weft_key_t key)
{
    __asm__ volatile("msr primask, %0\n\tisb\n\tcpsid i" : : "r"(key) : "memory");
}

extern struct weft_vcpu weft_the_vcpu;

WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    return &weft_the_vcpu;
}

WEFT_INLINE uint32_t weft_cortex_m_ipsr(void)
{
    uint32_t ipsr;
    __asm__("mrs %0, ipsr" : "=r"(ipsr)); /* fixed for as long as a function runs */
    return ipsr;
}

WEFT_INLINE bool weft_port_in_isr(void)
{
    return weft_cortex_m_ipsr() != 0;
}

#define WEFT_PORT_IN_FIBER weft_cortex_m_on_process_stack

/* Only fibers run on the process stack, and CONTROL.SPSEL reads as 0 in a handler. Not volatile:
 * it cannot change under a running function, so the compiler may read it once for a whole loop. */
WEFT_INLINE bool weft_cortex_m_on_process_stack(void)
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
