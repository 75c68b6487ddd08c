/* When timers fire, and on which stack. */
#include "timer_probe.h"

#include <string.h>

#define PERIOD_US UINT64_C(1000)

TEST_BOTH_KINDS(fires_once_and_never_early, NULL)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, false));
    probe_await_calls(probe, 1);
    CHECK(probe->called_at - start >= SHORT_US);
    probe_check_no_more_calls(probe);

    start = weft_now();
    CHECK_OK(weft_timer_reset(&probe->timer, 0));
    probe_await_calls(probe, 2);
    CHECK(probe->called_at - start >= SHORT_US);
    probe_check_no_more_calls(probe);
}

TEST_BOTH_KINDS(with_no_delay_fires_after_the_call, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, 0, false));
    CHECK_EQ(probe->calls, 0);
    probe_await_calls(probe, 1);
}

TEST_BOTH_KINDS(repeats_until_cancelled, NULL)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, true));
    probe_await_calls(probe, 4);
    CHECK(probe->called_at - start >= 4 * SHORT_US);
    CHECK_OK(weft_timer_cancel(&probe->timer));
    probe_check_no_more_calls(probe);
    CHECK_OK(weft_timer_reset(&probe->timer, 0));
    probe_await_calls(probe, probe->calls + 2);
    CHECK_OK(weft_timer_stop(&probe->timer));
}

TEST_BOTH_KINDS(start_and_reset_replace_the_earlier_arming, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, 1, true));
    CHECK_OK(weft_timer_start(&probe->timer, LONG_US, false));
    probe_check_no_more_calls(probe);
    CHECK_OK(weft_timer_reset(&probe->timer, 1));
    CHECK_OK(weft_timer_reset(&probe->timer, UINT64_MAX));
    probe_check_no_more_calls(probe);
    CHECK_OK(weft_timer_cancel(&probe->timer));
    CHECK_OK(weft_timer_reset(&probe->timer, SHORT_US));
    probe_await_calls(probe, 1);
    probe_check_no_more_calls(probe);
}

TEST_BOTH_KINDS(fires_among_fibers_that_only_yield, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, false));
    while (probe->calls == 0) {
        test_spin(20);
        weft_yield();
    }
    probe_check_no_more_calls(probe);
}

static uint64_t ask_for_two_more(void *arg)
{
    const struct probe *probe = arg;
    return probe->calls < 3 ? SHORT_US : 0;
}

TEST_BOTH_KINDS(callback_returns_the_next_delay, ask_for_two_more)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, 1, false));
    probe_await_calls(probe, 3);
    CHECK(probe->called_at - start >= 2 * SHORT_US);
    probe_check_no_more_calls(probe);
}

/* Each returns a delay that must be ignored. */
static uint64_t reset_then_cancel(void *arg)
{
    struct probe *probe = arg;
    if (probe->calls == 1) {
        CHECK_OK(weft_timer_reset(&probe->timer, SHORT_US));
        return UINT64_MAX;
    }
    CHECK_OK(weft_timer_cancel(&probe->timer));
    return 1;
}

TEST_BOTH_KINDS(callback_can_reset_and_cancel, reset_then_cancel)
{
    CHECK_OK(weft_timer_start(&probe->timer, 1, true));
    probe_await_calls(probe, 2);
    probe_check_no_more_calls(probe);
    CHECK_EQ(probe->calls, 2);
}

static uint64_t overrun_once(void *arg)
{
    struct probe *probe = arg;
    if (probe->calls == 1) {
        test_spin(20 * 50);
        *(uint64_t *)probe->other = weft_now();
    } else if (probe->calls == 5) {
        CHECK_OK(weft_timer_cancel(&probe->timer));
    }
    return 0;
}

TEST_BOTH_KINDS(skips_the_periods_that_it_missed, overrun_once)
{
    uint64_t resumed_at = 0;
    probe->other = &resumed_at;
    CHECK_OK(weft_timer_start(&probe->timer, 50, true));
    probe_await_calls(probe, 5);
    CHECK(probe->called_at - resumed_at >= 3 * 50);
}

static uint64_t work_a_while(void *arg)
{
    struct probe *probe = arg;
    test_spin(PERIOD_US / 10);
    probe->finished_at = weft_now();
    return 0;
}

/* A busy host makes any call late, but the order of expiries is exact: a sleep until just after a
 * multiple of the period ends only once the timer has fired for that multiple. */
static bool keeps_its_phase(struct probe *probe)
{
    uint64_t earliest = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, PERIOD_US, true));
    uint64_t latest = weft_now() + 10;
    unsigned missed = 0;
    for (uint64_t periods = 1; periods <= 8; periods++) {
        CHECK_OK(weft_sleep_until(weft_at(latest + periods * PERIOD_US)));
        missed += probe->finished_at < earliest + periods * PERIOD_US;
    }
    CHECK_OK(weft_timer_stop(&probe->timer));
    return missed == 0;
}

/* A host that takes the CPU in mid-callback makes the timer skip a period, and spoils that try. */
TEST_BOTH_KINDS(does_not_drift, work_a_while)
{
    for (int tries = 1; !keeps_its_phase(probe); tries++) {
        CHECK(tries < 100);
    }
}

static uint64_t report_place(void *arg)
{
    struct probe *probe = arg;
    *(weft_fiber_t *)probe->other = weft_self();
    return 0;
}

TEST(timer_fiber_exists_while_the_timer_is_armed)
{
    struct probe probe;
    weft_fiber_t fiber;
    probe_set_up(&probe, report_place, true);
    probe.other = &fiber;
    check_all_stacks_free();
    CHECK_OK(weft_timer_start(&probe.timer, SHORT_US, true));
    probe_await_calls(&probe, 1);
    CHECK(strcmp(weft_fiber_name(fiber), "timer") == 0);
    CHECK_EQ(priority_of(fiber), 1);

    CHECK_OK(weft_interrupt(fiber, EINTR)); /* for the callback, not the timer */
    CHECK_OK(weft_shutdown(fiber, true));
    probe_await_calls(&probe, probe.calls + 2);
    CHECK_OK(weft_timer_cancel(&probe.timer));
    CHECK_EQ(weft_migrate(fiber, weft_vcpu_of(weft_self())), -EBUSY);
    weft_yield();
    CHECK_STATE(fiber, -ESRCH);
}

TEST(timer_without_a_fiber_needs_no_stack)
{
    struct probe plain;
    struct probe with_fiber;
    probe_set_up(&plain, NULL, false);
    probe_set_up(&with_fiber, NULL, true);
    for (int i = 0; i < TEST_FIBERS; i++) {
        test_spawn(return_argument, NULL, 0);
    }
    CHECK_EQ(weft_timer_start(&with_fiber.timer, 1, false), -ENOMEM);
    CHECK_OK(weft_timer_start(&plain.timer, SHORT_US, false));
    probe_await_calls(&plain, 1);
    CHECK_EQ(with_fiber.calls, 0);
}

TEST(timer_can_restart_on_its_own_stack_at_once)
{
    struct probe probe = {0};
    weft_options_t options = scratch_options(true);
    options.arg_size = SIZE_MAX; /* ignored, as joinable is */
    weft_timer_init(&probe.timer, probe_on_timer, &probe, &options);
    for (unsigned round = 1; round <= 3; round++) {
        CHECK_OK(weft_timer_start(&probe.timer, LONG_US, false));
        CHECK_OK(weft_timer_stop(&probe.timer));
        CHECK_OK(weft_timer_start(&probe.timer, LONG_US, false));
        CHECK_OK(weft_timer_cancel(&probe.timer));
        CHECK_OK(weft_timer_start(&probe.timer, 1, false));
        probe_await_calls(&probe, round);
    }
}

static uint64_t exit_fiber(void *unused)
{
    weft_exit(unused);
}

TEST(timer_whose_callback_exits_is_disarmed)
{
    struct probe probe;
    probe_set_up(&probe, exit_fiber, true);
    for (unsigned round = 1; round <= 2; round++) {
        CHECK_OK(weft_timer_start(&probe.timer, 1, true));
        probe_await_calls(&probe, round);
        probe_check_no_more_calls(&probe);
    }
    check_all_stacks_free();
}

TEST_BOTH_KINDS(refuses_bad_arguments, NULL)
{
    weft_timer_t empty = WEFT_TIMER_INIT(NULL, NULL);
    CHECK_EQ(weft_timer_start(&empty, 1, false), -EINVAL);
    CHECK_EQ(weft_timer_start(&probe->timer, 0, true), -EINVAL);
    CHECK_EQ(weft_timer_reset(&probe->timer, 0), -EINVAL);
    CHECK_EQ(weft_timer_start(NULL, 1, false), -EINVAL);
    CHECK_EQ(weft_timer_reset(NULL, 1), -EINVAL);
    CHECK_EQ(weft_timer_cancel(NULL), -EINVAL);
    CHECK_EQ(weft_timer_stop(NULL), -EINVAL);
    CHECK_OK(weft_timer_cancel(&probe->timer));
    CHECK_OK(weft_timer_stop(&probe->timer));
}
