/* What a fiber has for itself survives a preemption at any moment. */
#include "support.h"

#define ROUNDS 300U

/* The sum is exact, and stays in a register where there is an FPU. */
static void keep_state(int number, weft_fiber_t until_done)
{
    float step = (float)number / 4;
    float sum = 0;
    int steps = 0;
    errno = number;
    do {
        sum += step;
        steps++;
        CHECK(!WEFT_LIBC_STATE || errno == number);
    } while (weft_fiber_state(until_done) == WEFT_WAITING && steps < 10000);
    CHECK(sum == step * (float)steps);
}

static void *interfere(void *unused)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        CHECK_OK(weft_sleep(1 + round % 5));
        keep_state(7, weft_self());
        for (volatile unsigned delay = 0; delay < round % 61; delay++) {
        }
    }
    return unused;
}

TEST(preempted_fiber_keeps_errno_and_floats)
{
    require_preemption();
    weft_fiber_t urgent = test_spawn(interfere, NULL, WEFT_PRIORITY_URGENT(0));
    while (weft_fiber_state(urgent) != WEFT_DONE) {
        keep_state(3, urgent);
    }
    test_join(urgent);
}
