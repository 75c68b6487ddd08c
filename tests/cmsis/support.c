#include "support.h"

#include "runner.h"

static void (*test_body)(void);

/* It ends the test itself, since the timers' thread would keep osKernelStart from returning. */
static void run_body(void *unused)
{
    (void)unused;
    test_body();
    runner_end_test(PASSED);
}

void run_as_thread(void (*body)(void))
{
    test_body = body;
    CHECK_OK(osKernelInitialize());
    CHECK(osThreadNew(run_body, NULL, &(osThreadAttr_t){.name = "body"}) != NULL);
    osKernelStart();
    test_fail(__FILE__, __LINE__, "the body did not return");
}

osThreadId_t new_thread(osThreadFunc_t function, void *argument, osPriority_t priority)
{
    osThreadAttr_t attr = {.name = "helper", .stack_size = 256, .priority = priority};
    osThreadId_t thread = osThreadNew(function, argument, &attr);
    CHECK(thread != NULL);
    return thread;
}

void mark(void *letter)
{
    test_mark((char)AS_NUMBER(letter));
}
