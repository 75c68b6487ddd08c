#ifndef WEFT_MIGRATE_H
#define WEFT_MIGRATE_H

#include "fiber.h"

/* weft_migrate for a fiber that is known to be in the run queue of the caller's `vcpu`. */
int weft_migrate_queued(struct weft_vcpu *vcpu, struct weft_fiber *fiber, weft_vcpu_t to);

#endif
