/* The Cortex-M rows. */
#include "bench.h"

#include <bare_metal.h>

#define NVIC_ISPR BOARD_WORD(0xE000E200U)

static volatile uint32_t count;
static weft_sem_t raised;

void Software_IRQHandler(void);
void Software_IRQHandler(void)
{
    weft_sem_give(&raised);
}

static void *await_interrupts(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_take(&raised, WEFT_FOREVER);
        count++;
    }
    return NULL;
}

static double irq_wake(size_t unused)
{
    (void)unused;
    count = 0;
    board_irq_attach(BOARD_SOFTWARE_IRQ, Software_IRQHandler);
    weft_fiber_t waiter = bench_spawn(await_interrupts, NULL, 1);
    weft_yield();
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        NVIC_ISPR = 1U << BOARD_SOFTWARE_IRQ;
        __asm__ volatile("dsb\n\tisb" ::: "memory");
        weft_yield();
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    bench_join(waiter);
    return cost;
}

static void *count_once(void *unused)
{
    count++;
    return unused;
}

static double spawn_join(size_t unused)
{
    (void)unused;
    WEFT_STACK(stack, 512);
    static const weft_options_t options = {
        .stack = stack, .stack_size = sizeof stack, .joinable = true};
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_fiber_t fiber;
        weft_spawn(&fiber, count_once, NULL, &options);
        weft_join(fiber, NULL);
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    return cost;
}

BENCH(yield, bench_yield, 0);
BENCH(sem_pingpong, bench_sem_pingpong, 0);
BENCH(sem_uncontended, bench_sem_uncontended, 0);
BENCH(mutex_uncontended, bench_mutex, 0);
BENCH(chan_local, bench_chan_local, 0);
BENCH(chan_pingpong, bench_chan_pingpong, 0);
BENCH(irq_wake, irq_wake, 0);
BENCH(timed_wait_0, bench_timed_wait, 0);
BENCH(timed_wait_64, bench_timed_wait, 64);
BENCH(spawn_join, spawn_join, 0);
