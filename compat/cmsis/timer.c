/* Timers. Their callbacks may block, and run in turn in one thread. A weft_timer_t that may block
 * would need a stack for each timer. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "../../kernel/core/sleep_queue.h"
#include "layer.h"

#ifndef WEFT_CMSIS_TIMER_STACK_SIZE
#define WEFT_CMSIS_TIMER_STACK_SIZE 1024U
#endif
#ifndef WEFT_CMSIS_TIMER_PRIORITY
#define WEFT_CMSIS_TIMER_PRIORITY osPriorityHigh
#endif

struct timer {
    struct weft_cmsis_object object;
    struct weft_timeout timeout;
    uint32_t ticks;
    osTimerFunc_t function;
    void *argument;
};

/* Only the timers' thread sorts it. `armed` is when that will wake, if it sleeps. */
static struct weft_sleep_queue running;
static struct weft_waitq sleeping_thread;

WEFT_INLINE void insert(struct timer *timer, uint64_t due)
{
    timer->timeout.deadline = due;
    timer->timeout.children[1] = NULL;
    weft_timeout_push(&running.unsorted, &timer->timeout);
}

WEFT_INLINE bool is_running(const struct timer *timer)
{
    return timer->timeout.link != NULL;
}

/* Under the lock, which it releases. */
static osStatus_t stop(struct timer *timer, weft_key_t key)
{
    weft_sleepq_remove_and_unlock(&timer->timeout, key);
    return osOK;
}

static void serve(void *unused)
{
    (void)unused;
    /* Two calls of osTimerNew may each have made a thread. */
    static bool is_served;
    weft_preempt_disable();
    if (is_served) {
        return;
    }
    is_served = true;
    for (;;) {
        uint64_t due = weft_sleepq_sort(&running);
        if (due > weft_now()) {
            running.armed = due;
            sleeping_thread.kind = WEFT_WAIT_SLEEP;
            weft_wait_until(&sleeping_thread, weft_port_lock(NULL), weft_at(due), NULL);
            continue;
        }
        struct timer *timer = WEFT_CONTAINER(running.heap, struct timer, timeout);
        stop(timer, weft_port_lock(NULL));
        if (timer->object.option) {
            insert(timer, due + (uint64_t)timer->ticks * WEFT_CMSIS_TICK_US);
        }
        osTimerFunc_t function = timer->function;
        void *argument = timer->argument;
        weft_preempt_enable();
        function(argument);
        weft_preempt_disable();
    }
}

static bool start_thread(void)
{
    static const osThreadAttr_t attr = {.name = "osTimer",
                                        .stack_size = WEFT_CMSIS_TIMER_STACK_SIZE,
                                        .priority = WEFT_CMSIS_TIMER_PRIORITY};
    static volatile bool has_thread;
    if (!has_thread && osThreadNew(serve, NULL, &attr) != NULL) {
        has_thread = true;
    }
    return has_thread;
}

osTimerId_t osTimerNew(osTimerFunc_t func, osTimerType_t type, void *argument,
                       const osTimerAttr_t *attr)
{
    if (func == NULL || (type != osTimerOnce && type != osTimerPeriodic) || !start_thread()) {
        return NULL;
    }
    struct timer *timer =
        weft_cmsis_create(WEFT_CMSIS_TIMER, sizeof *timer, WEFT_CMSIS_ATTRIBUTES(attr));
    if (timer != NULL) {
        timer->object.option = type == osTimerPeriodic;
        timer->function = func;
        timer->argument = argument;
    }
    return timer;
}

const char *osTimerGetName(osTimerId_t timer_id)
{
    return weft_cmsis_name(timer_id, WEFT_CMSIS_TIMER);
}

/* These two are often called, and work with interrupts masked, so they do not look at the masks. */

osStatus_t osTimerStart(osTimerId_t timer_id, uint32_t ticks)
{
    struct timer *timer = timer_id;
    weft_key_t key;
    if (WEFT_UNLIKELY(weft_port_in_isr())) {
        return osErrorISR;
    }
    uint64_t due = weft_cmsis_deadline(ticks);
    for (;;) {
        if (ticks == 0 || !weft_cmsis_lock(timer, WEFT_CMSIS_TIMER, 0, &key)) {
            return osErrorParameter;
        }
        if (!is_running(timer)) {
            break;
        }
        stop(timer, key);
    }
    timer->ticks = ticks;
    insert(timer, due);
    if (due < running.armed && sleeping_thread.first != NULL) {
        return weft_cmsis_wake(&sleeping_thread, key);
    }
    weft_port_unlock(key);
    return osOK;
}

osStatus_t osTimerStop(osTimerId_t timer_id)
{
    weft_key_t key;
    if (WEFT_UNLIKELY(weft_port_in_isr())) {
        return osErrorISR;
    }
    if (!weft_cmsis_lock(timer_id, WEFT_CMSIS_TIMER, 0, &key)) {
        return osErrorParameter;
    }
    if (is_running(timer_id)) {
        return stop(timer_id, key);
    }
    weft_port_unlock(key);
    return osErrorResource;
}

uint32_t osTimerIsRunning(osTimerId_t timer_id)
{
    const struct timer *timer = timer_id;
    weft_preempt_hold();
    bool runs = weft_cmsis_check(timer, WEFT_CMSIS_TIMER) == osOK && is_running(timer);
    weft_preempt_release();
    return runs;
}

osStatus_t osTimerDelete(osTimerId_t timer_id)
{
    struct timer *timer = timer_id;
    weft_preempt_hold();
    osStatus_t status = weft_cmsis_check(timer, WEFT_CMSIS_TIMER);
    if (status == osOK) {
        osTimerStop(timer);
        weft_cmsis_release(&timer->object);
    }
    weft_preempt_release();
    return status;
}

#endif
