/* Clearing a vCPU whose fibers can never run again, so that another weft_run can follow. */
#ifndef WEFT_INSPECT_ABANDON_H
#define WEFT_INSPECT_ABANDON_H

#include "../core/fiber.h"

/* In the idle context of the only vCPU, under a hold, with every fiber waiting or suspended and no
 * ISR to come. Cancels the timers, frees the mutexes, and ends each fiber without running it, just
 * after `discard`. Each keeps its stack until it is detached, since another's group or timer may
 * lie there. */
void weft_vcpu_abandon(struct weft_vcpu *vcpu, void (*discard)(struct weft_fiber *fiber));

#endif
