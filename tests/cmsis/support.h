/* Tests of the CMSIS-RTOS2 layer. */
#ifndef CMSIS_SUPPORT_H
#define CMSIS_SUPPORT_H

#include "harness.h"

#include <cmsis_os.h>

/* The body is a thread at osPriorityNormal, which osKernelStart has started. */
#define TEST_THREAD(name)                                                                          \
    static void body_##name(void);                                                                 \
    TEST_PLAIN(name)                                                                               \
    {                                                                                              \
        run_as_thread(body_##name);                                                                \
    }                                                                                              \
    static void body_##name(void)

void run_as_thread(void (*body)(void));

osThreadId_t new_thread(osThreadFunc_t function, void *argument, osPriority_t priority);

/* A thread that leaves its argument as a mark. */
void mark(void *letter);

#endif
