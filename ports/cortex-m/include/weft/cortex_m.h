/* What the Cortex-M port asks of the firmware, and what it offers. */
#ifndef WEFT_CORTEX_M_H
#define WEFT_CORTEX_M_H

#include <weft.h>

WEFT_BEGIN_C

/* The firmware supplies these two. weft_clock_now returns monotonic microseconds, and is called
 * from anywhere. weft_clock_alarm has weft_clock_interrupt called at `deadline`, or at once if that
 * has passed; it replaces the earlier request, and UINT64_MAX is none. An early call is harmless.
 */
uint64_t weft_clock_now(void);
void weft_clock_alarm(uint64_t deadline);

/* Anywhere, also before weft_run. */
void weft_clock_interrupt(void);

/* Reports a fault as a panic in the running fiber. Call it from a fault handler. */
WEFT_NORETURN void weft_fault(void);

/* The firmware may supply these two; by default a panic is silent, and spins with interrupts
 * masked. Both may be called in a fault handler. */
void weft_panic_write(const char *text);
WEFT_NORETURN void weft_panic_halt(void);

WEFT_END_C

#endif
