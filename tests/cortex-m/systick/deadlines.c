/* Sleepers, timers and idling on the SysTick clock. */
#include "firmware.h"

static void *check_sleeps(void *unused)
{
    for (uint32_t us = 1; us < 3 * PERIOD_US; us += 13) {
        uint32_t start = board_counter();
        CHECK_OK(weft_sleep(us));
        CHECK(counted_us(start) >= us);
        CHECK(counted_us(start) <= us + 2 * PERIOD_US + 20);
    }
    return unused;
}

TEST(tick_sleeps_are_never_early_even_before_the_first_tick)
{
    start_systick(PERIOD_US);
    core_delay(PERIOD_US * 900);
    check_sleeps(NULL);
}

TEST_PLAIN(tick_is_safe_before_and_after_run)
{
    start_systick(PERIOD_US);
    for (int run = 0; run < 2; run++) {
        await_tick();
        await_tick();
        CHECK_EQ(weft_now() / PERIOD_US, ticks - 1);
        CHECK_OK(weft_run(check_sleeps, NULL, &(weft_options_t){.pool = test_pool}));
    }
}

static uint32_t last_tick_served;

static void work_once_a_tick(void)
{
    CHECK(last_tick_served == 0 || ticks == last_tick_served + 1);
    last_tick_served = ticks;
    core_delay(PERIOD_US * 300);
}

TEST(tick_serves_work_of_its_own_period_once_each_at_any_phase)
{
    start_systick(PERIOD_US);
    for (uint64_t phase = 1; phase < PERIOD_US; phase += 24) {
        uint64_t next = (weft_now() / PERIOD_US + 1) * PERIOD_US + phase;
        last_tick_served = 0;
        for (int round = 0; round < 5; round++, next += PERIOD_US) {
            CHECK_OK(weft_sleep_until(weft_at(next)));
            work_once_a_tick();
        }
    }
}

static uint32_t timer_calls;

static uint64_t work_in_callback(void *unused)
{
    (void)unused;
    timer_calls++;
    work_once_a_tick();
    return 0;
}

TEST(tick_fires_a_timer_of_its_own_period_once_each_at_any_phase)
{
    weft_timer_t timer = WEFT_TIMER_INIT(work_in_callback, NULL);
    start_systick(PERIOD_US);
    for (uint32_t phase = 0; phase < PERIOD_US; phase += 19) {
        await_tick();
        core_delay(phase * INSTRUCTIONS_PER_US);
        timer_calls = last_tick_served = 0;
        CHECK_OK(weft_timer_start(&timer, PERIOD_US, true));
        CHECK_OK(weft_sleep(20 * PERIOD_US + PERIOD_US / 2));
        CHECK_OK(weft_timer_stop(&timer));
        CHECK(timer_calls == 20 || timer_calls == 21);
    }
}

static void await_event_by_svc(uint64_t us)
{
    CHECK(us != 0);
    __asm__ volatile("svc #0" ::: "memory");
}

static volatile uint32_t svc_calls;

void SVC_Handler(void);
void SVC_Handler(void)
{
    svc_calls++;
    core_delay(5000);
}

TEST(tick_wakes_sleepers_under_an_idle_hook_that_executes_svc)
{
    start_systick(PERIOD_US);
    CHECK(weft_set_unmasked_idle_hook(await_event_by_svc) == NULL);
    check_sleeps(NULL);
    CHECK(svc_calls != 0);
    CHECK(weft_set_idle_hook(NULL) == await_event_by_svc);
}

/* QEMU under -icount loses ticks in WFI, as some chips do. */
TEST(tick_clock_loses_nothing_while_no_fiber_is_ready)
{
    start_and_mark_origin();
    CHECK_OK(weft_sleep(20 * PERIOD_US));
    check_time();
}

TEST(tick_wakes_the_core_from_wfi_where_the_firmware_asks_for_that)
{
    start_and_mark_origin();
    weft_set_idle_hook(weft_idle_wfi);
    CHECK_OK(weft_sleep(5 * PERIOD_US));
    CHECK(counted_us(origin_count) >= 5 * PERIOD_US);
}

static void *sleep_and_mark(void *unused)
{
    CHECK_OK(weft_sleep(PERIOD_US));
    test_mark('s');
    return unused;
}

TEST(tick_wakes_a_sleeper_at_the_first_switch_after_it)
{
    start_systick(PERIOD_US);
    await_tick();
    weft_fiber_t sleeper = test_spawn(sleep_and_mark, NULL, 1);
    weft_yield();
    await_tick();
    await_tick();
    weft_yield();
    CHECK_ORDER("s");
    test_join(sleeper);
}

static void stop_wakeup_timer(void)
{
    board_one_shot_stop(BOARD_TIMER);
}

/* As a chip whose SysTick stops in deep sleep, and which has another timer to wake it. */
static void sleep_deeply(uint64_t us)
{
    SYST_CSR = SYST_CSR_STOPPED;
    uint32_t start = board_counter();
    board_one_shot_start(BOARD_TIMER, (uint32_t)us * BOARD_TICKS_PER_US);
    __asm__ volatile("dsb\n\twfi");
    weft_clock_skip(counted_us(start));
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
}

TEST(tick_clock_stays_right_across_deep_sleep)
{
    start_systick(PERIOD_US);
    await_tick();
    board_irq_attach(BOARD_TIMER_IRQ, stop_wakeup_timer);
    weft_set_idle_hook(sleep_deeply);
    uint32_t start = board_counter();
    uint64_t from = weft_now();
    CHECK_OK(weft_sleep(20000000));
    CHECK(ticks < 5);
    CHECK(counted_us(start) >= 20000000 && counted_us(start) < 20000000 + PERIOD_US);
    CHECK(counted_us(start) - (weft_now() - from) + 2 < 50);
}

#if WEFT_CHECKS

TEST(tick_that_never_comes_is_reported)
{
    test_expect_panic(NULL, "weft_clock_tick");
    weft_sleep(10);
}

TEST(tick_that_is_not_passed_on_is_reported)
{
    forgets_to_tick = true;
    start_systick(PERIOD_US);
    test_expect_panic(NULL, "weft_clock_tick");
    weft_sleep(10);
}

static void clear_countflag(void)
{
    (void)SYST_CSR;
}

TEST(tick_that_is_not_passed_on_is_reported_though_the_handler_reads_countflag)
{
    before_tick = clear_countflag;
    forgets_to_tick = true;
    start_systick(PERIOD_US);
    test_expect_panic(NULL, "weft_clock_tick");
    weft_sleep(10);
}

#endif
