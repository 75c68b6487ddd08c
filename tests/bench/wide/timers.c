/* Timers, for each one affected. */
#include "wide.h"

#include <stdlib.h>

static uint64_t count_firing(void *unused)
{
    (void)unused;
    served++;
    return 0;
}

static double time_timers(void (*round)(weft_timer_t *timers, size_t size), size_t size)
{
    if (!bench_has_stacks(size / 4)) {
        return BENCH_ABSENT;
    }
    weft_timer_t *timers = bench_allocate(size, sizeof *timers);
    for (size_t i = 0; i < size; i++) {
        weft_timer_init(&timers[i], count_firing, NULL, NULL);
    }
    size_t rounds = rounds_for(size);
    bench_begin();
    for (size_t left = rounds; left != 0; left--) {
        round(timers, size);
    }
    double cost = bench_end(rounds * size);
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_timer_stop(&timers[i]) == 0);
    }
    free(timers);
    return cost;
}

static void reset_all(weft_timer_t *timers, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_timer_reset(&timers[i], LONG_US + bench_random(LONG_US)) == 0);
    }
}

static double timer_reset(size_t size)
{
    return time_timers(reset_all, size);
}
WIDE(timer_reset);

/* They are due at random within a few microseconds. */
static void fire_all(weft_timer_t *timers, size_t size)
{
    served = 0;
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_timer_reset(&timers[i], 1 + bench_random((uint32_t)size / 16)) == 0);
    }
    while (served < size) {
        weft_sleep_until(weft_at(1));
    }
}

static double timer_fire(size_t size)
{
    return time_timers(fire_all, size);
}
WIDE(timer_fire);

static void start_and_cancel_all(weft_timer_t *timers, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_timer_start_at(&timers[i], distant(), 0) == 0);
    }
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_timer_is_armed(&timers[i]) && weft_timer_cancel(&timers[i]) == 0);
    }
}

static double timer_start_at(size_t size)
{
    return time_timers(start_and_cancel_all, size);
}
WIDE(timer_start_at);
