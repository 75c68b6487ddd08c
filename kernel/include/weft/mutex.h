/* Mutexes, for fibers only. All zero is a valid plain mutex.
 *
 * An unlock hands the mutex to the first waiter. The owner runs at the priority of its highest
 * waiter, through chains of mutexes. Unlocking another's mutex, locking a plain one twice and
 * exiting while holding one are panics. */
#ifndef WEFT_MUTEX_H
#define WEFT_MUTEX_H

#include <weft/private/block.h>

WEFT_BEGIN_C

typedef struct weft_mutex {
    struct weft_fiber *owner_;
    struct weft_mutex *next_held_;
    uint32_t extra_; /* bit 0: there may be waiters; above it, the nested locks */
    bool recursive_;
    struct weft_waitq queue_;
} weft_mutex_t;

#define WEFT_MUTEX_INIT                                                                            \
    {                                                                                              \
        NULL, NULL, 0, false, WEFT_WAITQ_INIT                                                      \
    }
#define WEFT_MUTEX_INIT_RECURSIVE                                                                  \
    {                                                                                              \
        NULL, NULL, 0, true, WEFT_WAITQ_INIT                                                       \
    }

void weft_mutex_init(weft_mutex_t *mutex);
void weft_mutex_init_recursive(weft_mutex_t *mutex);

/* Fiber, also with WEFT_NO_WAIT. 0, -ETIMEDOUT, or -code when interrupted. */
int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline);

void weft_mutex_lock_slow_(weft_mutex_t *mutex);
void weft_mutex_unlock_slow_(weft_mutex_t *mutex);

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
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    struct weft_fiber *self = vcpu->current;
    if (WEFT_FOR_SPEED && (!WEFT_CHECKS || weft_is_fiber(vcpu))) {
        weft_key_t key = weft_lock_by(vcpu, &mutex->queue_.lock, false);
        if (WEFT_LIKELY(mutex->owner_ == NULL)) {
            weft_mutex_own_(mutex, self);
            weft_port_unlock_among_fibers(key);
            return;
        }
        weft_port_unlock_among_fibers(key);
    }
    weft_mutex_lock_slow_(mutex);
}

WEFT_INLINE void weft_mutex_unlock(weft_mutex_t *mutex)
{
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    struct weft_fiber *self = vcpu->current;
    if (WEFT_FOR_SPEED && (!WEFT_CHECKS || weft_is_fiber(vcpu))) {
        weft_key_t key = weft_lock_by(vcpu, &mutex->queue_.lock, false);
        if (WEFT_LIKELY(self->held == mutex && mutex->extra_ == 0)) {
            self->held = mutex->next_held_;
            mutex->owner_ = NULL;
            weft_port_unlock_among_fibers(key);
            return;
        }
        weft_port_unlock_among_fibers(key);
    }
    weft_mutex_unlock_slow_(mutex);
}

WEFT_END_C

#endif
