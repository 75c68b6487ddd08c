#include "support.h"

#include <string.h>

static weft_sem_t native_sem;
static weft_mutex_t native_mutex;

TEST_PLAIN(cmsis_threads_can_be_changed_before_the_start)
{
    CHECK_EQ(osKernelGetState(), osKernelInactive);
    CHECK_EQ(osKernelStart(), osError);
    CHECK_OK(osKernelInitialize());
    osMutexId_t mutex = osMutexNew(NULL);
    CHECK_OK(osMutexAcquire(mutex, osWaitForever));
    CHECK_OK(osMutexRelease(mutex));
    CHECK_EQ(osDelay(1), osError);
    new_thread(mark, AS_POINTER('b'), osPriorityNormal);
    osThreadId_t resumed = new_thread(mark, AS_POINTER('c'), osPriorityNormal);
    CHECK_OK(osThreadSuspend(resumed));
    CHECK_EQ(osThreadGetState(resumed), osThreadBlocked);
    CHECK_OK(osThreadResume(resumed));
    CHECK_OK(osThreadTerminate(new_thread(mark, AS_POINTER('x'), osPriorityHigh)));
    CHECK_OK(osThreadSetPriority(new_thread(mark, AS_POINTER('a'), osPriorityLow), osPriorityHigh));
    CHECK_EQ(osThreadGetCount(), 3);
    CHECK_OK(osKernelStart());
    CHECK_ORDER("abc");
}

TEST_THREAD(cmsis_each_priority_preempts_the_one_below)
{
    for (int priority = osPriorityIdle; priority < osPriorityISR; priority++) {
        CHECK_OK(osThreadSetPriority(osThreadGetId(), (osPriority_t)priority));
        CHECK_EQ(osThreadGetPriority(osThreadGetId()), priority);
        new_thread(mark, AS_POINTER('='), (osPriority_t)priority);
        new_thread(mark, AS_POINTER('+'), (osPriority_t)(priority + 1));
        CHECK_ORDER("+");
        CHECK_OK(osThreadYield());
        CHECK_ORDER("=");
    }
}

TEST_THREAD(cmsis_a_lock_holds_off_threads_and_refuses_waits)
{
    osSemaphoreId_t semaphore = osSemaphoreNew(1, 0, NULL);
    CHECK_EQ(osKernelLock(), 0);
    new_thread(mark, AS_POINTER('h'), osPriorityHigh);
    CHECK_OK(osThreadYield());
    CHECK_EQ(osDelay(1), osError);
    CHECK_EQ(osSemaphoreAcquire(semaphore, 1), osError);
    CHECK_EQ(osThreadSuspend(osThreadGetId()), osErrorResource);
    osThreadId_t victim = new_thread(mark, AS_POINTER('x'), osPriorityLow);
    CHECK_OK(osThreadTerminate(victim));
    CHECK_EQ(osThreadGetState(victim), osThreadError);
    CHECK_ORDER("");
    CHECK_EQ(osKernelUnlock(), 1);
    CHECK_ORDER("h");
    CHECK_EQ(osThreadGetPriority(osThreadGetId()), osPriorityNormal);
}

static void mark_after_100(void *letter)
{
    CHECK_OK(osDelay(100));
    mark(letter);
}

TEST_THREAD(cmsis_resume_adds_only_the_ticks_that_the_clock_missed)
{
    CHECK_OK(osDelay(1));
    uint32_t began = osKernelGetTickCount();
    new_thread(mark_after_100, AS_POINTER('w'), osPriorityHigh);
    CHECK_EQ(osKernelSuspend(), 100);
    test_spin(2000);
    osKernelResume(60);
    CHECK_EQ(osKernelGetTickCount() - began, 60);
    CHECK_OK(osDelayUntil(began + 99));
    CHECK_ORDER("");
    CHECK_OK(osDelay(1));
    CHECK_ORDER("w");
    CHECK_EQ(osKernelGetTickCount() - began, 100);
}

TEST_THREAD(cmsis_delays_are_exact_across_the_wrap_of_the_count)
{
    CHECK_OK(osDelay(1));
    CHECK_EQ(osKernelSuspend(), osWaitForever);
    osKernelResume(UINT32_MAX - 2U - osKernelGetTickCount());
    CHECK_EQ(osKernelGetTickCount(), UINT32_MAX - 2U);
    CHECK_OK(osDelayUntil(4));
    CHECK_EQ(osKernelGetTickCount(), 4);
    CHECK_EQ(osDelayUntil(4), osErrorParameter);
    CHECK_EQ(osDelayUntil(3), osErrorParameter);
}

static void select_for_long(void *unused)
{
    (void)unused;
    weft_case_t cases[] = {weft_case_take(&native_sem)};
    weft_select(cases, 1, weft_after(3000));
    test_mark('x');
}

TEST_THREAD(cmsis_terminate_leaves_no_trace_of_a_wait)
{
    CHECK_OK(osThreadTerminate(new_thread(select_for_long, NULL, osPriorityHigh)));
    /* This one has been woken, and has yet to take its case back. */
    osThreadId_t woken = new_thread(select_for_long, NULL, osPriorityHigh);
    CHECK_OK(osThreadSuspend(woken));
    CHECK_OK(osThreadTerminate(woken));
    CHECK_OK(weft_sem_give(&native_sem));
    CHECK_EQ(weft_sem_count(&native_sem), 1);
    CHECK_EQ(osKernelSuspend(), osWaitForever);
    osKernelResume(0);
    CHECK_OK(osDelay(5));
    CHECK_ORDER("");
}

static void work_under_a_native_mutex(void *unused)
{
    (void)unused;
    for (;;) {
        weft_mutex_lock(&native_mutex);
        test_mark('(');
        osDelay(3);
        test_mark(')');
        weft_mutex_unlock(&native_mutex);
    }
}

TEST_THREAD(cmsis_terminate_waits_for_a_native_mutex)
{
    CHECK_OK(osThreadTerminate(new_thread(work_under_a_native_mutex, NULL, osPriorityHigh)));
    CHECK_ORDER("()");
    CHECK_OK(weft_mutex_lock_until(&native_mutex, WEFT_NO_WAIT));
    weft_mutex_unlock(&native_mutex);
}

static void terminate_other(void *thread)
{
    CHECK_OK(osThreadTerminate(thread));
    test_mark('t');
}

TEST_THREAD(cmsis_two_threads_terminate_a_third_at_once)
{
    osThreadId_t bystander = new_thread(mark_after_100, AS_POINTER('x'), osPriorityHigh);
    osThreadId_t victim = new_thread(work_under_a_native_mutex, NULL, osPriorityAboveNormal);
    new_thread(terminate_other, victim, osPriorityHigh);
    new_thread(terminate_other, victim, osPriorityHigh);
    CHECK_EQ(osThreadGetCount(), 5);
    CHECK_OK(osDelay(10));
    CHECK_ORDER("()tt");
    osThreadId_t ids[3];
    CHECK_EQ(osThreadEnumerate(ids, 3), 2);
    CHECK(ids[0] == osThreadGetId() && ids[1] == bystander);
}

static void set_local_and_wait(void *key)
{
    CHECK_OK(weft_local_set(key, AS_POINTER('d')));
    osDelay(osWaitForever);
}

TEST_THREAD(cmsis_terminate_runs_destructors_even_if_they_block)
{
    static weft_local_t key = WEFT_LOCAL_INIT(mark_after_100);
    CHECK_OK(osThreadTerminate(new_thread(set_local_and_wait, &key, osPriorityHigh)));
    CHECK_ORDER("d");
}

static void note_stack(void *where)
{
    *(uintptr_t *)where = (uintptr_t)__builtin_frame_address(0);
}

TEST_THREAD(cmsis_memory_is_used_only_if_it_fits)
{
    WEFT_STACK(stack, 256);
    static StaticTask_t block;
    uintptr_t where = 0;
    osThreadAttr_t attr = {.cb_mem = &block,
                           .cb_size = sizeof block,
                           .stack_mem = stack,
                           .stack_size = sizeof stack,
                           .priority = osPriorityHigh};
    for (int round = 0; round < 2; round++) {
        CHECK(osThreadNew(note_stack, &where, &attr) == &block);
        CHECK(where - (uintptr_t)stack < sizeof stack);
    }
    static char small[128];
    memset(small, 'u', sizeof small);
    attr.cb_mem = attr.stack_mem = small;
    attr.cb_size = 16;
    attr.stack_size = sizeof small;
    where = 0;
    CHECK(osThreadNew(note_stack, &where, &attr) != NULL);
    CHECK(where != 0);
    for (size_t i = 0; i < sizeof small; i++) {
        CHECK_EQ(small[i], 'u');
    }
}

TEST_THREAD(cmsis_threads_give_their_memory_back)
{
    osThreadAttr_t attr = {.stack_size = 4096};
    uintptr_t where;
    for (int round = 0; round < (sizeof(void *) == 4 ? 1500 : 30); round++) {
        attr.attr_bits = round % 2 == 0 ? osThreadJoinable : osThreadDetached;
        attr.priority = round % 3 == 0 ? osPriorityHigh : osPriorityNormal;
        osThreadId_t thread = osThreadNew(note_stack, &where, &attr);
        CHECK(thread != NULL);
        CHECK_OK(round % 2 == 0 ? osThreadJoin(thread) : osThreadYield());
        CHECK_EQ(osThreadGetState(thread), osThreadError);
    }
    CHECK_EQ(osThreadGetCount(), 1);
}

static void answer(void *queue)
{
    int number;
    CHECK_OK(osMessageQueueGet(queue, &number, NULL, osWaitForever));
    CHECK_EQ(number, 7);
    CHECK_OK(weft_sem_give(&native_sem));
}

static int find_helper(void *unused, const weft_fiber_info_t *info)
{
    (void)unused;
    return strcmp(info->name, "helper") == 0 && info->wait_count == 1;
}

TEST(cmsis_threads_and_native_fibers_work_together)
{
    CHECK_EQ(osKernelGetState(), osKernelRunning);
    CHECK(osThreadGetId() == NULL);
    CHECK_EQ(osThreadFlagsWait(1, osFlagsWaitAny, 0), osFlagsErrorUnknown);
    osMessageQueueId_t queue = osMessageQueueNew(1, sizeof(int), NULL);
    new_thread(answer, queue, osPriorityLow);
    CHECK_EQ(weft_fibers_visit(find_helper, NULL), 1);
    new_thread(mark, AS_POINTER('i'), osPriorityIdle);
    CHECK_OK(osMessageQueuePut(queue, &(int){7}, 0, osWaitForever));
    CHECK_OK(weft_sem_try_take(&native_sem));
    CHECK_ORDER("");
    CHECK_OK(osDelay(2));
    CHECK_ORDER("i");
}

TEST_THREAD(cmsis_started_clock_times_delays_and_timeouts)
{
    osSemaphoreId_t semaphore = osSemaphoreNew(1, 0, NULL);
    CHECK_OK(osDelay(1));
    uint32_t began = osKernelGetTickCount();
    CHECK_EQ(osSemaphoreAcquire(semaphore, 2), osErrorTimeout);
    CHECK_EQ(osKernelSuspend(), osWaitForever);
    osKernelResume(1000);
    CHECK_OK(osDelay(3));
    CHECK_EQ(osKernelGetTickCount() - began, 1005);
}

TEST_THREAD(cmsis_terminate_keeps_the_order_of_equals)
{
    osThreadId_t victims[2];
    new_thread(mark, AS_POINTER('a'), osPriorityNormal);
    victims[0] = new_thread(mark, AS_POINTER('x'), osPriorityNormal);
    new_thread(mark, AS_POINTER('b'), osPriorityNormal);
    victims[1] = new_thread(mark_after_100, AS_POINTER('y'), osPriorityHigh);
    CHECK_OK(osThreadSuspend(victims[1]));
    CHECK_OK(osThreadTerminate(victims[0]));
    CHECK_OK(osThreadTerminate(victims[1]));
    CHECK_ORDER("");
    CHECK_OK(osThreadYield());
    CHECK_ORDER("ab");
    CHECK_EQ(osThreadGetCount(), 1);
}
