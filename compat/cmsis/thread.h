/* What the calls about a thread share. */
#ifndef WEFT_CMSIS_THREAD_H
#define WEFT_CMSIS_THREAD_H

#include "layer.h"

/* The priorities above osPriorityIdle are the urgent band. */
#define LOWEST_URGENT (osPriorityIdle + 1)
_Static_assert(WEFT_PRIORITY_URGENT(osPriorityISR - LOWEST_URGENT) < WEFT_CMSIS_PRIORITY_KERNEL,
               "each priority is distinct");

typedef struct weft_cmsis_thread thread_t;

WEFT_INLINE bool is_priority(osPriority_t priority)
{
    return priority >= osPriorityIdle && priority <= osPriorityISR;
}

WEFT_INLINE int8_t to_native(osPriority_t priority)
{
    return (int8_t)(priority == osPriorityIdle ? WEFT_PRIORITY_LOWEST
                                               : WEFT_PRIORITY_URGENT(priority - LOWEST_URGENT));
}

WEFT_INLINE bool is_started(const thread_t *thread)
{
    return WEFT_LIKELY(thread->fiber.private_ != NULL);
}

/* For a call about a thread: checks it, and disables preemption unless that fails. osErrorResource
 * for a thread that has ended or is about to. */
static inline osStatus_t begin_call(const thread_t *thread)
{
    weft_preempt_disable();
    osStatus_t status = weft_cmsis_check(thread, WEFT_CMSIS_THREAD);
    status = status == osOK && thread != NULL && thread->is_ending ? osErrorResource : status;
    if (status != osOK) {
        weft_preempt_enable();
    }
    return status;
}

WEFT_INLINE osStatus_t end_call(osStatus_t status)
{
    weft_preempt_enable();
    return status;
}

#endif
