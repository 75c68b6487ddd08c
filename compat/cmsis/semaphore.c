/* Semaphores. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

struct semaphore {
    struct weft_cmsis_object object;
    struct weft_waitq queue;
    uint32_t count;
    uint32_t max_count;
};

osSemaphoreId_t osSemaphoreNew(uint32_t max_count, uint32_t initial_count,
                               const osSemaphoreAttr_t *attr)
{
    if (max_count == 0 || initial_count > max_count) {
        return NULL;
    }
    struct semaphore *semaphore =
        weft_cmsis_create(WEFT_CMSIS_SEMAPHORE, sizeof *semaphore, WEFT_CMSIS_ATTRIBUTES(attr));
    if (semaphore != NULL) {
        semaphore->count = initial_count;
        semaphore->max_count = max_count;
    }
    return semaphore;
}

const char *osSemaphoreGetName(osSemaphoreId_t semaphore_id)
{
    return weft_cmsis_name(semaphore_id, WEFT_CMSIS_SEMAPHORE);
}

osStatus_t osSemaphoreAcquire(osSemaphoreId_t semaphore_id, uint32_t timeout)
{
    struct semaphore *semaphore = semaphore_id;
    weft_key_t key;
    if (!weft_cmsis_lock(semaphore, WEFT_CMSIS_SEMAPHORE, timeout, &key)) {
        return osErrorParameter;
    }
    if (semaphore->count == 0) {
        return weft_cmsis_wait(&semaphore->queue, key, timeout, NULL);
    }
    semaphore->count--;
    weft_port_unlock(key);
    return osOK;
}

osStatus_t osSemaphoreRelease(osSemaphoreId_t semaphore_id)
{
    struct semaphore *semaphore = semaphore_id;
    weft_key_t key;
    if (!weft_cmsis_lock(semaphore, WEFT_CMSIS_SEMAPHORE, 0, &key)) {
        return osErrorParameter;
    }
    if (semaphore->queue.first != NULL) {
        return weft_cmsis_wake(&semaphore->queue, key);
    }
    if (WEFT_UNLIKELY(semaphore->count == semaphore->max_count)) {
        weft_port_unlock(key);
        return osErrorResource;
    }
    semaphore->count++;
    weft_port_unlock(key);
    return osOK;
}

uint32_t osSemaphoreGetCount(osSemaphoreId_t semaphore_id)
{
    const struct semaphore *semaphore = semaphore_id;
    return weft_cmsis_is(semaphore, WEFT_CMSIS_SEMAPHORE) ? WEFT_LOAD_RELAXED(semaphore->count) : 0;
}

osStatus_t osSemaphoreDelete(osSemaphoreId_t semaphore_id)
{
    return weft_cmsis_delete(semaphore_id, WEFT_CMSIS_SEMAPHORE, false);
}

#endif
