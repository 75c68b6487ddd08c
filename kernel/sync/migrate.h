/* What a scheduler needs to share out fibers. */
#ifndef WEFT_SYNC_MIGRATE_H
#define WEFT_SYNC_MIGRATE_H

#include "../core/fiber.h"

/* weft_migrate for a fiber that is known to be in the run queue of the caller's vCPU. */
int weft_migrate_queued(struct weft_fiber *fiber, weft_vcpu_t to);

/* Finds up to `most` stealable fibers in that run queue, but no more than half of all that are
 * ready. Returns how many; those that would wait longest come first. */
size_t weft_migrate_find_surplus(struct weft_fiber **found, size_t most);

/* In the idle context, for a fiber that has just blocked with no timeout in the sleep queue. Lets
 * another vCPU take it over, unless it holds a mutex or its priority is changed meanwhile. */
void weft_migrate_offer(struct weft_fiber *fiber);

/* In the idle context of any vCPU, for such a fiber that cannot yet return from that wait. Ends it
 * as a deadline does, on the caller's vCPU if it can. Returns the vCPU for weft_remote_flush, or
 * NULL if the wait was over. */
struct weft_vcpu *weft_migrate_expire(struct weft_fiber *fiber);

/* Around such a wait: shows its deadline to the fiber table. `*queue` holds nothing else. */
WEFT_INLINE void weft_migrate_show_deadline(struct weft_timeout **queue, uint64_t deadline)
{
    struct weft_timeout *timeout = &weft_current()->timeout;
    *timeout = (struct weft_timeout){.deadline = deadline, .link = queue};
    *queue = timeout;
}

/* Returns the result of the wait. */
WEFT_INLINE int weft_migrate_hide_deadline(void)
{
    struct weft_fiber *self = weft_current();
    self->timeout.link = NULL;
    return self->result;
}

#endif
