/* Reader-writer locks, for fibers and for threads outside weft_run. All zero is a valid one.
 *
 * Readers and writers share one queue, by priority and then by arrival, and a new reader queues if
 * anyone waits. So within a priority neither side starves, and a fiber that holds a read lock must
 * not take it again. There is no priority inheritance. */
#ifndef WEFT_RWLOCK_H
#define WEFT_RWLOCK_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_;
    uintptr_t writer_; /* its id */
    uint32_t readers_;
#if WEFT_PORT_MANY_VCPUS
    bool shared_; /* it has been handed to another vCPU, and no retry has failed since */
#endif
} weft_rwlock_t;

#define WEFT_RWLOCK_INIT WEFT_ZERO

void weft_rwlock_init(weft_rwlock_t *lock);

/* 0, -ETIMEDOUT, -code when interrupted, or -EDEADLK if the writer is the caller, or its thread
 * from before weft_run. */
int weft_rwlock_read(weft_rwlock_t *lock, weft_deadline_t deadline);
int weft_rwlock_write(weft_rwlock_t *lock, weft_deadline_t deadline);

/* Releases either kind. Panics if it is not locked, or if another fiber is the writer. */
void weft_rwlock_unlock(weft_rwlock_t *lock);

WEFT_END_C

#endif
