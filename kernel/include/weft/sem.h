/* Counting semaphores. A give hands its permit straight to the first waiter. All zero is a valid
 * semaphore with no permits. Once a take has returned, its giver no longer touches the semaphore.
 */
#ifndef WEFT_SEM_H
#define WEFT_SEM_H

#include <weft/private/block.h>

WEFT_BEGIN_C

typedef struct weft_sem {
    struct weft_waitq queue_;
    /* The count is level_ - floor_, and the maximum is reached at UINT32_MAX, so that a give needs
     * one word to find both. */
    uint32_t level_;
    uint32_t floor_;
} weft_sem_t;

#define WEFT_SEM_INIT(count) WEFT_SEM_INIT_(count, UINT32_MAX)

/* Both are constants. A count above the maximum does not compile. */
#define WEFT_SEM_INIT_MAX(count, max)                                                              \
    WEFT_SEM_INIT_(count, (max) * (uint32_t)sizeof(char[(max) - (int64_t)(count) >= 0 ? 1 : -1]))

#define WEFT_SEM_INIT_(count, max)                                                                 \
    {                                                                                              \
        WEFT_WAITQ_INIT, UINT32_MAX - (max) + (count), UINT32_MAX - (max)                          \
    }

void weft_sem_init(weft_sem_t *sem, uint32_t count);

/* A maximum of 1 makes a binary semaphore. -EINVAL if `max` is 0 or below `count`. */
int weft_sem_init_max(weft_sem_t *sem, uint32_t count, uint32_t max);

/* Anywhere. Gives all `count` permits, or none with -EOVERFLOW if they and the permits that are
 * there now would exceed the maximum. */
int weft_sem_give_many(weft_sem_t *sem, uint32_t count);

/* Anywhere. The permits that are there now. */
uint32_t weft_sem_count(weft_sem_t *sem);

int weft_sem_give_locked_(weft_sem_t *sem, weft_key_t key, uint32_t count);
int weft_sem_take_any_(weft_sem_t *sem, uint64_t deadline);

/* Anywhere. -EOVERFLOW at the maximum. */
WEFT_INLINE int weft_sem_give(weft_sem_t *sem)
{
    if (WEFT_CHECKS && WEFT_UNLIKELY(sem == NULL)) {
        return -EINVAL;
    }
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    weft_key_t key = weft_lock_by(vcpu, &sem->queue_.lock, true);
    uint32_t level = sem->level_;
    struct weft_waiter *first = sem->queue_.first;
    weft_ringed_t claim = WEFT_ZERO;
    if (WEFT_FOR_SPEED && WEFT_LIKELY(first == NULL)) {
        if (WEFT_LIKELY(++level != 0)) {
            sem->level_ = level;
            weft_port_unlock(key);
            return 0;
        }
    } else if (weft_quick_claim(vcpu, &sem->queue_, first, &claim)) {
        weft_port_unlock(key);
        weft_quick_wake(claim);
        return 0;
    }
    return weft_sem_give_locked_(sem, key, 1);
}

/* 0, -ETIMEDOUT, or -code when interrupted. */
WEFT_HOT int weft_sem_take(weft_sem_t *sem, weft_deadline_t deadline)
{
    if (WEFT_CHECKS && WEFT_UNLIKELY(sem == NULL)) {
        return -EINVAL;
    }
    if (!WEFT_QUICK) {
        return weft_sem_take_any_(sem, deadline.private_);
    }
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    weft_key_t key = weft_lock_by(vcpu, &sem->queue_.lock, true);
    if (sem->level_ == sem->floor_ || weft_deadline_misplaced_on(vcpu, deadline)) {
        int result;
        if (weft_wait_quickly(vcpu, &sem->queue_, key, deadline, NULL, &result)) {
            return result;
        }
        weft_port_unlock(key);
        return weft_sem_take_any_(sem, deadline.private_);
    }
    sem->level_--;
    weft_port_unlock(key);
    return 0;
}

/* Anywhere. weft_sem_take with WEFT_NO_WAIT. */
WEFT_INLINE int weft_sem_try_take(weft_sem_t *sem)
{
    return weft_sem_take(sem, WEFT_NO_WAIT);
}

WEFT_END_C

#endif
