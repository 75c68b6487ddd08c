#include "../core/wait.h"
#include "outsider.h"
#include "retry.h"

#include <weft/panic.h>
#include <weft/rwlock.h>

void weft_rwlock_init(weft_rwlock_t *lock)
{
    *lock = (weft_rwlock_t)WEFT_RWLOCK_INIT;
}

static bool is_free_for(const weft_rwlock_t *lock, bool writing)
{
    return lock->writer_ == 0 && (!writing || lock->readers_ == 0);
}

static void grant(weft_rwlock_t *lock, uintptr_t id, bool writing)
{
    if (writing) {
        lock->writer_ = id;
    } else {
        lock->readers_++;
    }
}

/* Lets in waiters from the front for as long as they fit, and releases the queue's lock. */
static void admit(weft_rwlock_t *lock, weft_key_t key)
{
    while (lock->queue_.first != NULL) {
        weft_waitq_pause(key);
        const struct weft_waiter *waiter = lock->queue_.first;
        bool writing = waiter != NULL && *(const bool *)waiter->data;
        if (waiter == NULL || !is_free_for(lock, writing)) {
            break;
        }
        if (weft_waitq_wake_first(&lock->queue_) != NULL) {
            grant(lock, waiter->fiber->id, writing);
        }
    }
#if WEFT_PORT_MANY_VCPUS
    lock->shared_ |= lock->queue_.must_post;
#endif
    weft_waitq_unlock(&lock->queue_, key);
}

/* Waits a little outside the queue, for the reason that mutex_retry.c gives, if that is likely to
 * pay. It has then released the queue's lock. Readers also make way for those in the queue, since
 * any number of them get through at once afterwards. */
static bool stand_back(weft_rwlock_t *lock, weft_key_t key, bool writing, unsigned attempt)
{
#if WEFT_PORT_MANY_VCPUS
    bool has_waiters = lock->queue_.first != NULL;
    lock->shared_ = lock->shared_ && attempt < WEFT_RETRIES;
    if (lock->shared_ && !(writing && has_waiters) && weft_can_switch()) {
        weft_port_unlock(key);
        const struct weft_waiter *self = &weft_current()->waiter;
        if (!writing && (has_waiters || attempt % 2 != 0) && self->next != self) {
            weft_yield();
        } else {
            weft_stay_away();
        }
        return true;
    }
#endif
    (void)lock, (void)key, (void)writing, (void)attempt;
    return false;
}

static int wait_for(weft_rwlock_t *lock, weft_key_t key, bool writing, weft_deadline_t deadline)
{
    lock->queue_.kind = WEFT_WAIT_RWLOCK;
    int result = weft_wait_until(&lock->queue_, key, deadline, &writing);
    if (result != 0) {
        admit(lock, weft_port_lock(&lock->queue_.lock)); /* those whom this waiter held up */
    }
    return result;
}

/* 0 for a caller that can hold no lock. */
static uintptr_t id_of_caller(void)
{
    return weft_in_fiber() ? weft_current()->id : weft_is_outsider() ? weft_outsider_id() : 0;
}

static int acquire(weft_rwlock_t *lock, bool writing, weft_deadline_t deadline)
{
    uintptr_t self = id_of_caller();
    if (self == 0) {
        return -WEFT_EPERM;
    }
    if (lock == NULL) {
        return -WEFT_EINVAL;
    }
    int result = 0;
    for (unsigned attempt = 0; result == 0; attempt++) {
        weft_key_t key = weft_port_lock(&lock->queue_.lock);
        if (lock->queue_.first == NULL && is_free_for(lock, writing)) {
            grant(lock, self, writing);
            weft_port_unlock(key);
            break;
        }
        if (lock->writer_ == self || lock->writer_ == weft_outsider_id()) {
            result = -WEFT_EDEADLK;
        } else if (deadline.private_ == 0) {
            result = -WEFT_ETIMEDOUT;
        } else if (weft_in_fiber()) {
            if (stand_back(lock, key, writing, attempt)) {
                continue;
            }
            return wait_for(lock, key, writing, deadline);
        }
        weft_port_unlock(key);
        result = result != 0 ? result : weft_outsider_wait(deadline.private_, attempt);
    }
    return result;
}

int weft_rwlock_read(weft_rwlock_t *lock, weft_deadline_t deadline)
{
    return acquire(lock, false, deadline);
}

int weft_rwlock_write(weft_rwlock_t *lock, weft_deadline_t deadline)
{
    return acquire(lock, true, deadline);
}

void weft_rwlock_unlock(weft_rwlock_t *lock)
{
    uintptr_t self = id_of_caller();
    weft_key_t key = weft_port_lock(&lock->queue_.lock);
    if (self != 0 && lock->writer_ == self) {
        lock->writer_ = 0;
    } else if (self != 0 && lock->readers_ != 0) {
        lock->readers_--;
    } else {
        weft_port_unlock(key);
        weft_panic("reader-writer lock unlocked by a non-owner");
    }
    admit(lock, key);
}
