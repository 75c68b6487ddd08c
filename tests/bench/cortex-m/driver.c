/* Prints each row's instructions and exception entries. Under -icount shift=0 an instruction takes
 * one nanosecond. Entries are counted in a second run, since counting them costs instructions. */
#include "bench.h"

#include <bare_metal.h>
#include <stdio.h>
#include <stdlib.h>

#define VTOR BOARD_WORD(0xE000ED08U)
#define VECTORS 48U
#define FIRST_COUNTED 14U
#define STACK_BYTES 320U
#define MOST_STACKS 104U

const size_t bench_repeats = 20000;

WEFT_STACK(main_stack, 1536);
static weft_stack_pool_t stacks;
static size_t stack_count;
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

weft_options_t bench_options(int priority)
{
    return (weft_options_t){.pool = &stacks, .priority = (int8_t)priority, .joinable = true};
}

bool bench_has_stacks(size_t count)
{
    return count <= stack_count;
}

/* As many as the board has room for, leaving some heap. */
static void make_stacks(void)
{
    for (size_t count = MOST_STACKS; stack_count == 0; count /= 2) {
        size_t size = WEFT_STACK_POOL_SIZE(count, STACK_BYTES);
        char *memory = malloc(size + size / 2);
        if (memory != NULL) {
            memory = realloc(memory, size);
            stack_count = (size_t)weft_stack_pool_init(&stacks, memory, size, STACK_BYTES);
        }
    }
}

static void print_tenths(double value)
{
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    printf(" %10u.%u", tenths / 10, tenths % 10);
}

static void *run_rows(void *pattern)
{
    printf("%-28s %12s %12s\n", "row", "instructions", "exceptions");
    size_t count = (size_t)(__stop_bench_list - __start_bench_list);
    for (size_t i = 0; i < count; i++) {
        const struct bench *bench = __start_bench_list[i];
        if (!bench_selects(pattern, bench->row)) {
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
    return NULL;
}

int main(void)
{
    static char pattern[64];
    BENCH_CHECK(board_command_line(pattern, sizeof pattern));
    setvbuf(stdout, NULL, _IOLBF, 128);
    make_stacks();
    tally.vectors = VTOR;
    for (size_t i = 0; i < VECTORS; i++) {
        counting_vectors[i] =
            i < FIRST_COUNTED ? BOARD_WORD(tally.vectors + 4 * i) : (uintptr_t)count_entry;
    }
    weft_options_t options = {
        .name = "bench", .stack = main_stack, .stack_size = sizeof main_stack};
    return weft_run(run_rows, pattern, &options);
}
