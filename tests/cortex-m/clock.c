/* The tickless clock against the hardware counter, and the idle hook. */
#include "core.h"

#include <string.h>

#define WRAP_US (((uint64_t)UINT32_MAX + 1U) / BOARD_TICKS_PER_US)
#define HOUR_US 3600000000U
#define PERIOD_US 1000U
#define LATEST_US 30U /* a wake-up, also without optimisation */

static void check_sleep(uint64_t us)
{
    uint32_t counted = board_counter();
    uint64_t start = weft_now();
    CHECK_OK(weft_sleep(us));
    uint64_t slept = weft_now() - start;
    CHECK(slept >= us && slept <= us + LATEST_US);
    uint32_t excess = board_counter() - counted - (uint32_t)(us * BOARD_TICKS_PER_US);
    CHECK(excess <= LATEST_US * BOARD_TICKS_PER_US);
}

static void *approach_the_wrap(void *unused)
{
    CHECK_OK(weft_sleep(-board_counter() / BOARD_TICKS_PER_US - 300U));
    return unused;
}

static void *cross_the_wrap(void *unused)
{
    uint64_t before = weft_now();
    CHECK(before < 100 && board_counter() > INT32_MAX);
    while (board_counter() > INT32_MAX) {
        check_sleep(7);
        uint64_t now = weft_now();
        CHECK(now > before && now - before < 100);
        before = now;
    }
    check_sleep(1000);
    return unused;
}

static void ignore(void)
{
}

TEST_PLAIN(clock_boots_just_before_its_counter_wraps)
{
    weft_options_t options = {.pool = test_pool};
    CHECK_OK(weft_run(approach_the_wrap, NULL, &options));
    board_clock_start();
    CHECK_OK(weft_run(cross_the_wrap, NULL, &options));
}

TEST(clock_sleeps_across_several_wraps)
{
    check_sleep(3 * WRAP_US + 12345);
}

static weft_sem_t done;
static uint64_t counted_ticks;
static uint32_t last_count;

static void count_on(void)
{
    uint32_t count = board_counter();
    counted_ticks += count - last_count;
    last_count = count;
}

static void give_after_two_wraps(void)
{
    count_on();
    if (counted_ticks > 2ULL * UINT32_MAX) {
        board_timer_stop();
        weft_sem_give(&done);
    }
}

TEST(clock_runs_on_while_no_deadline_is_set)
{
    uint64_t start = weft_now();
    last_count = board_counter();
    board_timer_start(50000000, give_after_two_wraps);
    CHECK_OK(weft_sem_take(&done, WEFT_FOREVER));
    CHECK(weft_now() - start - counted_ticks / BOARD_TICKS_PER_US <= LATEST_US);
}

TEST(clock_fires_a_deadline_that_passes_while_it_is_armed)
{
    for (uint32_t delay = 0; delay < 3000; delay += 3) {
        uint64_t deadline = weft_now() + 2;
        core_delay(delay);
        CHECK_OK(weft_sleep_until(weft_at(deadline)));
        CHECK(weft_now() - deadline <= LATEST_US);
    }
}

static uint32_t calls;

/* Every call must come on the grid of periods that the counter draws. */
static uint64_t check_phase(void *rest)
{
    count_on();
    uint64_t us = counted_ticks / BOARD_TICKS_PER_US;
    CHECK(us % PERIOD_US <= LATEST_US);
    calls++;
    if (us >= HOUR_US) {
        weft_sem_give(&done);
    } else if (rest != NULL && calls % 20 == 0) {
        CHECK_OK(weft_sleep(30000000 + calls));
    }
    return 0;
}

static void run_for_an_hour(void *rest)
{
    weft_timer_t timer;
    weft_timer_init(&timer, check_phase, rest, &(weft_options_t){.pool = test_pool});
    last_count = board_counter();
    CHECK_OK(weft_timer_start(&timer, PERIOD_US, true));
    CHECK_OK(weft_sem_take(&done, weft_after(HOUR_US + 60000000ULL)));
    CHECK_OK(weft_timer_stop(&timer));
}

/* The callback sleeps through most periods, which keeps the test short. */
TEST(clock_keeps_a_timer_in_phase_for_an_hour)
{
    run_for_an_hour(&done);
    CHECK(calls > 2000);
}

/* Takes a minute or more, so it runs only when named. */
TEST(slow_clock_fires_at_1_khz_for_an_hour)
{
    char pattern[80];
    if (!board_command_line(pattern, sizeof pattern) || strncmp(pattern, "slow", 4) != 0) {
        test_skip("run it with TEST='slow*'");
    }
    board_watchdog_start(ignore);
    run_for_an_hour(NULL);
    CHECK_EQ(calls, HOUR_US / PERIOD_US);
}

static uint64_t offered;

static void record_and_sleep(uint64_t us)
{
    CHECK_EQ(READ_SPECIAL(primask), 1);
    CHECK_EQ(READ_SPECIAL(control) & CONTROL_SPSEL, 0);
    offered = calls++ == 0 ? us : offered;
    __asm__ volatile("dsb\n\twfi");
}

static void give_once(void)
{
    board_timer_stop();
    weft_sem_give(&done);
}

TEST(idle_hook_is_told_how_long_it_may_sleep)
{
    CHECK(weft_set_idle_hook(record_and_sleep) == NULL);
    check_sleep(50000);
    CHECK_EQ(calls, 1);
    CHECK(offered > 50000 - LATEST_US && offered <= 50001);

    calls = 0;
    board_timer_start(1000, give_once);
    CHECK_OK(weft_sem_take(&done, WEFT_FOREVER));
    CHECK(offered == UINT64_MAX);

    CHECK(weft_set_idle_hook(NULL) == record_and_sleep);
    check_sleep(1000);
    CHECK_EQ(calls, 1);
}
