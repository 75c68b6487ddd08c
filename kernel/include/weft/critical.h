/* Critical sections, for a few lines that share data with an ISR, a preempting fiber or a thread.
 *
 * The whole program has one. On Cortex-M it masks the interrupts that may call Weft: all, or with
 * WEFT_BASEPRI those at and below that ceiling. On Linux it is a lock that every thread shares.
 *
 * Any call that need not block works inside. One that would block or yield is refused: it gives
 * -EPERM, or panics if it has no result. A fiber that is woken inside runs afterwards. */
#ifndef WEFT_CRITICAL_H
#define WEFT_CRITICAL_H

#include <weft/private/port.h>

WEFT_BEGIN_C

typedef uint32_t weft_critical_t;

/* Anywhere. Sections nest, and each leave is given the result of its own enter. */
WEFT_INLINE weft_critical_t weft_critical_enter(void)
{
    return weft_port_critical_enter();
}

WEFT_INLINE void weft_critical_leave(weft_critical_t earlier)
{
    weft_port_critical_leave(earlier);
}

WEFT_END_C

#endif
