#include "mutex.h"

#include "priority.h"

#include <weft/panic.h>

#define CONTENDED 1U
#define NESTED 2U

void weft_mutex_init(weft_mutex_t *mutex)
{
    *mutex = (weft_mutex_t)WEFT_MUTEX_INIT;
}

void weft_mutex_init_recursive(weft_mutex_t *mutex)
{
    *mutex = (weft_mutex_t)WEFT_MUTEX_INIT_RECURSIVE;
}

static void refresh_owner(weft_mutex_t *mutex)
{
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    struct weft_fiber *owner = weft_priority_find_owner(mutex);
    weft_port_unlock(key);
    weft_priority_refresh(owner);
}

/* Under the mutex's lock. Goes by the base priority, since an inherited one may be about to go. */
WEFT_INLINE bool may_need_a_boost(const struct weft_fiber *owner, uint32_t waiters_bit)
{
    weft_key_t key;
    weft_fiber_lock_threads(owner, &key);
    bool lower = WEFT_PRIORITY_BIT(owner->base_priority) < waiters_bit;
    weft_vcpu_unlock_threads(key);
    return lower;
}

/* Releases the mutex's lock. */
static int acquire(weft_mutex_t *mutex, weft_key_t key, uint64_t deadline, bool interruptible)
{
    struct weft_fiber *self = weft_current();
    struct weft_fiber *owner = mutex->owner_;
    int result = 0;
    if (owner == NULL) {
        weft_mutex_own_(mutex, self);
    } else if (owner == self) {
        if (!mutex->recursive_ || mutex->extra_ >= UINT32_MAX - NESTED) {
            weft_port_unlock(key);
            weft_panic("mutex locked twice");
        }
        mutex->extra_ += NESTED;
    } else if (deadline == 0) {
        result = -WEFT_ETIMEDOUT;
    } else {
        bool boosts = may_need_a_boost(owner, self->priority_bit);
        mutex->extra_ |= CONTENDED;
        mutex->queue_.kind = WEFT_WAIT_MUTEX;
        if (!interruptible) {
            weft_wait_make_uninterruptible();
        }
        result = weft_wait_begin(&mutex->queue_, key);
        if (result != 0) {
            return result;
        }
        if (boosts) {
            refresh_owner(mutex);
        }
        result = weft_wait_finish(deadline);
        if (result != 0) {
            refresh_owner(mutex);
        }
        return result;
    }
    weft_port_unlock(key);
    return result;
}

int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline)
{
    if (!weft_in_fiber()) {
        return -WEFT_EPERM;
    }
    if (mutex == NULL) {
        return -WEFT_EINVAL;
    }
    return acquire(mutex, weft_port_lock(&mutex->queue_.lock), deadline.private_, true);
}

void weft_mutex_lock_slow_(weft_mutex_t *mutex, weft_key_t key)
{
    if (WEFT_CHECKS && !weft_in_fiber()) {
        weft_port_unlock(key);
    } else if (acquire(mutex, key, UINT64_MAX, false) == 0 || !WEFT_CHECKS) {
        return;
    }
    weft_panic("mutex locked where it cannot block");
}

weft_mutex_t **weft_mutex_find_held(const weft_mutex_t *mutex, struct weft_fiber *self)
{
    if (self == NULL) {
        return NULL;
    }
    weft_mutex_t **link = &self->held;
    while (*link != NULL && *link != mutex) {
        link = &(*link)->next_held_;
    }
    return *link != NULL ? link : NULL;
}

uint32_t weft_mutex_release(weft_mutex_t *mutex, weft_key_t key, weft_mutex_t **link)
{
    struct weft_fiber *self = mutex->owner_;
    *link = mutex->next_held_;
    uint32_t extra = mutex->extra_;
    const struct weft_waiter *heir = weft_waitq_wake_one(&mutex->queue_, key, 0);
    const struct weft_waiter *next = mutex->queue_.first;
    mutex->owner_ = NULL;
    mutex->extra_ = next != NULL ? CONTENDED : 0;
    if (heir != NULL) {
        /* At once, so that it inherits from those who come before it runs. */
        weft_mutex_own_(mutex, heir->fiber);
        /* Another vCPU may have lowered it just now, and seen neither its wait nor this mutex. */
        if (next != NULL && weft_fiber_vcpu(heir->fiber) != weft_port_vcpu() &&
            may_need_a_boost(heir->fiber, next->priority_bit)) {
            weft_priority_find_owner(mutex);
        }
    }
    weft_waitq_unlock(&mutex->queue_, key);
    if ((extra & CONTENDED) != 0) {
        weft_priority_refresh(self);
    }
    return extra & ~CONTENDED;
}

void weft_mutex_reacquire(weft_mutex_t *mutex, uint32_t nested)
{
    weft_mutex_lock(mutex);
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    mutex->extra_ += nested;
    weft_port_unlock(key);
}

void weft_mutex_unlock_slow_(weft_mutex_t *mutex, weft_key_t key)
{
    struct weft_fiber *self = weft_fiber_here();
    if (self == NULL || mutex->owner_ != self) {
        weft_port_unlock(key);
        weft_panic("mutex unlocked by a non-owner");
    }
    if (mutex->extra_ >= NESTED) {
        mutex->extra_ -= NESTED;
        weft_port_unlock(key);
        return;
    }
    weft_mutex_t **link = &self->held;
    for (; *link != mutex; link = &(*link)->next_held_) {
        weft_port_pause(key);
    }
    weft_mutex_release(mutex, key, link);
}
