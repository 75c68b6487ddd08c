/* Tracing: turns, wakes, interrupts, timer callbacks and marks go into a ring in the caller's
 * memory, where the newest overwrite the oldest. It needs a build with WEFT_INSIGHT=1. In any
 * other, the calls that have a result give -ENOTSUP and the rest compile to nothing. */
#ifndef WEFT_TRACE_H
#define WEFT_TRACE_H

#include <weft/inspect.h>

WEFT_BEGIN_C

/* The memory, at any address, that holds so many events. */
#define WEFT_TRACE_SIZE(events) ((size_t)(events)*64U + 7U)

/* Anywhere. Begins a new trace of every vCPU. `memory` must last until its last export. -EINVAL if
 * it holds no event; -EBUSY while a trace is being recorded or exported. */
int weft_trace_start(void *memory, size_t size);

/* Anywhere. Ends the trace, with the turns that are under way. Does nothing if it has ended. */
int weft_trace_stop(void);

/* Anywhere. Stops the trace and writes it as Chrome trace JSON, which Perfetto opens. -ENODATA if
 * none was ever started. */
int weft_trace_export(weft_write_t write, void *context);

void weft_trace_mark_(const char *text, int32_t value);
void weft_trace_interrupt_(uint16_t number, bool begins);

/* Anywhere. Records a moment. The text is copied, and cut as a name is. */
WEFT_INLINE void weft_trace_mark(const char *text, int32_t value)
{
    if (WEFT_INSIGHT) {
        weft_trace_mark_(text, value);
    }
}

/* First and last in an interrupt handler, since the kernel does not see it come and go. */
WEFT_INLINE void weft_trace_interrupt_begin(uint16_t number)
{
    if (WEFT_INSIGHT) {
        weft_trace_interrupt_(number, true);
    }
}

WEFT_INLINE void weft_trace_interrupt_end(uint16_t number)
{
    if (WEFT_INSIGHT) {
        weft_trace_interrupt_(number, false);
    }
}

WEFT_END_C

#endif
