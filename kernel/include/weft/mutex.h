/* Mutexes, for fibers and for threads outside weft_run. All zero is a valid plain mutex.
 *
 * An unlock hands the mutex to the first waiter. The owner runs at the priority of its highest
 * waiter, through chains of mutexes. Unlocking another's mutex, locking a plain one twice and
 * exiting while holding one are panics. */
#ifndef WEFT_MUTEX_H
#define WEFT_MUTEX_H

#include <weft/fiber.h>

WEFT_BEGIN_C

typedef struct weft_mutex {
    struct weft_waitq queue_;
    struct weft_fiber *owner_;
    struct weft_mutex *next_held_;
    uint32_t extra_; /* bit 0: there may be waiters; 1: the owner is no fiber; then nested locks */
    bool recursive_;
    uint8_t sharing_; /* how retries have fared across vCPUs */
} weft_mutex_t;

#define WEFT_MUTEX_INIT                                                                            \
    {                                                                                              \
        WEFT_WAITQ_INIT, NULL, NULL, 0, false, 0                                                   \
    }
#define WEFT_MUTEX_INIT_RECURSIVE                                                                  \
    {                                                                                              \
        WEFT_WAITQ_INIT, NULL, NULL, 0, true, 0                                                    \
    }

void weft_mutex_init(weft_mutex_t *mutex);
void weft_mutex_init_recursive(weft_mutex_t *mutex);

/* Fiber or outside weft_run, also with WEFT_NO_WAIT. 0, -ETIMEDOUT, -code when interrupted, or
 * -EDEADLK if the caller's thread took it before weft_run. */
int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline);

/* Anywhere. The fiber that holds it now, or a stale handle if none does. */
weft_fiber_t weft_mutex_owner(weft_mutex_t *mutex);

/* Under the mutex's lock, which they release. */
void weft_mutex_lock_slow_(weft_mutex_t *mutex, weft_key_t key);
void weft_mutex_unlock_slow_(weft_mutex_t *mutex, weft_key_t key);

WEFT_INLINE void weft_mutex_own_(weft_mutex_t *mutex, struct weft_fiber *fiber)
{
    struct weft_mutex *held = fiber->held;
    mutex->owner_ = fiber;
    mutex->next_held_ = held;
    WEFT_PUBLISH(fiber->held, mutex);
}

/* Cannot be interrupted. */
WEFT_INLINE void weft_mutex_lock(weft_mutex_t *mutex)
{
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    if ((WEFT_CHECKS ? weft_in_fiber() : WEFT_LIKELY(weft_current() != NULL) != 0) &&
        WEFT_LIKELY(mutex->owner_ == NULL)) {
        weft_mutex_own_(mutex, weft_current());
        weft_port_unlock(key);
    } else {
        weft_mutex_lock_slow_(mutex, key);
    }
}

WEFT_INLINE void weft_mutex_unlock(weft_mutex_t *mutex)
{
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    struct weft_fiber *self = weft_current();
    if ((!WEFT_CHECKS || weft_in_fiber()) &&
        WEFT_LIKELY(mutex->extra_ == 0 && self->held == mutex)) {
        self->held = mutex->next_held_;
        mutex->owner_ = NULL;
        weft_port_unlock(key);
    } else {
        weft_mutex_unlock_slow_(mutex, key);
    }
}

WEFT_END_C

#endif
