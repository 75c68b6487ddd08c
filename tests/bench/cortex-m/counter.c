/* Prints the instructions and exception entries of the wide rows, which are too long to trace.
 * Under -icount shift=0 an instruction takes one nanosecond. Entries are counted in a second run,
 * since counting them costs instructions. */
#include "bench.h"

#include <bare_metal.h>
#include <stdio.h>

#define VTOR BOARD_WORD(0xE000ED08U)
#define VECTORS 48U
#define FIRST_COUNTED 14U

const size_t bench_repeats = 20000;

static uint32_t began;

static _Alignas(256) uint32_t counting_vectors[VECTORS];
static bool counting;
static volatile struct {
    uint32_t entries;
    uint32_t vectors;
} tally __attribute__((used));

/* Counts, and goes on to the real handler as if it had been entered directly. */
__attribute__((naked)) static void count_entry(void)
{
    __asm__(".syntax unified\n\t"
            "ldr r0, =tally\n\t"
            "ldr r1, [r0]\n\t"
            "adds r1, #1\n\t"
            "str r1, [r0]\n\t"
            "ldr r0, [r0, #4]\n\t"
            "mrs r1, ipsr\n\t"
            "lsls r1, #2\n\t"
            "ldr r0, [r0, r1]\n\t"
            "bx r0\n\t"
            ".ltorg");
}

static void use_vectors(uint32_t address)
{
    VTOR = address;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

void bench_begin(void)
{
    if (counting) {
        tally.entries = 0;
        use_vectors((uintptr_t)counting_vectors);
    }
    began = board_counter();
}

double bench_end(size_t operations)
{
    uint32_t ticks = board_counter() - began;
    use_vectors(tally.vectors);
    return (counting ? tally.entries : ticks * (1e9 / board_counter_hz)) / operations;
}

static void print_tenths(double value)
{
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    printf(" %10u.%u", tenths / 10, tenths % 10);
}

void bench_run_rows(const char *prefixes)
{
    tally.vectors = VTOR;
    for (size_t i = 0; i < VECTORS; i++) {
        counting_vectors[i] =
            i < FIRST_COUNTED ? BOARD_WORD(tally.vectors + 4 * i) : (uintptr_t)count_entry;
    }
    printf("%-28s %12s %12s\n", "row", "instructions", "exceptions");
    size_t count = (size_t)(__stop_bench_list - __start_bench_list);
    for (size_t i = 0; i < count; i++) {
        const struct bench *bench = __start_bench_list[i];
        if (!bench_selects(prefixes, bench->row)) {
            continue;
        }
        counting = false;
        double instructions = bench->run(bench->size);
        if (instructions >= 0) {
            counting = true;
            printf("%-28s", bench->row);
            print_tenths(instructions);
            print_tenths(bench->run(bench->size));
            printf("\n");
        }
    }
}
