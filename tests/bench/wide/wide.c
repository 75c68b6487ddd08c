#include "wide.h"

#include <stdlib.h>

size_t served;
weft_fiber_t *fibers;

weft_deadline_t distant(void)
{
    return weft_after(LONG_US + bench_random(LONG_US));
}

size_t rounds_for(size_t size)
{
    BENCH_CHECK(size != 0);
    return bench_repeats / 10 / size + 1;
}

double time_rounds(void (*round)(size_t size), size_t size, size_t rounds)
{
    served = 0;
    bench_begin();
    for (size_t left = rounds; left != 0; left--) {
        round(size);
    }
    return bench_end(rounds);
}

double time_waiters(weft_entry_t waiter, void (*serve)(size_t size), size_t size)
{
    if (!bench_has_stacks(size + 1)) {
        return BENCH_ABSENT;
    }
    fibers = bench_allocate(size, sizeof *fibers);
    bench_crowd_begin(waiter, size, true);
    BENCH_CHECK(weft_set_priority(weft_self(), WEFT_PRIORITY_MIN) == 0);
    size_t rounds = rounds_for(size);
    double cost = time_rounds(serve, size, rounds) / (double)size;
    BENCH_CHECK(served == rounds * size);
    bench_crowd_end();
    BENCH_CHECK(weft_set_priority(weft_self(), 0) == 0);
    free(fibers);
    return cost;
}
