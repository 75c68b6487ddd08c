/* What a condition variable and a port need of a mutex. */
#ifndef WEFT_SYNC_MUTEX_H
#define WEFT_SYNC_MUTEX_H

#include "../core/remote.h"

#include <weft/mutex.h>

/* In `extra_`: the owner is a weft_outsider_id, and points to nothing. */
#define WEFT_MUTEX_OUTSIDER 2U

/* Under its lock. */
WEFT_INLINE bool weft_mutex_has_outsider(const weft_mutex_t *mutex)
{
    return WEFT_UNLIKELY((mutex->extra_ & WEFT_MUTEX_OUTSIDER) != 0);
}

/* Under its lock, for its owner. The first returns what weft_mutex_reacquire needs to restore the
 * depth. The second releases the lock, and the mutex however deeply it is locked. */
uint32_t weft_mutex_nesting(const weft_mutex_t *mutex);
void weft_mutex_release(weft_mutex_t *mutex, weft_key_t key);
void weft_mutex_reacquire(weft_mutex_t *mutex, uint32_t nested);

/* Values of `sharing_`. */
enum {
    WEFT_MUTEX_LOCAL,  /* nobody has found its owner on another vCPU */
    WEFT_MUTEX_SHARED, /* worth a retry */
    WEFT_MUTEX_STALLED /* the present owner has outlasted one */
};

/* With many vCPUs, under its lock, for a fiber that has found another owner. Waits a few
 * microseconds for it to become free, if that is likely, and returns with the lock held again. */
weft_key_t weft_mutex_retry(weft_mutex_t *mutex, weft_key_t key);

/* From a port with many vCPUs, where a deadlock need not bring everything to a halt. The wait, with
 * no deadline, of a fiber that holds other mutexes; it releases the lock. */
int weft_mutex_wait_nested(weft_mutex_t *mutex, weft_key_t key, bool interruptible);

/* The owner of `mutex` if `waiter`, which exists, is blocked on it; otherwise NULL. */
WEFT_INLINE const struct weft_fiber *weft_mutex_blocker(weft_mutex_t *mutex,
                                                        const struct weft_fiber *waiter)
{
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    weft_key_t inner;
    weft_fiber_lock_threads(waiter, &inner);
    const struct weft_fiber *owner = waiter->wait == &mutex->queue_ ? mutex->owner_ : NULL;
    weft_vcpu_unlock_threads(inner);
    weft_port_unlock(key);
    return owner;
}

#endif
