/* Private: what inline code needs of Cortex-M. Every lock is PRIMASK, so an ISR of any priority may
 * call in; or BASEPRI, if WEFT_BASEPRI is defined. */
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

/* The mask as it was. */
typedef uint32_t weft_key_t;

WEFT_INLINE uint32_t weft_cortex_m_ipsr(void)
{
    uint32_t ipsr;
    __asm__("mrs %0, ipsr" : "=r"(ipsr)); /* fixed for as long as a function runs */
    return ipsr;
}

#ifdef WEFT_CORE_ID

/* The core that called first, or 0. */
extern uint32_t weft_cortex_m_owner;
void weft_cortex_m_claim(void);

WEFT_INLINE uint32_t weft_cortex_m_core(void)
{
    return *(const volatile uint32_t *)(WEFT_CORE_ID) + 1U;
}

#endif

/* On every way to the kernel's state. */
WEFT_INLINE void weft_cortex_m_check_core(void)
{
#ifdef WEFT_CORE_ID
    if (__builtin_expect(weft_cortex_m_core() != weft_cortex_m_owner, 0)) {
        weft_cortex_m_claim();
    }
#endif
}

void weft_cortex_m_check_priority(void);

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    (void)lock;
    weft_cortex_m_check_core();
    weft_key_t key;
#ifdef WEFT_BASEPRI
    if (WEFT_CHECKS && weft_cortex_m_ipsr() != 0) {
        weft_cortex_m_check_priority();
    }
    __asm__ volatile("mrs %0, basepri\n\tmsr basepri_max, %1"
                     : "=&r"(key)
                     : "r"(WEFT_BASEPRI)
                     : "memory");
#else
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(key) : : "memory");
#endif
    return key;
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
#ifdef WEFT_BASEPRI
    __asm__ volatile("msr basepri, %0" : : "r"(key) : "memory");
#else
    __asm__ volatile("msr primask, %0" : : "r"(key) : "memory");
#endif
}

/* Without the ISB, the architecture lets a pending interrupt wait past the next mask. */
WEFT_INLINE void weft_port_pause(weft_key_t key)
{
#ifdef WEFT_BASEPRI
    __asm__ volatile("msr basepri, %0\n\tisb\n\tmsr basepri_max, %1"
                     :
                     : "r"(key), "r"(WEFT_BASEPRI)
                     : "memory");
#else
    __asm__ volatile("msr primask, %0\n\tisb\n\tcpsid i" : : "r"(key) : "memory");
#endif
}

#if !defined(WEFT_SWITCH_BY_CALL) || !WEFT_SWITCH_BY_CALL
#define WEFT_BANDS_COST_FLASH_ 1
#endif

/* The same holds for PendSV and the next instruction. */
WEFT_INLINE void weft_port_take_request(void)
{
#if !defined(WEFT_SWITCH_BY_CALL) || !WEFT_SWITCH_BY_CALL
    __asm__ volatile("isb" ::: "memory");
#endif
}

extern struct weft_vcpu weft_the_vcpu;

WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    weft_cortex_m_check_core();
    return &weft_the_vcpu;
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
    weft_cortex_m_check_core();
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

/* A program may wrap these in functions of its own, whose callers must see the barrier too. */
WEFT_INLINE uint32_t weft_port_critical_enter(void)
{
    weft_key_t key = weft_port_lock(NULL);
    weft_cortex_m_others_ran();
    return key;
}

WEFT_INLINE void weft_port_critical_leave(uint32_t earlier)
{
    weft_cortex_m_others_ran();
    weft_port_unlock(earlier);
    weft_port_take_request();
}

WEFT_END_C

#endif
