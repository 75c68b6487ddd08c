/* Weft, a fiber kernel: everything that works on every port.
 *
 * Functions return 0, a count or an index on success and a negative errno value on failure. They
 * never set errno. Among cooperative fibers, only a call that blocks or yields switches;
 * <weft/fiber.h> has the bands that preempt.
 *
 * Each declaration says who may call it:
 *   fiber     a fiber only
 *   vCPU      a fiber or the callback of a timer that has no fiber
 *   anywhere  those, a plain thread, and an ISR other than NMI and HardFault
 * A call that takes a deadline works anywhere with WEFT_NO_WAIT unless it says otherwise. From the
 * wrong place a call returns -EPERM, or panics if it has no result. */
#ifndef WEFT_H
#define WEFT_H

#include <weft/chan.h>
#include <weft/cond.h>
#include <weft/critical.h>
#include <weft/defer.h>
#include <weft/draft.h>
#include <weft/errors.h>
#include <weft/events.h>
#include <weft/fiber.h>
#include <weft/group.h>
#include <weft/hog.h>
#include <weft/inspect.h>
#include <weft/local.h>
#include <weft/mutex.h>
#include <weft/panic.h>
#include <weft/pool.h>
#include <weft/rwlock.h>
#include <weft/select.h>
#include <weft/sem.h>
#include <weft/stack.h>
#include <weft/stream.h>
#include <weft/time.h>
#include <weft/timer.h>
#include <weft/trace.h>
#include <weft/version.h>

#endif
