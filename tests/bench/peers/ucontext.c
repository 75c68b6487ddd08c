/* glibc's swapcontext, with no scheduler. */
#include "shapes.h"

#include <ucontext.h>

static ucontext_t contexts[2];
static volatile size_t count;

static void bounce(void)
{
    for (;;) {
        count++;
        swapcontext(&contexts[1], &contexts[0]);
    }
}

static double swap_pair(size_t trips)
{
    static char stack[STACK_BYTES];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&contexts[1], bounce, 0);
    bench_begin();
    while (count < trips) {
        BENCH_CHECK(swapcontext(&contexts[0], &contexts[1]) == 0);
    }
    return bench_end(2 * trips);
}

BENCH_PLAIN(yield_2, "swapcontext", NULL, swap_pair, 50000);
