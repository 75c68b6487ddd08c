/* Endless recursion on a core with only a canary, from a stack that lies above the kernel's own
 * variables. The report must still name the fiber and the overflow. */
#include <weft.h>

#define BYTES WEFT_STACK_SIZE(256)

#ifndef FILLER
#define FILLER 0
#endif

static __attribute__((noinline)) void descend(void)
{
    volatile uint32_t frame[16];
    uint32_t word = FILLER;
    for (size_t i = 0; i < 16; i++) {
        frame[i] = word;
    }
    if (frame[0] == word) {
        descend();
    }
    frame[1] = frame[0];
}

static void *run_away(void *unused)
{
    descend();
    return unused;
}

int main(void)
{
    extern char board_heap_end[];
    weft_options_t options = {.name = "runaway",
                              .stack = (char *)((uintptr_t)board_heap_end - BYTES),
                              .stack_size = BYTES};
    return weft_run(run_away, NULL, &options);
}
