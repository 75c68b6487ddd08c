/* What groups and ports need of interrupts and shutdown. */
#ifndef WEFT_SYNC_INTERRUPT_H
#define WEFT_SYNC_INTERRUPT_H

#include "../core/wait.h"

/* Under an object's lock, for a fiber that is known to exist. If it is one of the caller's vCPU,
 * the caller goes on to weft_remote_flush. */
void weft_fiber_shut_down(struct weft_fiber *fiber);

/* Anywhere, with many vCPUs. Shuts down its fibers, and each that starts or arrives there later. */
void weft_vcpu_shut_down(weft_vcpu_t handle);

/* Fiber. Whether an interrupt or shutdown would refuse its next wait. */
bool weft_interrupt_is_due(void);

/* Fiber. For a call that reports success although a wait of its has failed with `error`, from an
 * interrupt or shutdown. The next wait gets it again. */
void weft_interrupt_keep(int error);

#endif
