#include "../core/wait.h"
#include "mutex.h"

#include <weft/cond.h>

void weft_cond_init(weft_cond_t *cond)
{
    weft_waitq_init(&cond->queue_, WEFT_WAIT_COND);
}

int weft_cond_wait(weft_cond_t *cond, weft_mutex_t *mutex, weft_deadline_t deadline)
{
    if (cond == NULL || mutex == NULL) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    bool is_owner = weft_in_fiber() && mutex->owner_ == weft_current();
    uint32_t nested = weft_mutex_nesting(mutex);
    weft_port_unlock(key);
    if (!is_owner) {
        return -WEFT_EPERM;
    }
    if (deadline.private_ == 0) {
        return -WEFT_ETIMEDOUT;
    }
    if (weft_port_is_masked()) {
        return -WEFT_EPERM;
    }
    key = weft_port_lock(&cond->queue_.lock);
    cond->queue_.kind = WEFT_WAIT_COND;
    int result = weft_wait_begin(&cond->queue_, key);
    /* Also when the wait is refused: a fiber that ignores shutdown must not keep the mutex. */
    weft_mutex_release(mutex, weft_port_lock(&mutex->queue_.lock));
    if (result == 0) {
        result = weft_wait_finish(deadline.private_);
    }
    weft_mutex_reacquire(mutex, nested);
    return result;
}

void weft_cond_signal(weft_cond_t *cond)
{
    weft_key_t key = weft_port_lock(&cond->queue_.lock);
    weft_waitq_wake_one(&cond->queue_, key);
    weft_waitq_unlock(&cond->queue_, key);
}

void weft_cond_broadcast(weft_cond_t *cond)
{
    weft_waitq_wake_all(&cond->queue_, weft_port_lock(&cond->queue_.lock), 0);
}
