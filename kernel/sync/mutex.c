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
    weft_priority_raise(owner, bit);
    key = weft_port_lock(&mutex->queue_.lock);
    weft_preempt_set_holds(0); /* the wait switches, or else weft_mutex_disinherit does */
    return key;
}

/* Releases the mutex's lock. With no deadline it cannot be interrupted. */
WEFT_INLINE int acquire(weft_mutex_t *mutex, weft_key_t key, const weft_deadline_t *deadline)
{
    struct weft_fiber *self = weft_current();
    int result = 0;
    if (mutex->owner_ == NULL) {
        weft_mutex_own_(mutex, self);
    } else if (mutex->owner_ == self) {
        if (!mutex->recursive_ || mutex->extra_ >= UINT32_MAX - NESTED) {
            weft_port_unlock(key);
            weft_panic("mutex locked twice");
        }
        mutex->extra_ += NESTED;
    } else if (deadline != NULL && deadline->private_ == 0) {
        result = -WEFT_ETIMEDOUT;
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
    struct weft_fiber *owner =
        weft_priority_find_owner(WEFT_CONTAINER(queue, weft_mutex_t, queue_), UINT32_MAX);
    weft_port_unlock(key);
    weft_priority_refresh(owner);
    weft_preempt_release();
}

int weft_mutex_lock_until(weft_mutex_t *mutex, weft_deadline_t deadline)
{
    if (!weft_in_fiber()) {
        return -WEFT_EPERM;
    }
    if (mutex == NULL) {
        return -WEFT_EINVAL;
    }
    int result = acquire(mutex, weft_port_lock(&mutex->queue_.lock), &deadline);
    if (result != 0 && deadline.private_ != 0) {
        weft_mutex_disinherit(&mutex->queue_);
    }
    return result;
}

void weft_mutex_lock_slow_(weft_mutex_t *mutex, weft_key_t key)
{
    if (WEFT_CHECKS && !weft_in_fiber()) {
        weft_port_unlock(key);
    } else if (acquire(mutex, key, NULL) == 0 || !WEFT_CHECKS) {
        return;
    }
    weft_panic("mutex locked where it cannot block");
}

void weft_mutex_release(weft_mutex_t *mutex, weft_key_t key)
{
    struct weft_fiber *self = mutex->owner_;
    weft_mutex_t **link = &self->held;
    for (; WEFT_UNLIKELY(*link != mutex); link = &(*link)->next_held_) {
        weft_waitq_pause(key);
    }
    *link = mutex->next_held_;
    const struct weft_waiter *heir = weft_waitq_wake_one(&mutex->queue_, key);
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
    weft_preempt_hold();
    weft_waitq_unlock(&mutex->queue_, key);
    weft_priority_refresh(self);
    weft_preempt_release();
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
    if (WEFT_UNLIKELY((WEFT_CHECKS && !weft_in_fiber()) || mutex->owner_ != weft_current())) {
        weft_port_unlock(key);
        weft_panic("mutex unlocked by a non-owner");
    }
    if (mutex->extra_ >= NESTED) {
        mutex->extra_ -= NESTED;
        weft_port_unlock(key);
    } else {
        weft_mutex_release(mutex, key);
    }
}
