/* Semaphores. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#include <weft/sem.h>

struct semaphore {
    struct weft_cmsis_object object;
    weft_sem_t sem;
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
        weft_sem_init_max(&semaphore->sem, initial_count, max_count);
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
    weft_sem_t *sem = &semaphore->sem;
    if (sem->level_ == sem->floor_) {
        return weft_cmsis_wait(&sem->queue_, key, timeout, NULL);
    }
    sem->level_--;
    weft_port_unlock(key);
    return osOK;
}

osStatus_t osSemaphoreRelease(osSemaphoreId_t semaphore_id)
{
    struct semaphore *semaphore = semaphore_id;
    if (!weft_cmsis_is(semaphore, WEFT_CMSIS_SEMAPHORE)) {
        return osErrorParameter;
    }
    return weft_sem_give(&semaphore->sem) == 0 ? osOK : osErrorResource;
}

uint32_t osSemaphoreGetCount(osSemaphoreId_t semaphore_id)
{
    struct semaphore *semaphore = semaphore_id;
    return weft_cmsis_is(semaphore, WEFT_CMSIS_SEMAPHORE) ? weft_sem_count(&semaphore->sem) : 0;
}

osStatus_t osSemaphoreDelete(osSemaphoreId_t semaphore_id)
{
    return weft_cmsis_delete(semaphore_id, WEFT_CMSIS_SEMAPHORE, false);
}

#endif
