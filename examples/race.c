/* Firmware with a planted race. A plain run in the simulator passes. To find the race:
 *
 *     make PORT=sim explore APP=examples/race.c
 *
 * A timer interrupt counts pulses, and a fiber collects the count every 10 ms. */
#include <board.h>
#include <stdio.h>
#include <weft.h>

#define PULSE_PERIOD_US 1000U
#define COLLECT_PERIOD_US 10000U
#define PULSES 50U

WEFT_STACK(stack, 2048);
static weft_mutex_t total_mutex = WEFT_MUTEX_INIT;

static volatile unsigned sent;
static volatile unsigned uncollected;
static unsigned total;

static void pulse_interrupt(void)
{
    uncollected++;
    if (++sent == PULSES) {
        board_timer_stop();
    }
}

/* The mutex keeps out other fibers, but no interrupt. A pulse between the read of `uncollected` and
 * its reset is lost. The cure is to do both at once, with an atomic exchange. */
static void collect(void)
{
    unsigned pulses = uncollected;
    weft_mutex_lock(&total_mutex);
    total += pulses;
    uncollected = 0;
    weft_mutex_unlock(&total_mutex);
}

static void *collector(void *unused)
{
    board_timer_start(PULSE_PERIOD_US, pulse_interrupt);
    uint64_t due = weft_now();
    while (sent < PULSES) {
        due += COLLECT_PERIOD_US;
        weft_sleep_until(weft_at(due));
        collect();
    }
    collect();
    return unused;
}

int main(void)
{
    weft_options_t options = {.name = "collector", .stack = stack, .stack_size = sizeof stack};
    int error = weft_run(collector, NULL, &options);
    printf("counted %u of %u pulses\n", total, PULSES);
    return error != 0 || total != PULSES;
}
