/* Fibers for a program or a shared object: they pass numbers along, block and sleep. */
#include "relay.h"

#include <stdio.h>
#include <weft.h>
#include <weft/version.h>

#define COUNT 100

static weft_chan_t numbers = WEFT_CHAN_INIT(NULL, sizeof(int), 0);
static weft_sem_t finished;

static void *produce(void *unused)
{
    for (int i = 1; i <= COUNT; i++) {
        weft_chan_send(&numbers, &i, WEFT_FOREVER);
        weft_yield();
    }
    weft_chan_close(&numbers);
    weft_sleep(1000);
    weft_sem_give(&finished);
    return unused;
}

static void *add_up(void *sum)
{
    int number = 0;
    if (weft_spawn(NULL, produce, NULL, NULL) == 0) {
        while (weft_chan_recv(&numbers, &number, WEFT_FOREVER) == 0) {
            *(int *)sum += number;
        }
        weft_sem_take(&finished, WEFT_FOREVER);
    }
    return NULL;
}

int relay(void)
{
    int sum = 0;
    int error = weft_run(add_up, &sum, NULL);
    printf("Weft %s, checks %d, sum %d\n", WEFT_VERSION_STRING, WEFT_CHECKS, sum);
    return error != 0;
}
