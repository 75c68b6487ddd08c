/* Virtual time. These tests hold with any seed. */
#include "harness.h"

#include <weft/sim.h>

#define SECOND UINT64_C(1000000)
#define DAY (86400 * SECOND)

/* The latest alarm of any seed, and the steps that follow it. */
#define SLACK_US 30U

TEST(sim_time_jumps_to_the_next_deadline)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_sleep(365 * DAY));
    CHECK(weft_now() - start - 365 * DAY < SLACK_US);
}

TEST(sim_time_reaches_the_last_deadline)
{
    CHECK_OK(weft_sleep_until(weft_at(UINT64_MAX - 1)));
    CHECK(weft_now() == UINT64_MAX - 1);
    weft_sim_busy(UINT64_MAX);
    CHECK(weft_now() == UINT64_MAX - 1);
}

TEST(sim_a_day_of_a_10_hz_loop_does_not_drift)
{
    uint64_t due = weft_now();
    for (uint64_t turn = 0; turn < DAY / (SECOND / 10); turn++) {
        due += SECOND / 10;
        CHECK_OK(weft_sleep_until(weft_at(due)));
        CHECK(weft_now() - due < SLACK_US);
    }
}

static volatile unsigned ticks;

static void tick(void)
{
    ticks++;
}

TEST(sim_busy_wait_passes_time_and_takes_interrupts)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(tick, 0);
    CHECK_OK(weft_sim_irq_start(&irq, weft_after(1000), 1000));
    uint64_t start = weft_now();
    weft_sim_busy(10500);
    CHECK(weft_now() - start - 10500 < SLACK_US);
    CHECK_EQ(ticks, 10);
    weft_sim_irq_stop(&irq);
}

TEST(sim_steps_take_the_time_of_the_clock_rate)
{
    CHECK_EQ(weft_sim_set_cpu(64, WEFT_SIM_FPU_NONE), -EINVAL);
    CHECK_OK(weft_sim_set_cpu(1000000, WEFT_SIM_FPU_NONE));
    uint64_t start = weft_now();
    for (int i = 0; i < 1000; i++) {
        weft_sim_step();
    }
    uint64_t us = weft_now() - start;
    CHECK(us >= 1000 && us < 30000);
    CHECK_OK(weft_sim_set_cpu(0, WEFT_SIM_FPU_NONE));
}

static void *mark_after_a_sleep(void *unused)
{
    CHECK_OK(weft_sleep(100));
    test_mark('s');
    return unused;
}

TEST(sim_busy_wait_does_not_switch)
{
    weft_fiber_t sleeper = test_spawn(mark_after_a_sleep, NULL, 1);
    weft_yield();
    weft_sim_busy(1000);
    test_mark('b');
    weft_yield();
    CHECK_ORDER("bs");
    test_join(sleeper);
}

/* Each of these loops would never end if its call took no time. */
TEST(sim_polling_loops_make_progress)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(tick, 0);
    weft_sem_t sem = WEFT_SEM_INIT(0);
    CHECK_OK(weft_sim_irq_start(&irq, weft_after(100), 100));
    while (ticks < 1) {
        weft_yield();
    }
    while (ticks < 2) {
        weft_now();
    }
    while (ticks < 3) {
        CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
    }
    while (ticks < 4) {
        weft_sim_step();
    }
    weft_sim_irq_stop(&irq);
    CHECK(weft_now() - 400 < SLACK_US);
}

static void *sleep_a_second(void *unused)
{
    CHECK_OK(weft_sleep(SECOND));
    return unused;
}

TEST_PLAIN(sim_clock_carries_on_across_runs)
{
    CHECK_OK(weft_run(sleep_a_second, NULL, NULL));
    weft_sim_busy(SECOND);
    CHECK_OK(weft_run(sleep_a_second, NULL, NULL));
    CHECK_EQ(weft_now() / 1000, 3000);
}
