/* The SysTick clock, in a test program that leaves out the board's own. */
#include "../core.h"

#define SYST_CSR BOARD_WORD(0xE000E010U)
#define SYST_RVR BOARD_WORD(0xE000E014U)
#define SYST_CVR BOARD_WORD(0xE000E018U)
#define STOPPED 4U
#define RUN_AND_INTERRUPT 7U
#define COUNTFLAG (1U << 16U)

/* The micro:bit's core is faster than its timers. */
#define CYCLES_PER_US (BOARD_TICKS_PER_US == 1 ? 16U : BOARD_TICKS_PER_US)
#define PERIOD_US 100U

static uint32_t period_us;
static volatile uint32_t ticks;
static void (*before_tick)(void);
static bool forgets_to_tick;

void SysTick_Handler(void);
void SysTick_Handler(void)
{
    if (before_tick != NULL) {
        before_tick();
    }
    if (!forgets_to_tick) {
        weft_clock_tick(period_us);
    }
    ticks++;
}

void board_clock_start(void)
{
}

static void start_systick(uint32_t us)
{
    period_us = us;
    SYST_RVR = us * CYCLES_PER_US - 1;
    SYST_CVR = 0;
    SYST_CSR = RUN_AND_INTERRUPT;
}

static void await_tick(void)
{
    for (uint32_t seen = ticks; ticks == seen;) {
    }
}

static uint32_t counted_us(uint32_t since)
{
    return (board_counter() - since) / BOARD_TICKS_PER_US;
}

/* Under -icount, QEMU drops every second tick across WFI. */
static void stay_awake(uint64_t us)
{
    (void)us;
    core_delay(1000);
}

static void *check_sleeps(void *unused)
{
    weft_set_idle_hook(stay_awake);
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

static void follow_the_counter(uint32_t start, uint64_t from, uint32_t until_us)
{
    for (uint64_t before = from; counted_us(start) < until_us;) {
        uint64_t now = weft_now();
        int64_t error = (int64_t)(now - from) - counted_us(start);
        CHECK(now >= before && error >= -4 && error <= 4);
        before = now;
        core_delay(until_us / 4);
    }
}

TEST(tick_clock_follows_the_counter_between_ticks_and_under_the_mask)
{
    start_systick(PERIOD_US);
    await_tick();
    uint32_t start = board_counter();
    uint64_t from = weft_now();
    follow_the_counter(start, from, 5 * PERIOD_US / 2);
    WRITE_SPECIAL(primask, 1);
    follow_the_counter(start, from, 7 * PERIOD_US / 2);
    WRITE_SPECIAL(primask, 0);
    follow_the_counter(start, from, 5 * PERIOD_US);
}

TEST(tick_clock_scales_a_long_period)
{
    start_systick(20000);
    weft_clock_tick(20000);
    follow_the_counter(board_counter(), weft_now(), 22000);
}

static uint64_t latest;

static void check_monotonic(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint64_t now = weft_now();
    CHECK(now >= latest);
    latest = now;
    weft_port_unlock(key);
}

TEST(tick_clock_never_steps_back)
{
    before_tick = check_monotonic;
    start_systick(PERIOD_US);
    while (ticks < 5) {
        check_monotonic();
    }
    core_delay(PERIOD_US * 700);
    check_monotonic();
    start_systick(PERIOD_US / 2); /* as a HAL does when it changes the core's clock */
    while (ticks < 10) {
        check_monotonic();
    }
}

TEST(tick_clock_leaves_countflag_to_the_firmware)
{
    start_systick(PERIOD_US);
    await_tick();
    (void)SYST_CSR;
    CHECK_OK(weft_sleep(PERIOD_US));
    weft_now();
    CHECK((SYST_CSR & COUNTFLAG) != 0);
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
    SYST_CSR = STOPPED;
    uint32_t start = board_counter();
    board_one_shot_start(BOARD_TIMER, (uint32_t)us * BOARD_TICKS_PER_US);
    __asm__ volatile("dsb\n\twfi");
    weft_clock_skip(counted_us(start));
    SYST_CSR = RUN_AND_INTERRUPT;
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
    test_expect_panic("main", "weft_clock_tick");
    weft_sleep(10);
}

TEST(tick_that_is_not_passed_on_is_reported)
{
    forgets_to_tick = true;
    start_systick(PERIOD_US);
    test_expect_panic("main", "weft_clock_tick");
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
    test_expect_panic("main", "weft_clock_tick");
    weft_sleep(10);
}

#endif
