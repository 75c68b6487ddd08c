#include "support.h"

#include <string.h>

static void *object;
static osStatus_t outcome;

static void put_letters(const char *letters, const char *priorities)
{
    for (; *letters != '\0'; letters++) {
        CHECK_OK(osMessageQueuePut(object, letters, (uint8_t)*priorities++, osWaitForever));
    }
}

static void mark_messages(void)
{
    char letter;
    while (osMessageQueueGet(object, &letter, NULL, 0) == osOK) {
        test_mark(letter);
    }
}

static void put_urgently(void *letters)
{
    put_letters(letters, "9");
}

TEST_THREAD(cmsis_queue_orders_by_priority_in_memory_for_messages_alone)
{
    static StaticQueue_t block;
    static char memory[7] = "......!";
    osMessageQueueAttr_t attr = {
        .cb_mem = &block, .cb_size = sizeof block, .mq_mem = memory, .mq_size = 6};
    CHECK(osMessageQueueNew(7, 1, &attr) == NULL);
    CHECK(osMessageQueueNew(UINT32_MAX, 0, NULL) == NULL);
    object = osMessageQueueNew(6, 1, &attr);
    CHECK(object == &block);
    put_letters("ecfadg", "130530");
    CHECK(memchr(memory, '.', 6) == NULL && memory[6] == '!');
    CHECK_EQ(osMessageQueuePut(object, "x", 0, 2), osErrorTimeout);
    new_thread(put_urgently, "b", osPriorityHigh);
    mark_messages();
    CHECK_ORDER("abcdefg");
    put_letters("xxxxxx", "000000");
    new_thread(put_urgently, "y", osPriorityHigh);
    CHECK_OK(osMessageQueueReset(object));
    mark_messages();
    CHECK_ORDER("y");
}

TEST_THREAD(cmsis_queue_keeps_order_through_any_mix_of_priorities)
{
    enum { CAPACITY = 12, PRIORITIES = 4 };
    uint32_t sent[PRIORITIES] = {0};
    uint32_t received[PRIORITIES] = {0};
    uint32_t random = 1;
    object = osMessageQueueNew(CAPACITY, sizeof *sent, NULL);
    for (int round = 1; round <= 600; round++) {
        uint32_t count = osMessageQueueGetCount(object);
        if (round % 97 == 0) {
            CHECK_OK(osMessageQueueReset(object));
            memcpy(received, sent, sizeof sent);
        } else if (test_random(&random, CAPACITY) >= count) {
            uint32_t level = test_random(&random, PRIORITIES);
            CHECK_OK(osMessageQueuePut(object, &sent[level], (uint8_t)(level * 85), 0));
            sent[level]++;
        } else {
            uint32_t level = PRIORITIES - 1;
            while (received[level] == sent[level]) {
                level--;
            }
            uint32_t message;
            uint8_t priority;
            CHECK_OK(osMessageQueueGet(object, &message, &priority, 0));
            CHECK_EQ(priority, level * 85);
            CHECK_EQ(message, received[level]++);
        }
    }
    CHECK(osMessageQueueNew(0x101, 0x10000, NULL) == NULL);
}

TEST_THREAD(cmsis_queue_of_one_admits_its_senders_in_turn)
{
    object = osMessageQueueNew(1, 1, NULL);
    put_letters("a", "0");
    new_thread(put_urgently, "b", osPriorityHigh);
    new_thread(put_urgently, "c", osPriorityHigh);
    new_thread(put_urgently, "d", osPriorityHigh);
    mark_messages();
    CHECK_ORDER("abcd");
}

TEST_THREAD(cmsis_semaphore_keeps_its_maximum)
{
    object = osSemaphoreNew(2, 1, NULL);
    CHECK_OK(osSemaphoreRelease(object));
    CHECK_EQ(osSemaphoreRelease(object), osErrorResource);
    CHECK_EQ(osSemaphoreGetCount(object), 2);
    CHECK_OK(osSemaphoreAcquire(object, 0));
    CHECK_OK(osSemaphoreAcquire(object, 0));
    CHECK_EQ(osSemaphoreAcquire(object, 0), osErrorResource);
}

#ifdef __arm__
TEST_THREAD(cmsis_no_memory_for_a_buffer_loses_no_control_block)
{
    osMessageQueueId_t queue = osMessageQueueNew(1, 1, NULL);
    osMemoryPoolId_t pool = osMemoryPoolNew(1, 1, NULL);
    CHECK_OK(osMessageQueueDelete(queue));
    CHECK_OK(osMemoryPoolDelete(pool));
    CHECK(osMessageQueueNew(0x10000, 0x100, NULL) == NULL);
    CHECK(osMemoryPoolNew(0x10000, 0x1000, NULL) == NULL);
    CHECK(osMessageQueueNew(1, 1, NULL) == queue);
    CHECK(osMemoryPoolNew(1, 1, NULL) == pool);
}
#endif

TEST_THREAD(cmsis_pool_catches_bad_frees)
{
    static uint32_t memory[6];
    CHECK(osMemoryPoolNew(0x10000, 0x10000, NULL) == NULL);
    osMemoryPoolId_t pool =
        osMemoryPoolNew(3, 6, &(osMemoryPoolAttr_t){.mp_mem = memory, .mp_size = sizeof memory});
    uint32_t *first = osMemoryPoolAlloc(pool, 0);
    uint32_t *second = osMemoryPoolAlloc(pool, 0);
    CHECK(first == memory && second == memory + 2);
    CHECK_EQ(osMemoryPoolFree(pool, first + 1), osErrorParameter);
    CHECK_EQ(osMemoryPoolFree(pool, memory + 6), osErrorParameter);
    CHECK_EQ(osMemoryPoolFree(pool, memory + 4), osErrorResource);
    CHECK_OK(osMemoryPoolFree(pool, first));
    CHECK_EQ(osMemoryPoolFree(pool, first), osErrorResource);
    *second = *first; /* data that looks like a link */
    CHECK_OK(osMemoryPoolFree(pool, second));
    CHECK_EQ(osMemoryPoolGetSpace(pool), 3);
}

static void acquire_semaphore(void *unused)
{
    (void)unused;
    outcome = osSemaphoreAcquire(object, 50);
}

static void acquire_mutex(void *unused)
{
    (void)unused;
    outcome = osMutexAcquire(object, 50);
}

TEST_THREAD(cmsis_delete_ends_waits_and_frees_the_block_at_once)
{
    static StaticSemaphore_t block;
    object = osSemaphoreNew(1, 0, NULL);
    new_thread(acquire_semaphore, NULL, osPriorityHigh);
    CHECK_EQ(osMutexAcquire(object, 0), osErrorParameter);
    CHECK_OK(osSemaphoreDelete(object));
    CHECK_EQ(outcome, osErrorResource);
    CHECK_EQ(osSemaphoreRelease(object), osErrorParameter);

    outcome = osOK;
    object = osMutexNew(&(osMutexAttr_t){.cb_mem = &block, .cb_size = sizeof block});
    CHECK(object == &block);
    CHECK_OK(osMutexAcquire(object, 0));
    new_thread(acquire_mutex, NULL, osPriorityHigh);
    CHECK_EQ(osThreadGetPriority(osThreadGetId()), osPriorityHigh);
    osKernelLock();
    CHECK_OK(osMutexDelete(object));
    memset(&block, 0x5A, sizeof block);
    osKernelUnlock();
    CHECK_EQ(outcome, osErrorResource);
    CHECK_EQ(osThreadGetPriority(osThreadGetId()), osPriorityNormal);
}

static void lock_twice_and_return(void *mutex)
{
    CHECK_OK(osMutexAcquire(mutex, 0));
    CHECK_OK(osMutexAcquire(mutex, 0));
}

TEST_THREAD(cmsis_only_a_robust_mutex_is_released_at_exit)
{
    osMutexId_t robust =
        osMutexNew(&(osMutexAttr_t){.attr_bits = osMutexRecursive | osMutexRobust});
    osMutexId_t plain = osMutexNew(&(osMutexAttr_t){.attr_bits = osMutexRecursive});
    new_thread(lock_twice_and_return, robust, osPriorityHigh);
    new_thread(lock_twice_and_return, plain, osPriorityHigh);
    CHECK_OK(osMutexAcquire(robust, 0));
    CHECK_OK(osMutexRelease(robust));
    CHECK(osMutexGetOwner(robust) == NULL);
    CHECK_EQ(osMutexAcquire(plain, 2), osErrorTimeout);
    CHECK_EQ(osMutexRelease(plain), osErrorResource);
    CHECK(osMutexGetOwner(plain) == NULL);
    CHECK_OK(osMutexDelete(plain));
}

static void await_flags(void *letter)
{
    uint32_t options = AS_NUMBER(letter) == 'k' ? osFlagsNoClear : osFlagsWaitAll;
    CHECK_EQ(osEventFlagsWait(object, AS_NUMBER(letter) == 'n' ? 9 : 3, options, osWaitForever), 7);
    mark(letter);
}

static void set_flags_in_isr(void)
{
    CHECK_EQ(osEventFlagsWait(object, 1, 0, 1), osFlagsErrorParameter);
    CHECK_EQ(osEventFlagsSet(object, 7), 4);
    CHECK_EQ(osEventFlagsDelete(object), osErrorISR);
    CHECK(osSemaphoreNew(1, 1, NULL) == NULL);
    CHECK(strcmp(osThreadGetName(osThreadGetId()), "body") == 0);
    test_mark('i');
}

TEST_THREAD(cmsis_an_isr_wakes_flag_waiters_in_order_until_one_clears)
{
    object = osEventFlagsNew(NULL);
    new_thread(await_flags, AS_POINTER('x'), osPriorityAboveNormal);
    new_thread(await_flags, AS_POINTER('k'), osPriorityHigh);
    new_thread(await_flags, AS_POINTER('c'), osPriorityHigh);
    new_thread(await_flags, AS_POINTER('n'), osPriorityRealtime);
    board_interrupt(set_flags_in_isr);
    CHECK_ORDER("ikc");
}

static void delete_own_timer(void *letter)
{
    CHECK_OK(osTimerDelete(object));
    CHECK_OK(osDelay(1));
    mark(letter);
}

TEST_THREAD(cmsis_timers_fire_in_order_and_may_block)
{
    static StaticTimer_t block;
    osTimerId_t periodic = osTimerNew(mark, osTimerPeriodic, AS_POINTER('p'), NULL);
    object = osTimerNew(delete_own_timer, osTimerPeriodic, AS_POINTER('d'),
                        &(osTimerAttr_t){.cb_mem = &block, .cb_size = sizeof block});
    CHECK(object == &block);
    CHECK_OK(osDelay(1));
    CHECK_OK(osTimerStart(periodic, 50));
    CHECK_OK(osTimerStart(periodic, 4));
    CHECK_OK(osTimerStart(object, 5));
    CHECK_OK(osDelay(12));
    CHECK_OK(osTimerStop(periodic));
    CHECK_OK(osDelay(12));
    CHECK_ORDER("pdpp");
}

TEST_THREAD(cmsis_timers_stop_and_restart_once_they_are_sorted)
{
    static const char letters[] = "gcjaehbfid";
    osTimerId_t timers[sizeof letters - 1];
    CHECK_OK(osDelay(1));
    for (size_t i = 0; i < sizeof letters - 1; i++) {
        timers[i] = osTimerNew(mark, osTimerOnce, AS_POINTER(letters[i]), NULL);
        CHECK_OK(osTimerStart(timers[i], 10U * (uint32_t)(letters[i] - 'a' + 1)));
    }
    CHECK_OK(osDelay(15));
    CHECK_ORDER("a");
    CHECK_EQ(osTimerStop(timers[3]), osErrorResource);
    CHECK_OK(osTimerStop(timers[6]));
    CHECK_OK(osTimerDelete(timers[4]));
    CHECK_OK(osTimerStart(timers[1], 100));
    CHECK_OK(osTimerStart(timers[2], 1));
    CHECK_OK(osDelay(110));
    CHECK_ORDER("jdfghic");
}

/* Threads are terminated wherever a timer interrupt finds them. */

static osMutexId_t shared_mutex;
static osThreadId_t terminator;
static volatile unsigned laps;

static void churn(void *unused)
{
    for (;; laps++) {
        CHECK_OK(osMutexAcquire(shared_mutex, osWaitForever));
        osMessageQueuePut(object, (void *)&unused, (uint8_t)laps, laps % 2);
        osThreadYield();
        CHECK_OK(osMutexRelease(shared_mutex));
        osMessageQueueGet(object, (void *)&unused, NULL, 1);
    }
}

static void wake_terminator(void)
{
    osThreadFlagsSet(terminator, 1);
}

TEST_THREAD(cmsis_terminate_at_any_moment)
{
    osThreadId_t workers[3];
    uint32_t random = 1;
    object = osMessageQueueNew(2, sizeof(void *), NULL);
    shared_mutex = osMutexNew(&(osMutexAttr_t){.attr_bits = osMutexRobust});
    terminator = osThreadGetId();
    for (int i = 0; i < 3; i++) {
        workers[i] = new_thread(churn, NULL, osPriorityLow);
    }
    board_timer_start(37, wake_terminator);
    for (int round = 0; round < 200; round++) {
        CHECK_EQ(osThreadFlagsWait(1, osFlagsWaitAny, 10), 1);
        uint32_t i = test_random(&random, 3);
        CHECK_OK(osThreadTerminate(workers[i]));
        workers[i] = new_thread(churn, NULL, round % 4 == 0 ? osPriorityLow1 : osPriorityLow);
    }
    board_timer_stop();
    for (int i = 0; i < 3; i++) {
        CHECK_OK(osThreadTerminate(workers[i]));
    }
    CHECK(laps > 0);
    CHECK_OK(osMutexAcquire(shared_mutex, 0));
    CHECK_OK(osMessageQueueReset(object));
    CHECK_OK(osMessageQueuePut(object, (void *)&object, 0, 0));
    CHECK_OK(osMessageQueuePut(object, (void *)&object, 0, 0));
    CHECK_EQ(osMessageQueueGetSpace(object), 0);
}
