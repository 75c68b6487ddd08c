/* Mutexes. All inherit priorities. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

typedef struct weft_cmsis_mutex mutex_t;

osMutexId_t osMutexNew(const osMutexAttr_t *attr)
{
    mutex_t *mutex =
        weft_cmsis_create(WEFT_CMSIS_MUTEX, sizeof *mutex, WEFT_CMSIS_ATTRIBUTES(attr));
    if (mutex != NULL) {
        uint32_t bits = attr != NULL ? attr->attr_bits : 0;
        mutex->object.option = (bits & osMutexRobust) != 0;
        mutex->native.recursive_ = (bits & osMutexRecursive) != 0;
        WEFT_CMSIS_MUTEX_MARK(&mutex->native) = 1;
    }
    return mutex;
}

const char *osMutexGetName(osMutexId_t mutex_id)
{
    return weft_cmsis_name(mutex_id, WEFT_CMSIS_MUTEX);
}

/* Before the kernel starts there is nobody to keep out, and drivers lock as they are set up. */
static WEFT_NOINLINE osStatus_t answer_outside_a_thread(const mutex_t *mutex)
{
    osStatus_t status = weft_cmsis_check(mutex, WEFT_CMSIS_MUTEX);
    return status == osOK && weft_cmsis_has_started() ? osError : status;
}

static WEFT_NOINLINE osStatus_t acquire_held(weft_mutex_t *native, uint32_t timeout)
{
    uint64_t deadline = 0;
    if (native->owner_ == weft_current()) {
        if (!native->recursive_) {
            return osErrorResource;
        }
    } else if (timeout != 0 && !weft_cmsis_may_block()) {
        return osError;
    } else if (timeout != 0) {
        deadline = timeout != osWaitForever ? weft_cmsis_deadline(timeout) : UINT64_MAX;
    }
    int error = weft_mutex_lock_until(native, weft_at(deadline));
    if (error == 0) {
        return osOK;
    }
    if (error == -WEFT_EPERM) {
        return osErrorISR;
    }
    return timeout != 0 ? weft_cmsis_status_of(error) : osErrorResource;
}

osStatus_t osMutexAcquire(osMutexId_t mutex_id, uint32_t timeout)
{
    mutex_t *mutex = mutex_id;
    if (!weft_in_fiber() || !weft_cmsis_is(mutex, WEFT_CMSIS_MUTEX)) {
        return answer_outside_a_thread(mutex);
    }
    weft_key_t key = weft_port_lock(NULL);
    if (WEFT_UNLIKELY(mutex->native.owner_ != NULL)) {
        weft_port_unlock(key);
        return acquire_held(&mutex->native, timeout);
    }
    weft_mutex_own_(&mutex->native, weft_current());
    weft_port_unlock(key);
    return osOK;
}

osStatus_t osMutexRelease(osMutexId_t mutex_id)
{
    mutex_t *mutex = mutex_id;
    if (!weft_in_fiber() || !weft_cmsis_is(mutex, WEFT_CMSIS_MUTEX)) {
        return answer_outside_a_thread(mutex);
    }
    if (WEFT_UNLIKELY(mutex->native.owner_ != weft_current())) {
        return osErrorResource;
    }
    weft_mutex_unlock(&mutex->native);
    return osOK;
}

osThreadId_t osMutexGetOwner(osMutexId_t mutex_id)
{
    mutex_t *mutex = mutex_id;
    weft_owner_t *owner = NULL;
    weft_preempt_disable();
    if (weft_cmsis_check(mutex, WEFT_CMSIS_MUTEX) == osOK) {
        weft_fiber_t fiber = weft_mutex_owner(&mutex->native);
        owner = weft_fiber_owner(fiber);
    }
    weft_preempt_enable();
    return weft_cmsis_thread_of(owner);
}

osStatus_t osMutexDelete(osMutexId_t mutex_id)
{
    mutex_t *mutex = mutex_id;
    weft_preempt_disable();
    osStatus_t status = weft_cmsis_check(mutex, WEFT_CMSIS_MUTEX);
    if (status == osOK) {
        weft_mutex_destroy(&mutex->native);
        weft_cmsis_release(&mutex->object);
    }
    weft_preempt_enable();
    return status;
}

#endif
