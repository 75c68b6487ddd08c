/* What an exit and a join share. */
#ifndef WEFT_JOIN_H
#define WEFT_JOIN_H

#include "wait.h"

#include <weft/sem.h>

/* Lies on the joiner's stack. The `joiner` field of the fiber that it waits for points here. */
struct weft_join {
    weft_sem_t ended;
    /* The joiner, if it was the semaphore's waiter from the start and only the exit can wake it. */
    struct weft_fiber *parked;
};

/* Under the vCPU's lock. Makes every handle stale, and returns the pool that the stack must now go
 * back to. The caller's own memory is free from here on. */
WEFT_INLINE weft_stack_pool_t *weft_fiber_retire(struct weft_fiber *fiber)
{
    weft_stack_pool_t *pool = fiber->pool;
    WEFT_PUBLISH(fiber->id, 0); /* pairs with the test for a live stack */
    return pool;
}

WEFT_INLINE void weft_fiber_recycle(weft_stack_pool_t *pool, struct weft_fiber *fiber)
{
    if (pool != NULL) {
        pool->put_(pool, fiber);
    }
}

#endif
