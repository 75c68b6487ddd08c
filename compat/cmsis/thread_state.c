/* What can be asked of a thread, and changed in it, while it lives. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "thread.h"

const char *osThreadGetName(osThreadId_t thread_id)
{
    return weft_cmsis_name(thread_id, WEFT_CMSIS_THREAD);
}

osThreadId_t osThreadGetId(void)
{
    return weft_cmsis_thread_of(weft_running_owner());
}

osThreadState_t osThreadGetState(osThreadId_t thread_id)
{
    const thread_t *thread = thread_id;
    osStatus_t status = begin_call(thread);
    if (status != osOK) {
        return status == osErrorResource ? osThreadTerminated : osThreadError;
    }
    int state = thread->is_suspended ? WEFT_SUSPENDED : WEFT_READY;
    state = is_started(thread) ? weft_fiber_state(thread->fiber) : state;
    end_call(osOK);
    if (state == WEFT_RUNNING) {
        return osThreadRunning;
    }
    return state == WEFT_READY ? osThreadReady : osThreadBlocked;
}

uint32_t osThreadGetStackSize(osThreadId_t thread_id)
{
    bool is_valid = weft_cmsis_check(thread_id, WEFT_CMSIS_THREAD) == osOK;
    return is_valid ? ((const thread_t *)thread_id)->stack_size : 0;
}

osStatus_t osThreadSetPriority(osThreadId_t thread_id, osPriority_t priority)
{
    thread_t *thread = thread_id;
    osStatus_t status = begin_call(is_priority(priority) ? thread : NULL);
    if (status != osOK) {
        return status;
    }
    thread->priority = to_native(priority);
    if (is_started(thread)) {
        weft_set_priority(thread->fiber, thread->priority);
    }
    return end_call(osOK);
}

osPriority_t osThreadGetPriority(osThreadId_t thread_id)
{
    const thread_t *thread = thread_id;
    if (begin_call(thread) != osOK) {
        return osPriorityError;
    }
    int priority = (int)thread->priority;
    if (is_started(thread)) {
        weft_get_priority(thread->fiber, &priority);
    }
    end_call(osOK);
    priority += LOWEST_URGENT - WEFT_PRIORITY_URGENT(0);
    return priority > osPriorityIdle ? (osPriority_t)priority : osPriorityIdle;
}

osStatus_t osThreadYield(void)
{
    if (WEFT_LIKELY(weft_cmsis_may_block() && !weft_port_is_masked())) {
        weft_yield();
        return osOK;
    }
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    return weft_in_fiber() ? osOK : osError;
}

/* A suspension takes the thread out of its wait, which then ends as if it had timed out. */
osStatus_t osThreadSuspend(osThreadId_t thread_id)
{
    thread_t *thread = thread_id;
    if (weft_cmsis_is(thread, WEFT_CMSIS_THREAD) && thread->fiber.private_ == weft_current() &&
        weft_cmsis_may_block() && (WEFT_CHECKS || !weft_port_is_masked())) {
        int error = weft_suspend(thread->fiber);
        if (WEFT_LIKELY(error == 0)) {
            return osOK;
        }
        return error == -WEFT_EPERM ? osErrorISR : osErrorResource;
    }
    osStatus_t status = begin_call(thread);
    if (status != osOK) {
        return status;
    }
    if (!is_started(thread)) {
        thread->is_suspended = true;
    } else if (thread->fiber.private_ == weft_current() || weft_suspend(thread->fiber) != 0) {
        status = osErrorResource;
    } else {
        weft_abort_wait(thread->fiber);
    }
    return end_call(status);
}

osStatus_t osThreadResume(osThreadId_t thread_id)
{
    thread_t *thread = thread_id;
    weft_key_t key;
    if (WEFT_UNLIKELY(weft_port_in_isr())) {
        return osErrorISR;
    }
    if (!weft_cmsis_lock(thread, WEFT_CMSIS_THREAD, 0, &key)) {
        return osErrorParameter;
    }
    bool was_blocked = false;
    if (!is_started(thread)) {
        was_blocked = thread->is_suspended;
        thread->is_suspended = false;
    } else if (WEFT_LIKELY(!thread->is_ending)) {
        const struct weft_fiber *fiber = thread->fiber.private_;
        bool is_suspended = (fiber->status & WEFT_STATUS_SUSPENDED) != 0;
        was_blocked =
            (is_suspended ? weft_resume(thread->fiber) : weft_abort_wait(thread->fiber)) == 0;
    }
    weft_port_unlock(key);
    weft_port_take_request();
    return was_blocked ? osOK : osErrorResource;
}

#endif
