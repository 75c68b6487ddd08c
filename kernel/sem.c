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
        return -EINVAL;
    }
    *sem = (weft_sem_t)WEFT_SEM_INIT_(count, max);
    return 0;
}

/* The permits go in first, so an ISR that comes during a pause finds them and carries on. */
int weft_sem_give_locked_(weft_sem_t *sem, weft_key_t key, uint32_t count)
{
    struct weft_fiber *claimed = NULL;
    for (;;) {
        if (count <= UINT32_MAX - sem->level_) {
            sem->level_ += count;
            count = 0;
        }
        weft_port_pause(key);
        struct weft_waiter *waiter = sem->queue_.first;
        if (waiter == NULL || sem->level_ == sem->floor_) {
            break;
        }
        struct weft_fiber *fiber = weft_waiter_claim(waiter);
        sem->level_ -= fiber != NULL;
        if (weft_waitq_dismiss(&sem->queue_, key, waiter, fiber)) {
            weft_chain_append(&claimed, fiber);
        }
    }
    weft_wake_chain(key, claimed, 0);
    return count == 0 ? 0 : -EOVERFLOW;
}

int weft_sem_give_many(weft_sem_t *sem, uint32_t count)
{
    return sem != NULL ? weft_sem_give_locked_(sem, weft_port_lock(&sem->queue_.lock), count)
                       : -EINVAL;
}

static bool has_permit(struct weft_waitq *queue, void *unused)
{
    (void)unused;
    const weft_sem_t *sem = WEFT_CONTAINER(queue, weft_sem_t, queue_);
    return sem->level_ != sem->floor_;
}

int weft_sem_take_any_(weft_sem_t *sem, uint64_t deadline)
{
    if (weft_deadline_misplaced(weft_at(deadline))) {
        return -EPERM;
    }
    int result;
    do {
        weft_key_t key = weft_port_lock(&sem->queue_.lock);
        if (has_permit(&sem->queue_, NULL)) {
            sem->level_--;
            weft_port_unlock(key);
            return 0;
        }
        result = weft_wait_unless(&sem->queue_, key, weft_at(deadline), NULL, has_permit);
    } while (weft_wait_looks_again(result));
    return result;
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
    return has_permit(choice->queue_, NULL);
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
