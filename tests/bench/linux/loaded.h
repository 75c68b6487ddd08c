/* How late a short sleep ends on a vCPU that is never idle, for any library. Before including this,
 * an entrant defines run_tasks as for pipeline.h, yield() and sleep_us(us). */
#ifndef LOADED_H
#define LOADED_H

#include "host.h"

#define BUSY_FIBERS 10U
#define LOADED_SLEEPS 400U

static double loaded_lateness[LOADED_SLEEPS];
static size_t loaded_sleeps;
static double busy_turn_ns;

static void *compute_in_turns(void *unused)
{
    while (loaded_sleeps < LOADED_SLEEPS) {
        double due = bench_clock(CLOCK_MONOTONIC) + busy_turn_ns;
        while (bench_clock(CLOCK_MONOTONIC) < due) {
        }
        yield();
    }
    return unused;
}

/* The lengths vary, so that no sleep keeps in step with a library's tick. */
static void *sleep_among_them(void *unused)
{
    for (; loaded_sleeps < LOADED_SLEEPS; loaded_sleeps++) {
        uint32_t us = SHORT_SLEEP_US + bench_random(1000);
        double due = bench_clock(CLOCK_MONOTONIC) + us * 1e3;
        sleep_us(us);
        loaded_lateness[loaded_sleeps] = bench_clock(CLOCK_MONOTONIC) - due;
    }
    return unused;
}

/* The 99th percentile. */
static double lateness_loaded(size_t turn_ns)
{
    busy_turn_ns = (double)turn_ns;
    struct bench_task tasks[1 + BUSY_FIBERS];
    for (size_t i = 0; i <= BUSY_FIBERS; i++) {
        tasks[i].entry = i == 0 ? sleep_among_them : compute_in_turns;
        tasks[i].arg = NULL;
        tasks[i].vcpu = 0;
    }
    run_tasks(tasks, 1 + BUSY_FIBERS);
    BENCH_CHECK(bench_median(loaded_lateness, LOADED_SLEEPS) > 0); /* which sorts them */
    return loaded_lateness[LOADED_SLEEPS * 99 / 100];
}

#endif
