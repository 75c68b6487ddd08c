#include "select.h"

void weft_sem_init(weft_sem_t *sem, uint32_t count)
{
    sem->floor_ = 0;
    sem->level_ = count;
    weft_waitq_init(&sem->queue_, WEFT_WAIT_SEM);
}

int weft_sem_init_max(weft_sem_t *sem, uint32_t count, uint32_t max)
{
    if (sem == NULL || max == 0 || count > max) {
        return -WEFT_EINVAL;
    }
    *sem = (weft_sem_t)WEFT_SEM_INIT_(count, max);
    return 0;
}

/* The permits go in first, so an ISR that comes during a pause finds them and carries on. */
int weft_sem_give_many(weft_sem_t *sem, uint32_t count)
{
    if (sem == NULL) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&sem->queue_.lock);
    for (;; weft_waitq_pause(key)) {
        if (count <= UINT32_MAX - sem->level_) {
            sem->level_ += count;
            count = 0;
        }
        if (sem->queue_.first == NULL || sem->level_ == sem->floor_) {
            break;
        }
        sem->level_ -= weft_waitq_wake_first(&sem->queue_) != NULL;
    }
    weft_waitq_unlock(&sem->queue_, key);
    return count == 0 ? 0 : -WEFT_EOVERFLOW;
}

uint32_t weft_sem_count(weft_sem_t *sem)
{
    weft_key_t key = weft_port_lock(&sem->queue_.lock);
    uint32_t count = sem->level_ - sem->floor_;
    weft_port_unlock(key);
    return count;
}

static int can_take(const weft_case_t *choice)
{
    const weft_sem_t *sem = WEFT_CONTAINER(choice->queue_, weft_sem_t, queue_);
    return sem->level_ != sem->floor_;
}

static int try_take(weft_case_t *choice)
{
    return weft_sem_try_take(WEFT_CONTAINER(choice->queue_, weft_sem_t, queue_));
}

weft_case_t weft_case_take(weft_sem_t *sem)
{
    static const struct weft_case_type type = {try_take, can_take, WEFT_WAIT_SEM, false};
    return (weft_case_t){.type_ = &type, .queue_ = sem != NULL ? &sem->queue_ : NULL};
}
