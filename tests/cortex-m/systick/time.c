/* The time on the SysTick clock, from every context and at every phase of the tick. */
#include "firmware.h"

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

static void pend_a_switch_and_check_time_late(void)
{
    ICSR = ICSR_PENDSVSET;
    check_time_late();
}

TEST(tick_clock_is_right_before_the_call_though_another_switch_is_pending)
{
    start_and_mark_origin();
    await_tick();
    before_tick = pend_a_switch_and_check_time_late;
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
    CHECK((SYST_CSR & SYST_CSR_COUNTFLAG) != 0);
}
