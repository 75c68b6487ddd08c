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
    weft_key_t key = weft_port_lock_among_fibers(&mutex->queue_.lock);
    struct weft_fiber *owner = weft_priority_find_owner(mutex);
    weft_port_unlock_among_fibers(key);
    weft_priority_refresh(owner);
}

/* Under the mutex's lock. Goes by the base rank, since an inherited one may be about to go. */
static bool may_need_a_boost(const struct weft_fiber *owner, const struct weft_fiber *waiter)
{
    weft_key_t key;
    weft_fiber_lock_inner(owner, &key);
    bool lower = (owner->status & WEFT_STATUS_RANK) < WEFT_PEEK(waiter->rank);
    weft_port_unlock_among_fibers(key);
    return lower;
}

static int wait_for(weft_mutex_t *mutex, weft_key_t key, struct weft_fiber *self, uint64_t deadline)
{
    bool boosts = !WEFT_FOR_SPEED || may_need_a_boost(mutex->owner_, self);
    struct weft_waiter waiter;
    mutex->extra_ |= CONTENDED;
    mutex->queue_.kind = WEFT_WAIT_MUTEX;
    int result = weft_wait_enlist(&mutex->queue_, key, &waiter);
    if (result != 0) {
        return result;
    }
    if (boosts) {
        refresh_owner(mutex);
    }
    result = weft_wait_suspend(&waiter, deadline);
    if (result != 0) {
        refresh_owner(mutex);
    }
    return result;
}

int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline)
{
    struct weft_fiber *self = weft_fiber_here();
    if (self == NULL) {
        return -EPERM;
    }
    if (mutex == NULL) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    int result = 0;
    if (mutex->owner_ == NULL) {
        weft_mutex_own_(mutex, self);
    } else if (mutex->owner_ != self) {
        if (deadline.private_ != 0) {
            return wait_for(mutex, key, self, deadline.private_);
        }
        result = -ETIMEDOUT;
    } else if (mutex->recursive_ && mutex->extra_ < UINT32_MAX - NESTED) {
        mutex->extra_ += NESTED;
    } else {
        weft_port_unlock(key);
        weft_panic("mutex locked twice");
    }
    weft_port_unlock(key);
    return result;
}

void weft_mutex_lock_slow_(weft_mutex_t *mutex)
{
    int result = -EPERM;
    if (weft_port_in_fiber()) {
        struct weft_fiber *self = weft_wait_steadfastly();
        result = weft_mutex_lock_until(mutex, WEFT_FOREVER);
        weft_wait_normally(self);
    }
    if (result != 0) {
        weft_panic("mutex locked where it cannot block");
    }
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

uint32_t weft_mutex_release(weft_mutex_t *mutex, struct weft_fiber *self, weft_mutex_t **link)
{
    *link = mutex->next_held_;
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    uint32_t extra = mutex->extra_;
    const struct weft_waiter *waiter = weft_waitq_claim(&mutex->queue_, key);
    struct weft_fiber *heir = waiter != NULL ? waiter->fiber : NULL;
    weft_port_pause(key);
    mutex->owner_ = NULL;
    mutex->extra_ = mutex->queue_.first != NULL ? CONTENDED : 0;
    if (heir != NULL) {
        /* At once, so that it inherits from those who come before it runs. */
        weft_mutex_own_(mutex, heir);
        /* Another vCPU may have lowered it just now, and seen neither its wait nor this mutex. */
        const struct weft_waiter *next = mutex->queue_.first;
        if (next != NULL && weft_port_vcpu_of(heir) != weft_port_vcpu() &&
            may_need_a_boost(heir, next->fiber)) {
            weft_priority_find_owner(mutex);
        }
    }
    weft_port_unlock(key);
    if (heir != NULL) {
        weft_wake(heir, 0);
    }
    if ((extra & CONTENDED) != 0) {
        weft_priority_refresh(self);
    }
    return extra & ~CONTENDED;
}

void weft_mutex_reacquire(weft_mutex_t *mutex, uint32_t nested)
{
    weft_mutex_lock(mutex);
    if (nested != 0) {
        weft_key_t key = weft_port_lock_among_fibers(&mutex->queue_.lock);
        mutex->extra_ += nested;
        weft_port_unlock_among_fibers(key);
    }
}

void weft_mutex_unlock_slow_(weft_mutex_t *mutex)
{
    struct weft_fiber *self = weft_fiber_here();
    weft_mutex_t **link = weft_mutex_find_held(mutex, self);
    if (link == NULL) {
        weft_panic("mutex unlocked by a non-owner");
    }
    if (mutex->recursive_) {
        weft_key_t key = weft_port_lock_among_fibers(&mutex->queue_.lock);
        bool nested = mutex->extra_ >= NESTED;
        mutex->extra_ -= nested ? NESTED : 0;
        weft_port_unlock_among_fibers(key);
        if (nested) {
            return;
        }
    }
    weft_mutex_release(mutex, self, link);
}
