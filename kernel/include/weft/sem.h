/* Counting semaphores. A give hands its permit straight to the first waiter. All zero is a valid
 * semaphore with no permits. Once a take has returned, its giver no longer touches the semaphore.
 */
#ifndef WEFT_SEM_H
#define WEFT_SEM_H

#include <weft/private/inline.h>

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

/* Anywhere. -EOVERFLOW at the maximum. */
WEFT_INLINE int weft_sem_give(weft_sem_t *sem)
{
    if (WEFT_CHECKS && WEFT_UNLIKELY(sem == NULL)) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&sem->queue_.lock);
    if (weft_waitq_wake_one(&sem->queue_, key) != NULL) {
        weft_waitq_unlock(&sem->queue_, key);
        return 0;
    }
    uint32_t level = sem->level_ + 1U;
    if (WEFT_LIKELY(level != 0)) {
        sem->level_ = level;
    }
    weft_port_unlock(key);
    return level != 0 ? 0 : -WEFT_EOVERFLOW;
}

/* 0, -ETIMEDOUT, or -code when interrupted. */
WEFT_INLINE int weft_sem_take(weft_sem_t *sem, weft_deadline_t deadline)
{
    if (WEFT_CHECKS && WEFT_UNLIKELY(sem == NULL)) {
        return -WEFT_EINVAL;
    }
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    weft_key_t key = weft_port_lock(&sem->queue_.lock);
    if (sem->level_ == sem->floor_) {
        return weft_wait_until(&sem->queue_, key, deadline, NULL);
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
