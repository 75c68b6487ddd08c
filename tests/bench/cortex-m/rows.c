/* The Cortex-M matrix. This program runs each cell briefly, and prints its name and its number of
 * operations. tools/matrix.py finds the costs in the trace, between bench_begin and bench_end. */
#include "bench.h"
#include "calls.h"

#include <bare_metal.h>
#include <stdio.h>

#define NVIC_ISPR BOARD_WORD(0xE000E200U)

/* Only the M3 has the rows with several partners, which keeps CI short. */
#ifdef __ARM_ARCH_7M__
#define MOST_PARTNERS 4
#else
#define MOST_PARTNERS 1
#endif

const size_t bench_repeats = 16;

static volatile uint32_t count;
static weft_sem_t raised;

__attribute__((noinline)) void bench_begin(void)
{
    __asm__ volatile("" ::: "memory");
}

__attribute__((noinline)) double bench_end(size_t operations)
{
    printf("%u\n", (unsigned)operations);
    return 0;
}

void Software_IRQHandler(void);
void Software_IRQHandler(void)
{
    CALL(sem_give)(&raised);
}

static void *await_interrupts(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_take)(&raised, WEFT_FOREVER);
        count++;
    }
    return NULL;
}

static double irq_wake(size_t shape)
{
    count = 0;
    board_irq_attach(BOARD_SOFTWARE_IRQ, Software_IRQHandler);
    bench_partners_begin(await_interrupts, shape, bench_repeats / BENCH_PARTNERS(shape));
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        NVIC_ISPR = 1U << BOARD_SOFTWARE_IRQ;
        __asm__ volatile("dsb\n\tisb" ::: "memory");
        CALL(yield)();
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    bench_partners_end();
    return cost;
}

#if !WEFT_SWITCH_BY_CALL
/* It preempts a cooperative fiber. The vCPU preempts from here on, so this row comes last. */
static double irq_to_urgent(size_t shape)
{
    (void)shape;
    WEFT_STACK(stack, 256);
    const weft_options_t options = {
        .stack = stack, .stack_size = sizeof stack, .priority = WEFT_PRIORITY_URGENT(0)};
    count = 0;
    board_irq_attach(BOARD_SOFTWARE_IRQ, Software_IRQHandler);
    BENCH_CHECK(weft_spawn(NULL, await_interrupts, (void *)bench_repeats, &options) == 0);
    bench_begin();
    for (size_t raised_so_far = 1; raised_so_far <= bench_repeats; raised_so_far++) {
        NVIC_ISPR = 1U << BOARD_SOFTWARE_IRQ;
        while (count != raised_so_far) {
        }
    }
    return bench_end(bench_repeats);
}
#endif

static void *count_once(void *unused)
{
    count++;
    return unused;
}

static double spawn_join(size_t shape)
{
    WEFT_STACK(stack, 512);
    const weft_options_t options = {.stack = stack,
                                    .stack_size = sizeof stack,
                                    .priority = (int8_t)BENCH_PRIORITY(shape),
                                    .joinable = true};
    weft_fiber_t fiber = {NULL, 0};
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        CALL(spawn)(&fiber, count_once, NULL, &options);
        CALL(join)(fiber, NULL);
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    return cost;
}

#define BURST 32U

static uint32_t ring[BURST / sizeof(uint32_t) * 2];
static weft_stream_t stream = WEFT_STREAM_INIT(ring, sizeof ring, BURST);

static double stream_copy(size_t shape)
{
    uint32_t bytes[BURST / sizeof(uint32_t)] = {0};
    size_t moved = 0;
    (void)shape;
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_stream_write(&stream, bytes, BURST, WEFT_NO_WAIT);
        moved += (size_t)weft_stream_read(&stream, bytes, BURST, WEFT_NO_WAIT);
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(moved == bench_repeats * BURST);
    return cost;
}

static double stream_dma(size_t shape)
{
    size_t moved = 0;
    (void)shape;
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        const void *span;
        weft_stream_advance(&stream, BURST, BURST);
        size_t length = (size_t)weft_stream_peek(&stream, &span, WEFT_NO_WAIT);
        moved += weft_stream_consume(&stream, length) == 0 ? length : 0;
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(moved == bench_repeats * BURST);
    return cost;
}

enum { EQUAL = 1, HIGHER = 2, BOTH = EQUAL | HIGHER };

static const struct row {
    const char *name;
    double (*run)(size_t shape);
    uint8_t priorities;
    uint8_t partners;
    uint8_t sleepers;
} rows[] = {
    {"yield", WORKLOAD(yield), EQUAL, 1, 0},
    {"yield_x4", WORKLOAD(yield), EQUAL, 4, 0},
    {"sem_pingpong", WORKLOAD(sem_pingpong), BOTH, 1, 0},
    {"sem_pingpong_x4", WORKLOAD(sem_pingpong), BOTH, 4, 0},
    {"sem_uncontended", WORKLOAD(sem_uncontended), EQUAL, 0, 0},
    {"mutex_uncontended", WORKLOAD(mutex), EQUAL, 0, 0},
    {"mutex_handover", WORKLOAD(mutex_handover), HIGHER, 1, 0},
    {"mutex_handover_x4", WORKLOAD(mutex_handover), HIGHER, 4, 0},
    {"chan_local", WORKLOAD(chan_local), EQUAL, 0, 0},
    {"chan_pingpong", WORKLOAD(chan_pingpong), BOTH, 1, 0},
    {"chan_pingpong_x4", WORKLOAD(chan_pingpong), BOTH, 4, 0},
    {"stream_copy", stream_copy, EQUAL, 0, 0},
    {"stream_dma", stream_dma, EQUAL, 0, 0},
    {"irq_wake", irq_wake, BOTH, 1, 0},
    {"irq_wake_x4", irq_wake, BOTH, 4, 0},
    {"timed_wait_0", WORKLOAD(timed_wait), BOTH, 1, 0},
    {"timed_wait_0_x4", WORKLOAD(timed_wait), BOTH, 4, 0},
    {"timed_wait_64", WORKLOAD(timed_wait), BOTH, 1, 64},
    {"timed_wait_64_x4", WORKLOAD(timed_wait), BOTH, 4, 64},
    {"spawn_join", spawn_join, BOTH, 0, 0},
#if !WEFT_SWITCH_BY_CALL
    {"irq_to_urgent", irq_to_urgent, HIGHER, 0, 0},
#endif
};

static void run_row(const struct row *row)
{
    bench_sleepers_begin(row->sleepers);
    for (unsigned priority = 0; priority <= 1; priority++) {
        if ((row->priorities & (priority == 0 ? EQUAL : HIGHER)) != 0) {
            fputs(row->name, stdout);
            fputs(priority == 0 ? " equal " : " higher ", stdout);
            row->run(BENCH_SHAPE(row->partners, priority));
        }
    }
    bench_crowd_end();
}

void bench_run_rows(const char *prefixes)
{
    for (const struct row *row = rows; row != rows + sizeof rows / sizeof *rows; row++) {
        if (bench_selects(prefixes, row->name) && row->partners <= MOST_PARTNERS &&
            bench_has_stacks((size_t)row->partners + row->sleepers)) {
            run_row(row);
        }
    }
}
