/* The end of a panic. */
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
