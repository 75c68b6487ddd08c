/* The end of a panic. */
#include "../../kernel/core/report.h"
#include "firmware.h"

__attribute__((weak)) void weft_panic_write(const char *text)
{
    (void)text;
}

__attribute__((weak)) void weft_panic_halt(void)
{
    for (;;) {
    }
}

void weft_port_panic(const char *fiber, const char *cause)
{
    __asm__ volatile("cpsid i" ::: "memory");
    weft_report_panic(fiber, cause, weft_panic_write);
    weft_panic_halt();
}

void weft_cortex_m_overflow(void)
{
    /* Only a canary has the switch check the main stack. */
#if WEFT_GUARD == WEFT_GUARD_CANARY
    const uint32_t *canary = (const uint32_t *)weft_cortex_m_main_stack.limit;
    if (canary != NULL && *canary != (uintptr_t)canary) {
        weft_panic_in(NULL, WEFT_MAIN_OVERFLOW);
    }
#endif
    weft_panic("stack overflow");
}
