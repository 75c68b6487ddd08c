/* What I/O has to do with a vCPU's ticks. */
#ifndef WEFT_LINUX_TICK_H
#define WEFT_LINUX_TICK_H

#include "../../kernel/core/vcpu.h"

/* Fiber, once in each I/O call that may switch. Returns whether a tick has passed with no switch,
 * so that the caller should yield. Now and then it makes the tick itself, in the watcher's place.
 */
bool weft_tick_is_pending(void);

/* Weak, for a vCPU that has an event sink; see io/skip.c. The first is for each tick. The second
 * returns when an idle vCPU must have one, or UINT64_MAX. */
void weft_skip_sweep(const struct weft_linux_vcpu *self) __attribute__((weak));
uint64_t weft_skip_deadline(const struct weft_linux_vcpu *self) __attribute__((weak));

#endif
