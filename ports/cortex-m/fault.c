/* Panics and faults. */
#include "port.h"
#include "report.h"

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
    weft_panic("stack overflow");
}

void weft_fault(void)
{
    const struct weft_fiber *fiber = weft_the_vcpu.head.current;
    uint32_t status = WEFT_CFSR;
    bool in_guard = fiber != NULL && (status & WEFT_CFSR_MMARVALID) != 0 &&
                    (uintptr_t)fiber->stack_base - 1U - WEFT_MMFAR < WEFT_GUARD_SIZE;
    weft_panic(in_guard || (status & WEFT_CFSR_MSTKERR) != 0 ? "stack overflow" : "fault");
}
