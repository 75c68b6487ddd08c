/* Timers. Their callbacks may block, and run in turn in one thread. A weft_timer_t that may block
 * would need a stack for each timer. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#include <weft/sem.h>

#ifndef WEFT_CMSIS_TIMER_STACK_SIZE
#define WEFT_CMSIS_TIMER_STACK_SIZE 1024U
#endif
#ifndef WEFT_CMSIS_TIMER_PRIORITY
#define WEFT_CMSIS_TIMER_PRIORITY osPriorityHigh
#endif

/* So that it fits a control block that is only aligned for a pointer. */
typedef uint64_t __attribute__((aligned(sizeof(void *)))) moment_t;

struct timer {
    struct weft_cmsis_object object;
    moment_t due; /* 0 unless it is in the list */
    struct timer *next;
    uint32_t ticks;
    osTimerFunc_t function;
    void *argument;
};

static struct timer *running; /* the soonest first */
static uint64_t thread_wakes_at;
static weft_sem_t earlier_timer = WEFT_SEM_INIT_MAX(0, 1);
static weft_mutex_t thread_creation;
static bool has_thread;

static void insert(struct timer *timer, uint64_t due)
{
    struct timer **link = &running;
    while (*link != NULL && (*link)->due <= due) {
        link = &(*link)->next;
    }
    timer->due = due;
    timer->next = *link;
    *link = timer;
}

/* Returns whether it was running. */
static bool stop(struct timer *timer)
{
    if (timer->due == 0) {
        return false;
    }
    struct timer **link = &running;
    while (*link != timer) {
        link = &(*link)->next;
    }
    *link = timer->next;
    timer->due = 0;
    return true;
}

static void serve(void *unused)
{
    (void)unused;
    weft_preempt_disable();
    for (;;) {
        struct timer *timer = running;
        uint64_t due = timer != NULL ? timer->due : UINT64_MAX;
        if (timer == NULL || due > weft_now()) {
            thread_wakes_at = due;
            weft_sem_take(&earlier_timer, weft_at(due));
            thread_wakes_at = 0;
            continue;
        }
        stop(timer);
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
    bool locks = weft_in_fiber();
    if (locks) {
        weft_mutex_lock(&thread_creation);
    }
    bool exists = has_thread = has_thread || osThreadNew(serve, NULL, &attr) != NULL;
    if (locks) {
        weft_mutex_unlock(&thread_creation);
    }
    return exists;
}

osTimerId_t osTimerNew(osTimerFunc_t func, osTimerType_t type, void *argument,
                       const osTimerAttr_t *attr)
{
    if (func == NULL || (type != osTimerOnce && type != osTimerPeriodic) || weft_cmsis_in_isr() ||
        !start_thread()) {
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
WEFT_INLINE osStatus_t check(const struct timer *timer)
{
    if (WEFT_UNLIKELY(weft_port_in_isr())) {
        return osErrorISR;
    }
    return weft_cmsis_is(timer, WEFT_CMSIS_TIMER) ? osOK : osErrorParameter;
}

osStatus_t osTimerStart(osTimerId_t timer_id, uint32_t ticks)
{
    struct timer *timer = timer_id;
    weft_preempt_hold();
    osStatus_t status = check(ticks != 0 ? timer : NULL);
    if (status == osOK) {
        stop(timer);
        timer->ticks = ticks;
        insert(timer, weft_cmsis_deadline(ticks));
        if (timer->due < thread_wakes_at) {
            weft_sem_give(&earlier_timer);
        }
    }
    weft_preempt_release();
    return status;
}

osStatus_t osTimerStop(osTimerId_t timer_id)
{
    weft_preempt_hold();
    osStatus_t status = check(timer_id);
    if (status == osOK && !stop(timer_id)) {
        status = osErrorResource;
    }
    weft_preempt_release();
    return status;
}

uint32_t osTimerIsRunning(osTimerId_t timer_id)
{
    const struct timer *timer = timer_id;
    weft_preempt_hold();
    bool is_running = weft_cmsis_check(timer, WEFT_CMSIS_TIMER) == osOK && timer->due != 0;
    weft_preempt_release();
    return is_running;
}

osStatus_t osTimerDelete(osTimerId_t timer_id)
{
    struct timer *timer = timer_id;
    weft_preempt_hold();
    osStatus_t status = weft_cmsis_check(timer, WEFT_CMSIS_TIMER);
    if (status == osOK) {
        stop(timer);
        weft_cmsis_release(&timer->object, WEFT_CMSIS_TIMER);
    }
    weft_preempt_release();
    return status;
}

#endif
