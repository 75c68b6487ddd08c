/* The stacks and the first fiber of a benchmark on a board. */
#include "bench.h"

#include <bare_metal.h>
#include <stdio.h>
#include <stdlib.h>

#define STACK_BYTES 320U
#define MOST_STACKS 104U

WEFT_STACK(main_stack, 1536);
static weft_stack_pool_t stacks;
static size_t stack_count;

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

static void *run_rows(void *prefixes)
{
    bench_run_rows(prefixes);
    return NULL;
}

int main(void)
{
    static char pattern[256];
    BENCH_CHECK(board_command_line(pattern, sizeof pattern));
    setvbuf(stdout, NULL, _IOLBF, 128);
    make_stacks();
    weft_options_t options = {
        .name = "bench", .stack = main_stack, .stack_size = sizeof main_stack};
    return weft_run(run_rows, pattern, &options);
}
