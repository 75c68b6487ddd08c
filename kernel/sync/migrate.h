/* What a scheduler needs to share out fibers. */
#ifndef WEFT_SYNC_MIGRATE_H
#define WEFT_SYNC_MIGRATE_H

#include "../core/fiber.h"

/* weft_migrate for a fiber that is known to be in the run queue of the caller's vCPU. */
int weft_migrate_queued(struct weft_fiber *fiber, weft_vcpu_t to);

/* Finds up to `most` stealable fibers in that run queue, but no more than half of all that are
 * ready. Returns how many; those that would wait longest come first. */
size_t weft_migrate_find_surplus(struct weft_fiber **found, size_t most);

#endif
