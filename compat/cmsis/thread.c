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

/* Those that have not ended: first any that osThreadTerminate awaits, then the rest by age. */
static struct weft_link threads = {&threads, &threads};
static uint32_t thread_count;

WEFT_INLINE thread_t *thread_at(const struct weft_link *link)
{
    return WEFT_CONTAINER(link, thread_t, link);
}

WEFT_INLINE void list_after(struct weft_link *place, thread_t *thread)
{
    thread->link = (struct weft_link){place->next, place};
    place->next->prev = &thread->link;
    place->next = &thread->link;
}

WEFT_INLINE void unlist(const thread_t *thread)
{
    thread->link.prev->next = thread->link.next;
    thread->link.next->prev = thread->link.prev;
}

/* No other fiber runs meanwhile. */
static void on_exit_thread(weft_owner_t *owner)
{
    thread_t *thread = WEFT_CONTAINER(owner, thread_t, owner);
    unlist(thread);
    thread_count--;
    if (weft_cmsis_locker == thread->fiber.private_) {
        weft_cmsis_locker = NULL;
    }
    thread->is_ending = true;
    thread->has_ended = true;
    weft_cmsis_discard(thread->allocation);
    weft_key_t key = weft_port_lock(NULL);
    if (weft_waitq_wake_one(&thread->joiner, key) != NULL || !thread->object.option) {
        weft_cmsis_release(&thread->object);
    }
    weft_port_unlock(key);
}

/* Gives up the caller's CMSIS mutexes. Whoever gets one runs only once the caller has ended. */
static void *finish(void *owner)
{
    thread_t *thread = weft_cmsis_thread_of(owner);
    weft_preempt_disable();
    if (thread != NULL) {
        thread->is_ending = true;
    }
    weft_fiber_t self = weft_self();
    for (weft_mutex_t *next = weft_mutex_next_held(self, NULL); next != NULL;) {
        weft_mutex_t *mutex = next;
        next = weft_mutex_next_held(self, mutex);
        if (WEFT_CMSIS_MUTEX_MARK(mutex) != 0) {
            bool is_robust = WEFT_CONTAINER(mutex, struct weft_cmsis_mutex, native)->object.option;
            weft_mutex_abandon(mutex, is_robust);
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
    for (const struct weft_link *link = threads.next; link != &threads; link = link->next) {
        thread_t *thread = thread_at(link);
        if (start(thread) != 0) {
            weft_panic("two threads have one stack");
        }
        if (thread->is_suspended) {
            weft_suspend(thread->fiber);
        }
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
        list_after(threads.prev, thread);
        thread_count++;
    } else {
        weft_cmsis_discard(thread->allocation);
        weft_cmsis_release(&thread->object);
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
        weft_cmsis_release(&thread->object);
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

/* With preemption disabled, for a thread that is awaited. Once it has ended, its control block may
 * be the caller's again, and the stack that its handle points into may be freed. So this reads
 * neither. */
static bool is_alive(const thread_t *thread, weft_fiber_t fiber)
{
    for (const struct weft_link *link = threads.next;
         link != &threads && thread_at(link)->is_awaited; link = link->next) {
        if (thread_at(link) == thread) {
            return weft_fiber_equal(thread->fiber, fiber);
        }
    }
    return false;
}

/* With preemption disabled. A native mutex, such as that of a stdio stream, guards data that its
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
    } while (mutex != NULL && WEFT_CMSIS_MUTEX_MARK(mutex) != 0);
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
static void run_to_exit(const thread_t *thread, weft_fiber_t fiber)
{
    weft_fiber_t self = weft_self();
    int priority = (int)weft_current()->base_priority;
    weft_set_priority(self, WEFT_CMSIS_PRIORITY_KERNEL);
    weft_set_priority(fiber, WEFT_CMSIS_PRIORITY_KERNEL);
    weft_resume(fiber);
    weft_yield();
    while (is_alive(thread, fiber)) {
        /* A destructor of its local storage has blocked. */
        weft_sleep_until(weft_at(weft_cmsis_deadline(1)));
    }
    weft_set_priority(self, priority);
}

/* With preemption disabled. Terminates a thread that must run in order to end. */
static int await_end(thread_t *thread)
{
    weft_fiber_t fiber = thread->fiber;
    unlist(thread);
    list_after(&threads, thread);
    thread->is_awaited = true;
    int error = divert(thread, fiber);
    if (error == 0 && is_alive(thread, fiber)) {
        run_to_exit(thread, fiber);
    }
    return error;
}

osStatus_t osThreadTerminate(osThreadId_t thread_id)
{
    thread_t *thread = thread_id;
    osStatus_t status = begin_call(thread);
    if (status != osOK) {
        return status;
    }
    if (!is_started(thread)) {
        on_exit_thread(&thread->owner);
    } else if (thread->fiber.private_ == weft_current()) {
        osThreadExit();
    } else {
        int error = weft_terminate(thread->fiber);
        error = error == -WEFT_EAGAIN ? await_end(thread) : error;
        status = error == 0 ? osOK : osErrorResource;
    }
    end_call(status);
    weft_cmsis_collect();
    return status;
}

uint32_t osThreadEnumerate(osThreadId_t *thread_array, uint32_t array_items)
{
    if (thread_array == NULL || weft_cmsis_in_isr()) {
        return 0;
    }
    uint32_t count = 0;
    weft_preempt_disable();
    for (const struct weft_link *link = threads.next; link != &threads && count < array_items;
         link = link->next) {
        thread_array[count++] = thread_at(link);
    }
    weft_preempt_enable();
    return count;
}

uint32_t osThreadGetCount(void)
{
    return weft_cmsis_in_isr() ? 0 : WEFT_LOAD_RELAXED(thread_count);
}

#endif
