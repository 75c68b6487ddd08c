/* The simulator's rows, in the host's time. */
#include "bench.h"

#include <stdlib.h>
#include <weft/sim.h>

#define SECOND UINT64_C(1000000)
#define DAY (86400 * SECOND)

static weft_sem_t raised;

void bench_run_vcpus(weft_entry_t first, void *arg)
{
    BENCH_CHECK(weft_run(first, arg, NULL) == 0);
}

/* In milliseconds. */
static double day_of_loop(size_t hertz)
{
    uint64_t start = weft_now();
    bench_begin();
    for (uint64_t due = start; due < start + DAY;) {
        due += SECOND / hertz;
        BENCH_CHECK(weft_sleep_until(weft_at(due)) == 0);
    }
    BENCH_CHECK(weft_now() - start >= DAY);
    return bench_end(1000000);
}

static void give(void)
{
    weft_sem_give(&raised);
}

/* For each interrupt, of `count` periodic ones that wake one fiber. */
static double irq_wake(size_t count)
{
    weft_sim_irq_t *irqs = bench_allocate(count, sizeof *irqs);
    uint32_t period_us = 100 * (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        weft_sim_irq_init(&irqs[i], give, (uint8_t)i);
        BENCH_CHECK(
            weft_sim_irq_start(&irqs[i], weft_after(1 + bench_random(period_us)), period_us) == 0);
    }
    size_t wakes = bench_repeats / 5;
    bench_begin();
    for (size_t left = wakes; left != 0; left--) {
        BENCH_CHECK(weft_sem_take(&raised, WEFT_FOREVER) == 0);
    }
    double cost = bench_end(wakes);
    for (size_t i = 0; i < count; i++) {
        weft_sim_irq_stop(&irqs[i]);
    }
    free(irqs);
    return cost;
}

BENCH_ENTRY(day_at_10_hz, "day_at_10_hz", "weft", "ms", day_of_loop, 10, true);
BENCH(yield_2, bench_yield, BENCH_EQUAL);
BENCH(sem_pingpong, bench_sem_pingpong, BENCH_EQUAL);
BENCH(timed_10k, bench_timed_10k, BENCH_EQUAL);
BENCH(irq_wake, irq_wake, 1);
BENCH(wide_irq_wake_1, irq_wake, 1);
BENCH(wide_irq_wake_10, irq_wake, 10);
BENCH(wide_irq_wake_496, irq_wake, 496); /* the most that a Cortex-M has */
