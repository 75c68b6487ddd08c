/* Waiting for an object, and waking its waiters. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

osStatus_t weft_cmsis_status_of(int error)
{
    if (error == -WEFT_ETIMEDOUT) {
        return osErrorTimeout;
    }
    /* Masked, it counts as an ISR. Otherwise the object is gone, or weft_interrupt was called. */
    return error == -WEFT_EPERM ? osErrorParameter : osErrorResource;
}

/* Apart, so that a wait for ever saves no registers. */
static WEFT_NOINLINE int wait_timed(struct weft_waitq *queue, weft_key_t key, uint32_t timeout)
{
    return weft_wait_timed(queue, key, weft_cmsis_deadline(timeout));
}

osStatus_t weft_cmsis_wait(struct weft_waitq *queue, weft_key_t key, uint32_t timeout, void *data)
{
    if (WEFT_UNLIKELY(timeout == 0 || !weft_cmsis_may_block())) {
        weft_port_unlock(key);
        return timeout == 0 ? osErrorResource : osError;
    }
    weft_current()->waiter.data = data;
    int error = timeout == osWaitForever ? weft_wait(queue, key) : wait_timed(queue, key, timeout);
    return WEFT_LIKELY(error == 0) ? osOK : weft_cmsis_status_of(error);
}

osStatus_t weft_cmsis_wake(struct weft_waitq *queue, weft_key_t key)
{
    weft_waitq_wake_first(queue);
    weft_waitq_unlock(queue, key);
    return osOK;
}

#endif
