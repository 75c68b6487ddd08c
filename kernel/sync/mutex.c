#include "mutex.h"

#include "outsider.h"
#include "priority.h"

#include <weft/panic.h>

#define CONTENDED 1U
#define NESTED 4U

void weft_mutex_init(weft_mutex_t *mutex)
{
    *mutex = (weft_mutex_t)WEFT_MUTEX_INIT;
}

void weft_mutex_init_recursive(weft_mutex_t *mutex)
{
    *mutex = (weft_mutex_t)WEFT_MUTEX_INIT_RECURSIVE;
}

/* Under the mutex's lock, which it may release and take again. An owner on the caller's vCPU cannot
 * run meanwhile; any other looks at the queue for itself, once the caller is in it. */
WEFT_INLINE weft_key_t boost_owner(weft_mutex_t *mutex, weft_key_t key, uint32_t bit)
{
    struct weft_fiber *owner = weft_priority_find_owner(mutex, bit);
    if (owner == NULL || owner->priority_bit >= bit) {
        return key;
    }
    weft_preempt_set_holds(1);
    weft_port_unlock(key);
    owner = weft_priority_apply(owner, bit);
    if (WEFT_UNLIKELY(owner != NULL)) {
        weft_priority_refresh(owner);
    }
    key = weft_port_lock(&mutex->queue_.lock);
    weft_preempt_set_holds(0); /* the wait switches, or else weft_mutex_disinherit does */
    return key;
}

/* Under the mutex's lock, for its owner. */
static void nest(weft_mutex_t *mutex, weft_key_t key)
{
    if (!mutex->recursive_ || mutex->extra_ >= UINT32_MAX - NESTED) {
        weft_port_unlock(key);
        weft_panic("mutex locked twice");
    }
    mutex->extra_ += NESTED;
}

/* For a caller that is no fiber. Releases the mutex's lock. */
WEFT_INLINE int acquire_outside(weft_mutex_t *mutex, weft_key_t key, uint64_t deadline)
{
    int result = weft_is_outsider() ? 0 : -WEFT_EPERM;
    for (unsigned attempt = 0; result == 0; attempt++) {
        if (mutex->owner_ == NULL) {
            mutex->owner_ = (struct weft_fiber *)weft_outsider_id();
            mutex->extra_ = WEFT_MUTEX_OUTSIDER;
            break;
        }
        if ((uintptr_t)mutex->owner_ == weft_outsider_id()) {
            nest(mutex, key);
            break;
        }
        weft_port_unlock(key);
        result = weft_outsider_wait(deadline, attempt);
        key = weft_port_lock(&mutex->queue_.lock);
    }
    weft_port_unlock(key);
    return result;
}

/* Under the mutex's lock. With one vCPU there is one outsider, so no fiber ever waits for it. */
WEFT_INLINE bool is_held_by_own_thread(const weft_mutex_t *mutex)
{
    return weft_mutex_has_outsider(mutex) &&
           (!WEFT_PORT_MANY_VCPUS || (uintptr_t)mutex->owner_ == weft_outsider_id());
}

/* Releases the mutex's lock. With no deadline it cannot be interrupted. */
WEFT_INLINE int acquire(weft_mutex_t *mutex, weft_key_t key, const weft_deadline_t *deadline)
{
    struct weft_fiber *self = weft_current();
    int result = 0;
    if (WEFT_PORT_MANY_VCPUS && mutex->owner_ != NULL && mutex->owner_ != self &&
        (deadline == NULL || deadline->private_ != 0)) {
        key = weft_mutex_retry(mutex, key);
    }
    if (mutex->owner_ == NULL) {
        weft_mutex_own_(mutex, self);
    } else if (mutex->owner_ == self) {
        nest(mutex, key);
    } else if (deadline != NULL && deadline->private_ == 0) {
        result = -WEFT_ETIMEDOUT;
    } else if (is_held_by_own_thread(mutex)) {
        if (deadline == NULL) {
            weft_port_unlock(key);
            weft_panic("mutex held by the caller of weft_run");
        }
        result = -WEFT_EDEADLK;
    } else {
        mutex->extra_ |= CONTENDED;
        mutex->queue_.kind = WEFT_WAIT_MUTEX;
        key = boost_owner(mutex, key, self->priority_bit);
        if (WEFT_PORT_MANY_VCPUS && WEFT_UNLIKELY(self->held != NULL) &&
            (deadline == NULL || deadline->private_ == UINT64_MAX)) {
            return weft_mutex_wait_nested(mutex, key, deadline != NULL);
        }
        return deadline != NULL ? weft_wait_until(&mutex->queue_, key, *deadline, NULL)
                                : weft_wait_uninterruptibly(&mutex->queue_, key);
    }
    weft_port_unlock(key);
    return result;
}

void weft_mutex_disinherit(struct weft_waitq *queue)
{
    weft_preempt_hold();
    weft_key_t key = weft_port_lock(&queue->lock);
    const weft_mutex_t *mutex = WEFT_CONTAINER(queue, weft_mutex_t, queue_);
    struct weft_fiber *owner =
        weft_mutex_has_outsider(mutex) ? NULL : weft_priority_find_owner(mutex, UINT32_MAX);
    weft_port_unlock(key);
    weft_priority_refresh(owner);
    weft_preempt_release();
}

int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline)
{
    if (mutex == NULL) {
        return -WEFT_EINVAL;
    }
    if (!weft_in_fiber()) {
        return acquire_outside(mutex, weft_port_lock(&mutex->queue_.lock), deadline.private_);
    }
    int result = acquire(mutex, weft_port_lock(&mutex->queue_.lock), &deadline);
    /* After either, weft_mutex_destroy may have freed it, and the owner has been seen to. */
    if (WEFT_CMSIS && (result == -WEFT_EPIPE ||
                       (result == -WEFT_ETIMEDOUT && weft_is_banded(weft_port_vcpu())))) {
        return result;
    }
    if (result != 0 && deadline.private_ != 0) {
        weft_mutex_disinherit(&mutex->queue_);
    }
    return result;
}

void weft_mutex_lock_slow_(weft_mutex_t *mutex, weft_key_t key)
{
    if (!weft_in_fiber()) {
        if (acquire_outside(mutex, key, UINT64_MAX) == 0) {
            return;
        }
    } else if (acquire(mutex, key, NULL) == 0 || !WEFT_CHECKS) {
        return;
    }
    weft_panic("mutex locked where it cannot block");
}

/* Under the mutex's lock. With no heir it becomes free. */
WEFT_INLINE void pass_on(weft_mutex_t *mutex, const struct weft_waiter *heir)
{
    if (WEFT_PORT_MANY_VCPUS && mutex->sharing_ == WEFT_MUTEX_STALLED) {
        mutex->sharing_ = WEFT_MUTEX_SHARED;
    }
    if (heir == NULL) {
        mutex->owner_ = NULL;
        mutex->extra_ = 0;
    } else {
        /* At once, so that it inherits from those who come before it runs. */
        weft_mutex_own_(mutex, heir->fiber);
        const struct weft_waiter *next = mutex->queue_.first;
        mutex->extra_ = next != NULL ? CONTENDED : 0;
        /* Another vCPU may have lowered it just now, and seen neither its wait nor this mutex. */
        if (WEFT_PORT_MANY_VCPUS && next != NULL) {
            weft_priority_find_owner(mutex, next->priority_bit);
        }
    }
}

/* weft_mutex_release. */
WEFT_INLINE void release(weft_mutex_t *mutex, weft_key_t key, struct weft_fiber *self)
{
    weft_mutex_t **link = &self->held;
    for (; WEFT_UNLIKELY(*link != mutex); link = &(*link)->next_held_) {
        weft_waitq_pause(key);
    }
    *link = mutex->next_held_;
    pass_on(mutex, weft_waitq_wake_one(&mutex->queue_, key));
    weft_preempt_hold();
    weft_waitq_unlock(&mutex->queue_, key);
    weft_priority_refresh(self);
    weft_preempt_release();
}

void weft_mutex_release(weft_mutex_t *mutex, weft_key_t key)
{
    release(mutex, key, mutex->owner_);
}

uint32_t weft_mutex_nesting(const weft_mutex_t *mutex)
{
    return mutex->extra_ & ~CONTENDED;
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
    bool is_owner = weft_in_fiber() ? mutex->owner_ == weft_current()
                                    : weft_is_outsider() && is_held_by_own_thread(mutex);
    if (WEFT_UNLIKELY(!is_owner)) {
        weft_port_unlock(key);
        weft_panic("mutex unlocked by a non-owner");
    }
    if (WEFT_LIKELY(mutex->extra_ <= CONTENDED)) {
        release(mutex, key, mutex->owner_);
    } else if (mutex->extra_ >= NESTED) {
        mutex->extra_ -= NESTED;
        weft_port_unlock(key);
    } else {
        pass_on(mutex, WEFT_PORT_MANY_VCPUS ? weft_waitq_wake_one(&mutex->queue_, key) : NULL);
        weft_waitq_unlock(&mutex->queue_, key);
    }
}
