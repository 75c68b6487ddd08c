/* A CMSIS-RTOS2 program: a timer takes readings, and a thread adds them up.
 *
 *   make CMSIS=1 PORT=sim APP=examples/cmsis.c run
 *   make CMSIS=1 BOARD=qemu-mps2 APP=examples/cmsis.c run */
#include <cmsis_os2.h>
#include <stdio.h>
#include <stdlib.h>

#define READINGS 5

static osMessageQueueId_t readings;

static void take_reading(void *unused)
{
    (void)unused;
    static int value;
    value += 10;
    osMessageQueuePut(readings, &value, 0, 0);
}

static void add_up(void *unused)
{
    (void)unused;
    osTimerId_t timer = osTimerNew(take_reading, osTimerPeriodic, NULL, NULL);
    osTimerStart(timer, 100);
    int sum = 0;
    for (int i = 0; i < READINGS; i++) {
        int value;
        if (osMessageQueueGet(readings, &value, NULL, 1000) != osOK) {
            exit(EXIT_FAILURE);
        }
        sum += value;
        printf("tick %lu: read %d\n", (unsigned long)osKernelGetTickCount(), value);
    }
    printf("sum %d\n", sum);
    exit(EXIT_SUCCESS);
}

int main(void)
{
    osKernelInitialize();
    readings = osMessageQueueNew(4, sizeof(int), NULL);
    osThreadNew(add_up, NULL, &(osThreadAttr_t){.name = "add up", .stack_size = 2048});
    osKernelStart();
    return EXIT_FAILURE;
}
