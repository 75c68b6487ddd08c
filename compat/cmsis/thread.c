/* The start and the end of a thread. Each is a detached fiber, whose owner is its control block. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "thread.h"

#include <weft/panic.h>

#ifndef WEFT_CMSIS_STACK_SIZE
#define WEFT_CMSIS_STACK_SIZE 1024U
#endif

/* The guard and the fiber's control block would leave too little of a smaller stack_mem. */
#define LEAST_STACK_MEM WEFT_STACK_SIZE(256)

/* How long osThreadTerminate waits for its target to leave each native mutex. */
#define TERMINATE_PATIENCE_US 1000000U

static thread_t *threads;

/* No other fiber runs meanwhile. */
static void on_exit_thread(weft_owner_t *owner)
{
    thread_t *thread = WEFT_CONTAINER(owner, thread_t, owner);
    thread_t **link = &threads;
    while (*link != thread) {
        link = &(*link)->next;
    }
    *link = thread->next;
    if (weft_cmsis_locker == thread->fiber.private_) {
        weft_cmsis_locker = NULL;
    }
    thread->is_ending = true;
    thread->has_ended = true;
    weft_cmsis_discard(thread->allocation);
    weft_key_t key = weft_port_lock(NULL);
    if (weft_waitq_wake_one(&thread->joiner, key) != NULL || !thread->object.option) {
        weft_cmsis_release(&thread->object, WEFT_CMSIS_THREAD);
    }
    weft_port_unlock(key);
}

static struct weft_cmsis_object *find_mutex(const weft_mutex_t *mutex)
{
    return weft_cmsis_find_mutex != NULL ? weft_cmsis_find_mutex(mutex) : NULL;
}

/* Gives up the caller's CMSIS mutexes. Whoever gets one runs only once the caller has ended. */
static void *finish(void *owner)
{
    thread_t *thread = weft_cmsis_thread_of(owner);
    weft_preempt_disable();
    if (thread != NULL) {
        thread->is_ending = true;
    }
    weft_fiber_t self = thread != NULL ? thread->fiber : weft_self();
    for (weft_mutex_t *next = weft_mutex_next_held(self, NULL); next != NULL;) {
        weft_mutex_t *mutex = next;
        next = weft_mutex_next_held(self, mutex);
        const struct weft_cmsis_object *object = find_mutex(mutex);
        if (object != NULL) {
            weft_mutex_abandon(mutex, object->option);
        }
    }
    return NULL;
}

static void *run(void *owner)
{
    const thread_t *thread = WEFT_CONTAINER(owner, thread_t, owner);
    thread->function(thread->argument);
    return finish(owner);
}

void osThreadExit(void)
{
    weft_exit(finish(weft_running_owner()));
}

WEFT_INLINE size_t memory_for(uint32_t stack_size)
{
    return WEFT_STACK_SIZE(stack_size) + WEFT_PORT_STACK_ALIGN;
}

static int start(thread_t *thread)
{
    weft_options_t options = {.name = thread->object.name,
                              .stack = thread->stack,
                              .stack_size = thread->allocation != NULL
                                                ? memory_for(thread->stack_size)
                                                : thread->stack_size,
                              .priority = thread->priority};
    return weft_spawn_owned(&thread->fiber, run, &thread->owner, &options);
}

void *weft_cmsis_start_threads(void *unused)
{
    for (const thread_t *done = NULL; done != threads;) {
        thread_t *oldest = threads;
        while (oldest->next != done) {
            oldest = oldest->next;
        }
        if (start(oldest) != 0) {
            weft_panic("two threads have one stack");
        }
        if (oldest->is_suspended) {
            weft_suspend(oldest->fiber);
        }
        done = oldest;
    }
    return unused;
}

static bool find_stack(thread_t *thread, const osThreadAttr_t *attr)
{
    thread->stack_size = attr->stack_size != 0 ? attr->stack_size : WEFT_CMSIS_STACK_SIZE;
    thread->stack = attr->stack_mem;
    if (attr->stack_mem != NULL && attr->stack_size >= LEAST_STACK_MEM) {
        return true;
    }
    /* The first word is outside the guard, for weft_cmsis_discard. */
    void **memory = weft_cmsis_malloc(sizeof *memory + memory_for(thread->stack_size));
    thread->allocation = memory;
    thread->stack = memory != NULL ? (char *)(memory + 1) : NULL;
    return memory != NULL;
}

osThreadId_t osThreadNew(osThreadFunc_t func, void *argument, const osThreadAttr_t *attr)
{
    static const osThreadAttr_t defaults;
    attr = attr != NULL ? attr : &defaults;
    osPriority_t priority = attr->priority != osPriorityNone ? attr->priority : osPriorityNormal;
    if (func == NULL || !is_priority(priority) || attr->stack_size > INT32_MAX ||
        (attr->stack_mem != NULL && attr->stack_size == 0)) {
        return NULL;
    }
    thread_t *thread =
        weft_cmsis_create(WEFT_CMSIS_THREAD, sizeof *thread, WEFT_CMSIS_ATTRIBUTES(attr));
    if (thread == NULL) {
        return NULL;
    }
    thread->object.option = (attr->attr_bits & osThreadJoinable) != 0;
    thread->flags.queue.kind = WEFT_WAIT_EVENTS;
    thread->owner.on_exit = on_exit_thread;
    thread->function = func;
    thread->argument = argument;
    thread->priority = to_native(priority);
    bool has_stack = find_stack(thread, attr);

    weft_preempt_hold();
    if (has_stack && (!weft_cmsis_has_started() || start(thread) == 0)) {
        thread->next = threads;
        threads = thread;
    } else {
        weft_cmsis_discard(thread->allocation);
        weft_cmsis_release(&thread->object, WEFT_CMSIS_THREAD);
        thread = NULL;
    }
    weft_preempt_release();
    return thread;
}

/* Joins it, or else detaches it. */
static osStatus_t let_go(thread_t *thread, bool joins)
{
    weft_key_t key;
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    if (!weft_cmsis_lock(thread, WEFT_CMSIS_THREAD, 0, &key)) {
        return osErrorParameter;
    }
    osStatus_t status = osOK;
    bool joins_itself = joins && !thread->has_ended && thread->fiber.private_ == weft_current();
    if (!thread->object.option || thread->joiner.first != NULL || joins_itself) {
        status = osErrorResource;
    } else if (thread->has_ended) {
        weft_cmsis_release(&thread->object, WEFT_CMSIS_THREAD);
    } else if (!joins) {
        thread->object.option = false;
    } else {
        status = weft_cmsis_wait(&thread->joiner, key, osWaitForever, NULL);
        weft_cmsis_collect();
        return status == osOK ? osOK : osErrorResource;
    }
    weft_port_unlock(key);
    weft_cmsis_collect();
    return status;
}

osStatus_t osThreadDetach(osThreadId_t thread_id)
{
    return let_go(thread_id, false);
}

osStatus_t osThreadJoin(osThreadId_t thread_id)
{
    return let_go(thread_id, true);
}

/* With preemption disabled. Once a thread has ended, its control block may be the caller's again,
 * and the stack that its handle points into may be freed. So this reads neither. */
static bool is_alive(const thread_t *thread, weft_fiber_t fiber)
{
    const thread_t *listed = threads;
    while (listed != NULL && listed != thread) {
        listed = listed->next;
    }
    return listed != NULL && weft_fiber_equal(listed->fiber, fiber);
}

/* With preemption disabled. A native mutex, such as malloc's or a stream's, guards data that its
 * owner must leave whole. So this takes each in turn, and keeps it so that the target cannot. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each such mutex */
static int divert(thread_t *thread, weft_fiber_t fiber)
{
    if (!is_alive(thread, fiber) || thread->is_ending) {
        return 0; /* it has got there by itself */
    }
    weft_mutex_t *mutex = NULL;
    do {
        mutex = weft_mutex_next_held(fiber, mutex);
    } while (mutex != NULL && find_mutex(mutex) != NULL);
    if (mutex == NULL) {
        int error = weft_divert(fiber, finish);
        thread->is_ending = error == 0;
        return error;
    }
    int error = weft_mutex_lock_until(mutex, weft_after(TERMINATE_PATIENCE_US));
    if (error == 0) {
        error = divert(thread, fiber);
        weft_mutex_unlock(mutex);
    }
    return error;
}

/* With preemption disabled. Lets a diverted thread end, ahead of every other. */
static void see_out(const thread_t *thread, weft_fiber_t fiber)
{
    weft_fiber_t self = weft_self();
    int priority = (int)weft_current()->base_priority;
    weft_set_priority(self, WEFT_CMSIS_PRIORITY_KERNEL);
    weft_set_priority(fiber, WEFT_CMSIS_PRIORITY_KERNEL);
    weft_resume(fiber);
    weft_yield();
    while (is_alive(thread, fiber)) {
        weft_sleep(WEFT_CMSIS_TICK_US); /* a destructor of its local storage has blocked */
    }
    weft_set_priority(self, priority);
}

osStatus_t osThreadTerminate(osThreadId_t thread_id)
{
    thread_t *thread = thread_id;
    osStatus_t status = begin(thread);
    if (status != osOK) {
        return status;
    }
    weft_fiber_t fiber = thread->fiber;
    if (!is_started(thread)) {
        on_exit_thread(&thread->owner);
    } else if (fiber.private_ == weft_current()) {
        osThreadExit();
    } else {
        int error = weft_terminate(fiber);
        error = error == -WEFT_EAGAIN ? divert(thread, fiber) : error;
        if (error == 0 && is_alive(thread, fiber)) {
            see_out(thread, fiber);
        }
        status = error == 0 ? osOK : osErrorResource;
    }
    end(status);
    weft_cmsis_collect();
    return status;
}

static uint32_t list_threads(osThreadId_t *ids, uint32_t most)
{
    if (weft_cmsis_in_isr()) {
        return 0;
    }
    uint32_t count = 0;
    weft_preempt_disable();
    for (thread_t *thread = threads; thread != NULL && count < most; thread = thread->next) {
        if (ids != NULL) {
            ids[count] = thread;
        }
        count++;
    }
    weft_preempt_enable();
    return count;
}

uint32_t osThreadEnumerate(osThreadId_t *thread_array, uint32_t array_items)
{
    return thread_array != NULL ? list_threads(thread_array, array_items) : 0;
}

uint32_t osThreadGetCount(void)
{
    return list_threads(NULL, UINT32_MAX);
}

#endif
