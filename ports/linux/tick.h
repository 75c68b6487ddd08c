/* A busy vCPU's ticks, and what I/O has to do with them. */
#ifndef WEFT_LINUX_TICK_H
#define WEFT_LINUX_TICK_H

#include "../../kernel/core/vcpu.h"

/* Anywhere. At its next switch the vCPU looks at its descriptors, as well as at the clock. */
WEFT_INLINE void weft_tick_request(struct weft_linux_vcpu *vcpu)
{
    WEFT_STORE_RELAXED(vcpu->tick_is_due, true); /* the alarm publishes it */
    weft_vcpu_alarm(&vcpu->core);
}

/* Fiber, once in each I/O call that may switch. Returns whether a tick has passed with no switch,
 * so that the caller should yield. Now and then it makes the tick itself, in the watcher's place.
 */
bool weft_tick_is_pending(void);

/* Weak, for a vCPU that has an event sink; see io/skip.c. The first is for each tick. The second
 * returns when an idle vCPU must have one, or UINT64_MAX. */
void weft_skip_sweep(const struct weft_linux_vcpu *self) __attribute__((weak));
uint64_t weft_skip_deadline(const struct weft_linux_vcpu *self) __attribute__((weak));

WEFT_INLINE bool weft_may_skip_reads(const struct weft_linux_vcpu *self)
{
    return weft_skip_sweep != NULL && self->sink != NULL;
}

#endif
