/* Times each family of CMSIS-RTOS2 calls among few and many threads or objects, on a board. A
 * figure is the instructions for each one affected: under -icount shift=0 one takes a nanosecond.
 */
#include <bare_metal.h>
#include <cmsis_os.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST 1000U
#define OPERATIONS 2000U
#define PRIORITIES 7U
#define LONG_TICKS 100000U

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__))
#define OK(call) CHECK((call) == osOK)

static void *ids[MOST];
static void *object;
static uint32_t served;
static uint32_t began;
static uint64_t counted;

static void fail(int line)
{
    printf("%s:%d: the workload's result is wrong\n", __FILE__, line);
    exit(EXIT_FAILURE);
}

static void start_clock(void)
{
    began = board_counter();
}

static void stop_clock(void)
{
    counted += board_counter() - began;
}

static uint32_t random_below(uint32_t bound)
{
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (uint32_t)((uint64_t)state * bound >> 32U);
}

/* They have the priorities from `lowest` up in turn. */
static void make_threads(osThreadFunc_t function, uint32_t count, osPriority_t lowest,
                         uint32_t bits)
{
    for (uint32_t i = 0; i < count; i++) {
        osThreadAttr_t attr = {.attr_bits = bits,
                               .stack_size = 128,
                               .priority = (osPriority_t)((uint32_t)lowest + i % PRIORITIES)};
        ids[i] = osThreadNew(function, NULL, &attr);
        CHECK(ids[i] != NULL);
    }
}

static void serve_once(void *unused)
{
    (void)unused;
    served++;
}

/* Each workload serves `count` times. */

static void kernel_start(uint32_t count)
{
    make_threads(serve_once, count, osPriorityHigh, 0);
    start_clock();
    OK(osKernelStart());
    stop_clock();
}

static void kernel_lock(uint32_t count)
{
    make_threads(serve_once, count, osPriorityLow, 0);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        served += osKernelLock() == 0 && osThreadGetCount() > count && osKernelUnlock() == 1;
    }
    stop_clock();
    for (uint32_t i = 0; i < count; i++) {
        OK(osThreadTerminate(ids[i]));
    }
}

static void thread_terminate(uint32_t count)
{
    start_clock();
    make_threads(serve_once, count, osPriorityLow, 0);
    for (uint32_t i = 0; i < count; i++) {
        served += osThreadTerminate(ids[i]) == osOK;
    }
    stop_clock();
}

static void thread_join(uint32_t count)
{
    start_clock();
    make_threads(serve_once, count, osPriorityLow, osThreadJoinable);
    for (uint32_t i = 0; i < count; i++) {
        OK(osThreadJoin(ids[i]));
    }
    stop_clock();
}

static void suspend_self(void *unused)
{
    OK(osThreadSuspend(osThreadGetId()));
    serve_once(unused);
}

static void thread_resume(uint32_t count)
{
    make_threads(suspend_self, count, osPriorityHigh, 0);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        OK(osThreadSetPriority(ids[i], osPriorityRealtime));
        OK(osThreadResume(ids[i]));
    }
    stop_clock();
}

static void await_thread_flag(void *unused)
{
    CHECK(osThreadFlagsWait(1, osFlagsWaitAny, LONG_TICKS + random_below(LONG_TICKS)) == 1);
    serve_once(unused);
}

static void thread_flags(uint32_t count)
{
    make_threads(await_thread_flag, count, osPriorityHigh, 0);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        osThreadFlagsSet(ids[i], 1);
    }
    stop_clock();
}

static void await_event(void *unused)
{
    CHECK(osEventFlagsWait(object, 1, osFlagsNoClear, osWaitForever) == 1);
    serve_once(unused);
}

static void event_flags(uint32_t count)
{
    object = osEventFlagsNew(NULL);
    make_threads(await_event, count, osPriorityHigh, 0);
    start_clock();
    osEventFlagsSet(object, 1);
    stop_clock();
    OK(osEventFlagsDelete(object));
}

static void sleep_long(void *unused)
{
    OK(osDelay(LONG_TICKS + random_below(LONG_TICKS)));
    serve_once(unused);
}

/* Moves the clock past every deadline, so that no idle time is counted. */
static void skip_time(void)
{
    osKernelSuspend();
    osKernelResume(2 * LONG_TICKS);
}

static void delay(uint32_t count)
{
    make_threads(sleep_long, count, osPriorityHigh, 0);
    start_clock();
    skip_time();
    stop_clock();
}

static void await_semaphore(void *unused)
{
    OK(osSemaphoreAcquire(object, osWaitForever));
    serve_once(unused);
}

static void semaphore(uint32_t count)
{
    object = osSemaphoreNew(1, 0, NULL);
    make_threads(await_semaphore, count, osPriorityHigh, 0);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        OK(osSemaphoreRelease(object));
    }
    stop_clock();
    OK(osSemaphoreDelete(object));
}

static void end_with_mutex(void *unused)
{
    OK(osMutexAcquire(object, osWaitForever));
    serve_once(unused);
}

static void mutex_handover(uint32_t count)
{
    object = osMutexNew(&(osMutexAttr_t){.attr_bits = osMutexRobust});
    OK(osMutexAcquire(object, 0));
    make_threads(end_with_mutex, count, osPriorityHigh, 0);
    start_clock();
    OK(osMutexRelease(object));
    stop_clock();
    OK(osMutexDelete(object));
}

static void mutex_life(uint32_t count)
{
    static StaticSemaphore_t blocks[MOST];
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = osMutexNew(&(osMutexAttr_t){.cb_mem = &blocks[i], .cb_size = sizeof *blocks});
    }
    for (uint32_t i = 0; i < count; i++) {
        OK(osMutexAcquire(ids[i], 0));
        OK(osMutexRelease(ids[i]));
        served += osMutexDelete(ids[i]) == osOK;
    }
    stop_clock();
}

static void queue(uint32_t count)
{
    uint8_t message[13] = {0};
    uint8_t previous = UINT8_MAX;
    object = osMessageQueueNew(count, sizeof message, NULL);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        message[0] = (uint8_t)random_below(PRIORITIES);
        OK(osMessageQueuePut(object, message, message[0], 0));
    }
    for (uint32_t i = 0; i < count; i++) {
        OK(osMessageQueueGet(object, message, NULL, 0));
        served += message[0] <= previous;
        previous = message[0];
    }
    stop_clock();
    OK(osMessageQueueDelete(object));
}

static void pool(uint32_t count)
{
    object = osMemoryPoolNew(count, 24, NULL);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = osMemoryPoolAlloc(object, 0);
    }
    for (uint32_t i = 0; i < count; i++) {
        served += osMemoryPoolFree(object, ids[i]) == osOK;
    }
    stop_clock();
    OK(osMemoryPoolDelete(object));
}

static void start_timers(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = osTimerNew(serve_once, osTimerOnce, NULL, NULL);
        OK(osTimerStart(ids[i], LONG_TICKS + random_below(LONG_TICKS)));
    }
}

static void delete_timers(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        OK(osTimerDelete(ids[i]));
    }
}

static void timer_restart(uint32_t count)
{
    start_timers(count);
    start_clock();
    for (uint32_t i = 0; i < count; i++) {
        served += osTimerStart(ids[i], LONG_TICKS + random_below(LONG_TICKS)) == osOK;
    }
    stop_clock();
    delete_timers(count);
}

static void timer_fire(uint32_t count)
{
    start_timers(count);
    start_clock();
    skip_time();
    stop_clock();
    delete_timers(count);
}

static void print_row(const char *name, void (*workload)(uint32_t count))
{
    printf("%-18s", name);
    for (uint32_t count = 1; count <= MOST; count *= 10) {
        served = 0;
        counted = 0;
        for (uint32_t round = 0; round < OPERATIONS / count; round++) {
            workload(count);
        }
        CHECK(served == OPERATIONS);
        printf("%8u", (unsigned)(counted * 1000000000U / board_counter_hz / OPERATIONS));
    }
    printf("\n");
}

#define ROW(workload) print_row(#workload, workload)

static void print_rows(void *unused)
{
    (void)unused;
    ROW(kernel_lock);
    ROW(thread_terminate);
    ROW(thread_join);
    ROW(thread_resume);
    ROW(thread_flags);
    ROW(event_flags);
    ROW(delay);
    ROW(semaphore);
    ROW(mutex_handover);
    ROW(mutex_life);
    ROW(queue);
    ROW(pool);
    ROW(timer_restart);
    ROW(timer_fire);
    exit(EXIT_SUCCESS);
}

int main(void)
{
    printf("%-18s%8u%8u%8u%8u\n", "instructions among", 1U, 10U, 100U, MOST);
    OK(osKernelInitialize());
    ROW(kernel_start);
    CHECK(osThreadNew(print_rows, NULL, &(osThreadAttr_t){.stack_size = 4096}) != NULL);
    osKernelStart();
    return EXIT_FAILURE;
}
