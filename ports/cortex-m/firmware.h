/* Between the port's files that deal with the firmware around Weft: its clock, its main stack and
 * its MPU. */
#ifndef WEFT_CORTEX_M_FIRMWARE_H
#define WEFT_CORTEX_M_FIRMWARE_H

#include "idle.h"

/* 0 for a chip whose vector table is a boot loader's, which forwards to the application's. */
#ifndef WEFT_CHECK_VECTOR
#define WEFT_CHECK_VECTOR 1
#endif

/* Of the SysTick clock. Weak, so that a firmware with a clock of its own links neither. Each
 * returns false if there are no ticks. */
bool weft_cortex_m_await_first_tick(void) __attribute__((weak));
bool weft_cortex_m_idle_awake(const struct weft_vcpu *vcpu) __attribute__((weak));

/* The bytes at the bottom of the main stack that are its guard. Below MSPLIM they hold what a fault
 * handler pushes before the report moves to another place. */
#define WEFT_MAIN_GUARD_BYTES (WEFT_GUARD == WEFT_GUARD_MPU ? WEFT_GUARD_SIZE : 64U)

#define WEFT_MAIN_OVERFLOW "overflow of the main stack"

/* Set by weft_run in a build with checks. */
extern struct weft_main_stack {
    uintptr_t limit; /* the top of the guard, or 0 */
    uintptr_t spare; /* the stack pointer in weft_run: a panic may use what is below it */
} weft_cortex_m_main_stack;

/* The top of the main stack's guard by the linker script, or 0. The Pico SDK comes first, because
 * its __StackLimit is the end of the heap; then CMSIS, and then STM32Cube. */
WEFT_INLINE uintptr_t weft_cortex_m_main_limit(void)
{
    extern char __StackBottom[] __attribute__((weak));
    extern char __StackLimit[] __attribute__((weak));
    extern char _estack[] __attribute__((weak));
    extern char _Min_Stack_Size[] __attribute__((weak));
    uintptr_t bottom = (uintptr_t)(__StackBottom != NULL ? __StackBottom : __StackLimit);
    if (bottom == 0 && _Min_Stack_Size != NULL) {
        bottom = (uintptr_t)_estack - (uintptr_t)_Min_Stack_Size;
    }
    uintptr_t align = WEFT_GUARD == WEFT_GUARD_MPU ? WEFT_GUARD_SIZE : 8U;
    return bottom != 0 ? (bottom + WEFT_MAIN_GUARD_BYTES + align - 1U) & -align : 0;
}

/* Makes WEFT_MPU_REGION a guard at `base`. */
void weft_cortex_m_open_mpu(uint32_t base);

/* Whether a region guards any memory but that at `base`. */
bool weft_cortex_m_has_guard_besides(uint32_t base);

/* Frees every region that is a guard, whichever image made it; with the MPU off, every region. */
void weft_cortex_m_free_guards(void);

#endif
