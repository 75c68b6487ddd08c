/* The shape of the Linux workloads, the same for Weft and for every peer. */
#ifndef SHAPES_H
#define SHAPES_H

#include "bench.h"

#define STACK_BYTES 65536
#define SPAWNS 200000U
#define SPAWN_BATCH 10000U
#define SLEEPERS 10000U
#define CHAN_CAPACITY 64U
#define SHORT_SLEEP_US 100
#define SHORT_SLEEPS 201U

#define STAGES 4U
#define PIPELINE_WORDS 25U
#define PIPELINE_MESSAGES(vcpus) ((vcpus) == 1 ? 3000000U : 500000U)

#define LOCKERS_PER_VCPU 8U
#define LOCKS_PER_YIELD 100U
#define SPREAD_MUTEXES 10000U
#define LOCKS_PER_FIBER(mutexes) ((mutexes) == 1 ? 100000U : 400000U)

#define VISITED_MUTEXES 64U
#define VISITS 300U
#define LEAST_VISIT_GAP_US 100U
#define MOST_VISIT_GAP_US 1000U

#define LEAVES 1000000U
#define BRANCHES 10U
#define SUM_OF_LEAVES ((uint64_t)LEAVES * (LEAVES - 1) / 2)

#define CROWD 100000U
#define LEAST_NAP_US 1000U
#define MOST_NAP_US 50000U
#define UNTIMED_NAPS (3 * CROWD / 2) /* by then every fiber has started */
#define TIMED_WAKES 200000U

#define ECHO_BYTES 64
#define ECHO_REQUESTS 30000U
#define ECHO_TIMEOUT_US 5000000U

static inline size_t yield_rounds(size_t fibers)
{
    return 2 * bench_repeats / fibers;
}

/* deep_loop_a and deep_loop_b each do `yield` from three frames down, through functions of their
 * own. One turn of both adds DEEP_COUNT to `counter`. */
#define DEEP_COUNT 9U
#define DEFINE_DEEP_LOOP(side, step, yield, counter)                                               \
    static WEFT_NOINLINE void inner_##side(void)                                                   \
    {                                                                                              \
        yield;                                                                                     \
        (counter) = (counter) + (step);                                                            \
    }                                                                                              \
    static WEFT_NOINLINE void middle_##side(void)                                                  \
    {                                                                                              \
        inner_##side();                                                                            \
        (counter) = (counter) + (step);                                                            \
    }                                                                                              \
    static WEFT_NOINLINE void outer_##side(void)                                                   \
    {                                                                                              \
        middle_##side();                                                                           \
        (counter) = (counter) + (step);                                                            \
    }                                                                                              \
    static void deep_loop_##side(size_t turns)                                                     \
    {                                                                                              \
        for (; turns != 0; turns--) {                                                              \
            outer_##side();                                                                        \
        }                                                                                          \
    }
#define DEFINE_DEEP_CALLS(yield, counter)                                                          \
    DEFINE_DEEP_LOOP(a, 1, yield, counter) DEFINE_DEEP_LOOP(b, 2, yield, counter)

static inline double median_lateness(void (*sleep_briefly)(void))
{
    double late[SHORT_SLEEPS];
    for (size_t i = 0; i < SHORT_SLEEPS; i++) {
        bench_begin();
        sleep_briefly();
        late[i] = bench_end(1) - SHORT_SLEEP_US * 1000.0;
    }
    return bench_median(late, SHORT_SLEEPS);
}

#endif
