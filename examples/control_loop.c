/* A 1 kHz control loop beside a computation that never yields, such as a library's key
 * exchange. It runs twice: at the top of the cooperative band, and then in the urgent band. On
 * Linux, where nothing preempts, both runs miss their cycles. */
#include <stdio.h>
#include <weft.h>

#define PERIOD_US 1000U
#define CYCLES 100U
#define COMPUTATION_US 20000U

WEFT_STACK(loop_stack, 512);
WEFT_STACK(computation_stack, 512);

static unsigned worst_lateness_us;
static unsigned missed_cycles;

static void *compute(void *unused)
{
    while (weft_sleep(PERIOD_US) == 0) {
        for (uint64_t end = weft_now() + COMPUTATION_US; weft_now() < end;) {
        }
    }
    return unused;
}

static void *control(void *computation)
{
    weft_options_t options = {.stack = computation_stack, .stack_size = sizeof computation_stack};
    if (weft_spawn(computation, compute, NULL, &options) != 0) {
        weft_panic("cannot spawn");
    }
    uint64_t due = weft_now();
    for (unsigned cycle = 0; cycle < CYCLES; cycle++) {
        due += PERIOD_US;
        weft_sleep_until(weft_at(due));
        unsigned late = (unsigned)(weft_now() - due); /* a real loop reads and drives here */
        worst_lateness_us = late > worst_lateness_us ? late : worst_lateness_us;
        missed_cycles += late >= PERIOD_US;
    }
    weft_shutdown(*(weft_fiber_t *)computation, true);
    return NULL;
}

static bool keeps_time(const char *band, int8_t priority)
{
    weft_fiber_t computation;
    weft_options_t options = {
        .stack = loop_stack, .stack_size = sizeof loop_stack, .priority = priority};
    worst_lateness_us = missed_cycles = 0;
    if (weft_run(control, &computation, &options) != 0) {
        printf("%-12s this build does not have the band\n", band);
        return false;
    }
    printf("%-12s at worst %5u us late, %2u of %u cycles missed\n", band, worst_lateness_us,
           missed_cycles, CYCLES);
    return missed_cycles == 0;
}

int main(void)
{
    keeps_time("cooperative", WEFT_PRIORITY_MAX);
    return keeps_time("urgent", WEFT_PRIORITY_URGENT(0)) ? 0 : 1;
}
