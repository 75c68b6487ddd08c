/* The SysTick clock, in a test program that leaves out the board's own. */
#include "../core.h"

#define SYST_CSR BOARD_WORD(0xE000E010U)
#define SYST_RVR BOARD_WORD(0xE000E014U)
#define SYST_CVR BOARD_WORD(0xE000E018U)
#define SHPR3 BOARD_WORD(0xE000ED20U)
#define SHPR3_SYSTICK_LOWEST 0xFF000000U
#define STOPPED 4U
#define RUN_AND_INTERRUPT 7U
#define COUNTFLAG (1U << 16U)

#define PERIOD_US 100U

static uint32_t period_us;
static volatile uint32_t ticks;
static void (*before_tick)(void);
static void (*after_tick)(void);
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
    if (after_tick != NULL) {
        after_tick();
    }
    ticks++;
}

void board_clock_start(void)
{
}

static void start_systick(uint32_t us)
{
    period_us = us;
    SYST_RVR = us * BOARD_CYCLES_PER_US - 1;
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

static uint32_t origin_count;
static uint64_t origin_us;

static void start_and_mark_origin(void)
{
    SHPR3 |= SHPR3_SYSTICK_LOWEST;
    start_systick(PERIOD_US);
    await_tick();
    origin_count = board_counter();
    origin_us = weft_now();
}

static void check_time(void)
{
    uint32_t earliest = counted_us(origin_count);
    uint64_t us = weft_now() - origin_us;
    CHECK(us + 2 >= earliest && us <= counted_us(origin_count) + 2);
}

static uint32_t poll_us;

static void poll(void)
{
    for (uint32_t start = board_counter(); counted_us(start) < poll_us; core_delay(9000)) {
        check_time();
    }
}

static void poll_masked(void)
{
    WRITE_SPECIAL(primask, 1);
    poll();
    WRITE_SPECIAL(primask, 0);
}

static void poll_in_interrupt(void)
{
    board_interrupt(poll);
}

/* Each begins and ends at another phase, and no tick is lost or counted twice afterwards. */
static void hold_up_ticks(void (*holder)(void))
{
    start_and_mark_origin();
    for (poll_us = 10; poll_us < 5 * PERIOD_US; poll_us += 37) {
        holder();
        check_time();
        await_tick();
        check_time();
        core_delay(poll_us % PERIOD_US * 1000);
    }
}

TEST(tick_clock_goes_on_while_it_is_polled_under_the_mask)
{
    hold_up_ticks(poll_masked);
}

TEST(tick_clock_goes_on_while_it_is_polled_in_a_long_interrupt)
{
    hold_up_ticks(poll_in_interrupt);
}

static void poll_once_from_the_handler(void)
{
    before_tick = after_tick = NULL;
    poll_in_interrupt();
}

static void poll_before_the_call(void)
{
    check_time();
    before_tick = poll_once_from_the_handler;
    await_tick();
}

static void poll_after_the_call(void)
{
    after_tick = poll_once_from_the_handler;
    await_tick();
}

TEST(tick_clock_goes_on_in_an_interrupt_that_preempts_the_handler_before_its_call)
{
    hold_up_ticks(poll_before_the_call);
}

TEST(tick_clock_goes_on_in_an_interrupt_that_preempts_the_handler_after_its_call)
{
    hold_up_ticks(poll_after_the_call);
}

static void check_time_late(void)
{
    before_tick = NULL;
    core_delay(PERIOD_US * 500);
    board_interrupt(check_time);
}

#if __ARM_ARCH > 6 && !WEFT_SWITCH_BY_CALL
TEST(tick_clock_is_right_before_the_call_though_a_fiber_was_busy_and_nobody_read_it)
{
    start_and_mark_origin();
    await_tick();
    before_tick = check_time_late;
    await_tick();
    check_time();
}
#endif

TEST(tick_clock_is_right_before_the_call_though_the_core_was_idle_and_nobody_read_it)
{
    start_and_mark_origin();
    before_tick = check_time_late;
    CHECK_OK(weft_sleep(2 * PERIOD_US));
    check_time();
}

static void check_time_late_in_the_handler(void)
{
    before_tick = NULL;
    core_delay(PERIOD_US * 500);
    check_time();
}

TEST(tick_clock_is_right_in_the_handler_before_its_call)
{
    start_and_mark_origin();
    before_tick = check_time_late_in_the_handler;
    CHECK_OK(weft_sleep(2 * PERIOD_US));
    check_time();
}

#define INSTRUCTIONS_PER_US 1000U
#define SWEPT 600U

static void read_across_the_tick(uint32_t mask)
{
    start_and_mark_origin();
    for (uint32_t early = 0; early < SWEPT; early++) {
        await_tick();
        WRITE_SPECIAL(primask, mask);
        core_delay(PERIOD_US * INSTRUCTIONS_PER_US - early);
        check_time();
        WRITE_SPECIAL(primask, 0);
        check_time();
    }
}

TEST(tick_may_come_at_any_instruction_of_a_reading)
{
    read_across_the_tick(0);
}

TEST(tick_may_become_pending_at_any_instruction_of_a_reading)
{
    read_across_the_tick(1);
}

static volatile uint32_t landings;

static void land(void)
{
    board_one_shot_stop(BOARD_TIMER);
    check_time();
    landings++;
}

static void aim_at_the_call(void)
{
    board_one_shot_start(BOARD_TIMER, BOARD_TICKS_PER_US);
    core_delay(INSTRUCTIONS_PER_US - landings);
}

TEST(tick_handler_may_be_preempted_by_a_reading_at_any_instruction)
{
    start_and_mark_origin();
    board_irq_attach(BOARD_TIMER_IRQ, land);
    before_tick = aim_at_the_call;
    while (landings < SWEPT) {
        core_delay(PERIOD_US * INSTRUCTIONS_PER_US / 4);
        check_time();
    }
}

static void *poll_masked_at_once(void *unused)
{
    origin_count = board_counter();
    origin_us = weft_now();
    poll_us = 3 * PERIOD_US;
    poll_masked();
    return unused;
}

TEST_PLAIN(tick_clock_runs_from_the_first_instruction_of_the_first_fiber)
{
    start_systick(PERIOD_US);
    CHECK_OK(weft_run(poll_masked_at_once, NULL, &(weft_options_t){.pool = test_pool}));
}

static void alternate_periods(void)
{
    period_us = PERIOD_US + ticks % 2;
    weft_now(); /* counts the wrap with the earlier period */
}

TEST(tick_clock_adds_up_the_periods_that_it_is_given)
{
    start_and_mark_origin();
    before_tick = alternate_periods;
    while (ticks < 21) {
    }
    CHECK(weft_now() - (20 * PERIOD_US + 10) < 5);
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
