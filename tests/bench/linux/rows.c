/* The Linux rows of the core. */
#include "host.h"

#include <stdlib.h>

static weft_sem_t ping;
static weft_sem_t pong;
static weft_chan_t chan;
static volatile size_t count;
static bool stop;

DEFINE_DEEP_CALLS(weft_yield(), count)

static void *yield_deep_other(void *unused)
{
    deep_loop_b(bench_repeats);
    return unused;
}

static double yield_deep(size_t unused)
{
    (void)unused;
    weft_fiber_t other = bench_spawn(yield_deep_other, NULL, 0);
    bench_begin();
    deep_loop_a(bench_repeats);
    bench_join(other);
    BENCH_CHECK(count == DEEP_COUNT * bench_repeats);
    return bench_end(2 * bench_repeats);
}

static void *yield_until_stopped(void *unused)
{
    while (!stop) {
        count++;
        weft_yield();
    }
    return unused;
}

static double yield_many(size_t fibers)
{
    if (!bench_has_stacks(fibers)) {
        return BENCH_ABSENT;
    }
    size_t rounds = yield_rounds(fibers);
    bench_crowd_begin(yield_until_stopped, fibers - 1, false);
    count = 0;
    bench_begin();
    for (size_t round = 0; round < rounds; round++) {
        weft_yield();
    }
    double cost = bench_end(rounds * fibers);
    BENCH_CHECK(count == rounds * (fibers - 1));
    stop = true;
    bench_crowd_end();
    return cost;
}

static void *count_once(void *unused)
{
    count++;
    return unused;
}

static double spawn_and_join(size_t batch)
{
    weft_fiber_t *fibers = bench_allocate(batch, sizeof *fibers);
    weft_options_t options = bench_options(0);
    size_t rounds = SPAWNS / batch;
    for (size_t round = 0; round <= rounds; round++) {
        if (round == 1) { /* the first fills the pool of stacks */
            bench_begin();
        }
        for (size_t i = 0; i < batch; i++) {
            weft_spawn(&fibers[i], count_once, NULL, &options);
        }
        for (size_t i = 0; i < batch; i++) {
            weft_join(fibers[i], NULL);
        }
    }
    double cost = bench_end(rounds * batch);
    BENCH_CHECK(count == (rounds + 1) * batch);
    free(fibers);
    return cost;
}

static void *produce(void *unused)
{
    for (uint64_t item = 0; item < bench_repeats; item++) {
        weft_chan_send(&chan, &item, WEFT_FOREVER);
    }
    return unused;
}

static double stream(size_t vcpus)
{
    static uint64_t buffer[CHAN_CAPACITY];
    weft_chan_init(&chan, buffer, sizeof *buffer, CHAN_CAPACITY);
    weft_fiber_t producer = bench_spawn(produce, NULL, 0);
    bench_begin();
    BENCH_CHECK(vcpus == 1 || weft_migrate(producer, bench_other_vcpu) == 0);
    for (uint64_t expected = 0; expected < bench_repeats; expected++) {
        uint64_t item;
        BENCH_CHECK(weft_chan_recv(&chan, &item, WEFT_FOREVER) == 0 && item == expected);
    }
    double cost = bench_end(bench_repeats);
    bench_join(producer);
    return cost;
}

static void *answer(void *trips)
{
    for (size_t left = (size_t)trips; left != 0; left--) {
        BENCH_CHECK(weft_sem_take(&ping, WEFT_FOREVER) == 0 && weft_sem_give(&pong) == 0);
    }
    return NULL;
}

static double xvcpu_pingpong(size_t trips)
{
    weft_fiber_t other = bench_spawn(answer, (void *)trips, 0);
    BENCH_CHECK(weft_migrate(other, bench_other_vcpu) == 0);
    bench_begin();
    for (size_t left = trips; left != 0; left--) {
        BENCH_CHECK(weft_sem_give(&ping) == 0 && weft_sem_take(&pong, WEFT_FOREVER) == 0);
    }
    double cost = bench_end(trips);
    bench_join(other);
    return cost;
}

static void sleep_briefly(void)
{
    BENCH_CHECK(weft_sleep(SHORT_SLEEP_US) == 0);
}

static double lateness(size_t unused)
{
    (void)unused;
    return median_lateness(sleep_briefly);
}

static void *travel(void *trips)
{
    weft_vcpu_t home = weft_vcpu_of(weft_self());
    for (size_t left = (size_t)trips; left != 0; left--) {
        BENCH_CHECK(weft_migrate(weft_self(), bench_other_vcpu) == 0);
        BENCH_CHECK(weft_migrate(weft_self(), home) == 0);
    }
    return NULL;
}

static void *wait_and_travel(void *unused)
{
    (void)unused;
    weft_sem_take(&ping, WEFT_FOREVER);
    return travel((void *)count);
}

/* For each move, of `fibers` that go there and back together. */
static double migrate(size_t fibers)
{
    size_t trips = bench_repeats / 20 / fibers + 1;
    count = trips;
    bench_crowd_begin(wait_and_travel, fibers, true);
    bench_begin();
    weft_sem_give_many(&ping, (uint32_t)fibers);
    bench_crowd_end();
    return bench_end(2 * trips * fibers);
}

BENCH(yield_2, bench_yield, BENCH_EQUAL);
BENCH(yield_10_wrapped, bench_yield_wrapped, BENCH_SHAPE(9, 0));
BENCH(yield_deep, yield_deep, 0);
BENCH(yield_1k, yield_many, 1000);
BENCH(yield_100k, yield_many, 100000);
BENCH(spawn_join, spawn_and_join, 1);
BENCH(spawn_batch, spawn_and_join, SPAWN_BATCH);
BENCH(sem_pingpong, bench_sem_pingpong, BENCH_EQUAL);
BENCH(sem_pingpong_higher, bench_sem_pingpong, BENCH_HIGHER);
BENCH(sem_pingpong_wrapped, bench_sem_pingpong_wrapped, BENCH_EQUAL);
BENCH(sem_pingpong_wrapped_higher, bench_sem_pingpong_wrapped, BENCH_HIGHER);
BENCH(sem_uncontended, bench_sem_uncontended, 0);
BENCH(timed_10k, bench_timed_10k, BENCH_EQUAL);
BENCH(timed_10k_higher, bench_timed_10k, BENCH_HIGHER);
BENCH(timed_10k_wrapped, bench_timed_10k_wrapped, BENCH_EQUAL);
BENCH(timed_10k_wrapped_higher, bench_timed_10k_wrapped, BENCH_HIGHER);
BENCH(mutex, bench_mutex, 0);
BENCH(chan_1, stream, 1);
BENCH(chan_2, stream, 2);
BENCH_CACHE_LINE(chan_2);
BENCH(chan_pingpong, bench_chan_pingpong, BENCH_EQUAL);
BENCH(chan_pingpong_higher, bench_chan_pingpong, BENCH_HIGHER);
BENCH(chan_pingpong_wrapped, bench_chan_pingpong_wrapped, BENCH_EQUAL);
BENCH(chan_pingpong_wrapped_higher, bench_chan_pingpong_wrapped, BENCH_HIGHER);
BENCH(xvcpu_pingpong, xvcpu_pingpong, 50000);
BENCH_CACHE_LINE(xvcpu_pingpong);
BENCH(lateness, lateness, 0);
BENCH(wide_migrate_1, migrate, 1);
BENCH(wide_migrate_10, migrate, 10);
BENCH(wide_migrate_1k, migrate, 1000);
BENCH(wide_migrate_100k, migrate, 100000);
