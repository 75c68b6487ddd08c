/* What the Cortex-M port asks of the firmware, and what it offers. docs/firmware.md is the guide.
 */
#ifndef WEFT_CORTEX_M_H
#define WEFT_CORTEX_M_H

#include <weft.h>

WEFT_BEGIN_C

/* The SysTick clock, which a firmware gets unless it supplies its own. */

/* Call it first in the SysTick handler, with the tick's period. It is safe before weft_run. */
void weft_clock_tick(uint32_t period_us);

/* Anywhere. Adds time during which SysTick stood still, as in a deep sleep. */
void weft_clock_skip(uint64_t us);

/* A tickless clock: the firmware supplies both functions. weft_clock_now returns monotonic
 * microseconds, and is called from anywhere. weft_clock_alarm has weft_clock_interrupt called at
 * `deadline`, or at once if that has passed; it replaces the earlier request, and UINT64_MAX is
 * none. An early call is harmless. */
uint64_t weft_clock_now(void);
void weft_clock_alarm(uint64_t deadline);

/* Anywhere, also before weft_run. */
void weft_clock_interrupt(void);

/* Sleeps when no fiber is ready. The next deadline is `us` away, which is never 0;
 * UINT64_MAX is none. It runs on the main stack with PRIMASK set, must leave it so, and must return
 * once an interrupt is pending, as WFI does. It may return sooner. */
typedef void (*weft_idle_hook_t)(uint64_t us);

/* Not in an ISR. Returns the hook that it replaces; NULL is none. */
weft_idle_hook_t weft_set_idle_hook(weft_idle_hook_t hook);

/* The same for a hook that runs with interrupts enabled, and so may execute SVC. It must not sleep
 * if an interrupt has run since it last returned, as WFE and Nordic's sd_app_evt_wait do not. */
weft_idle_hook_t weft_set_unmasked_idle_hook(weft_idle_hook_t hook);

/* A hook for weft_set_idle_hook that executes WFI. Without a hook, the SysTick clock keeps the core
 * awake, because some chips stop SysTick in WFI. */
void weft_idle_wfi(uint64_t us);

/* Not in an ISR. Starts the image whose vector table is at `vectors`, with no interrupt enabled or
 * pending, SysTick off, and nothing of Weft's left in the core. */
WEFT_NORETURN void weft_start_image(const void *vectors);

/* PendSV_Handler by another name, for a vector table that is filled in at run time. The call switch
 * has neither. */
void weft_pendsv_handler(void);

/* For a fault handler in assembly: weft_fault, given LR and MSP as they were on entry. */
WEFT_NORETURN void weft_fault_at(uint32_t exc_return, const void *msp);

/* Reports a fault as a panic, with the fiber's name, the cause, PC and LR. Call it from the fault
 * handler itself: called from deeper down, it cannot find PC and LR. */
static inline __attribute__((always_inline)) WEFT_NORETURN void weft_fault(void)
{
#ifdef __clang__
    /* Its frame pointer is just below the saved LR, and it has no working __builtin_dwarf_cfa. */
    const void *msp = (const uint32_t *)__builtin_frame_address(0) + 2;
#else
    const void *msp = __builtin_dwarf_cfa();
#endif
    weft_fault_at((uintptr_t)__builtin_return_address(0), msp);
}

/* Defines a handler that only reports the fault. On ARMv8-M it pushes nothing, so it also works
 * when the main stack is at MSPLIM. */
#if __ARM_ARCH >= 8
#define WEFT_FAULT_HANDLER(name)                                                                   \
    __attribute__((naked)) void name(void)                                                         \
    {                                                                                              \
        __asm__(".syntax unified\n\tmov r0, lr\n\tmov r1, sp\n\tb.w %c0" : : "i"(weft_fault_at));  \
    }
#else
#define WEFT_FAULT_HANDLER(name)                                                                   \
    void name(void)                                                                                \
    {                                                                                              \
        weft_fault();                                                                              \
    }
#endif

/* The firmware may supply these two; by default a panic is silent, and spins with interrupts
 * masked. Both may be called in a fault handler. */
void weft_panic_write(const char *text);
WEFT_NORETURN void weft_panic_halt(void);

WEFT_END_C

#endif
