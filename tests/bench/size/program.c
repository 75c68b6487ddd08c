/* The programs whose kernel bytes `make size` counts. FULL adds mutex, channel, events and timer.
 */
#include <board.h>
#include <stdlib.h>
#include <weft/cortex_m.h>

WEFT_STACK(first_stack, 256);
WEFT_STACK(second_stack, 256);

static weft_sem_t sem;
static int failures;

/* In place of the fault report, which the board's start-up would link and a firmware need not. */
void weft_fault_at(uint32_t exc_return, const void *msp)
{
    (void)exc_return;
    (void)msp;
    _Exit(1);
}

static void give(void)
{
    failures += weft_sem_give(&sem) != 0;
}

#ifdef FULL
static weft_events_t events;

static uint64_t set_flag(void *unused)
{
    (void)unused;
    weft_events_set(&events, 1);
    return 0;
}

static void use_the_rest(void)
{
    weft_mutex_t mutex;
    weft_mutex_init(&mutex);
    weft_mutex_lock(&mutex);
    weft_mutex_unlock(&mutex);

    weft_chan_t chan;
    uint32_t slot;
    uint32_t item = 1;
    failures += weft_chan_init(&chan, &slot, sizeof slot, 1) != 0;
    failures += weft_chan_send(&chan, &item, WEFT_FOREVER) != 0;
    failures += weft_chan_recv(&chan, &item, WEFT_FOREVER) != 0;

    weft_timer_t timer;
    weft_timer_init(&timer, set_flag, NULL, NULL);
    failures += weft_timer_start(&timer, 100, false) != 0;
    failures += weft_events_wait(&events, 1, WEFT_EVENTS_ANY, NULL, WEFT_FOREVER) != 0;
}
#endif

static void *second(void *unused)
{
    failures += weft_sleep(100) != 0;
    board_interrupt(give);
    return unused;
}

static void *first(void *unused)
{
    weft_options_t options = {.stack = second_stack, .stack_size = sizeof second_stack};
    weft_sem_init(&sem, 0);
    failures += weft_spawn(NULL, second, NULL, &options) != 0;
    weft_yield();
    failures += weft_sem_take(&sem, weft_after(1000000)) != 0;
#ifdef FULL
    use_the_rest();
#endif
    return unused;
}

int main(void)
{
    weft_options_t options = {.stack = first_stack, .stack_size = sizeof first_stack};
    return weft_run(first, NULL, &options) != 0 || failures != 0;
}
