#include "support.h"

#include <string.h>

#define PERIOD_US UINT64_C(1000)

/* A timer whose callback counts its calls and gives `fired`, after doing `action`. */
struct probe {
    weft_timer_t timer;
    weft_timer_fn_t action;
    weft_sem_t fired;
    weft_sem_t gate;
    unsigned calls;
    uint64_t called_at;
    uint64_t finished_at;
    void *other;
};

static uint64_t on_timer(void *arg)
{
    struct probe *probe = arg;
    probe->calls++;
    probe->called_at = weft_now();
    CHECK_OK(give_sem(&probe->fired));
    return probe->action != NULL ? probe->action(probe) : 0;
}

static void set_up(struct probe *probe, weft_timer_fn_t action, bool with_fiber)
{
    *probe = (struct probe){.action = action};
    weft_options_t options = {.name = "timer", .pool = test_pool, .priority = 1};
    weft_timer_init(&probe->timer, on_timer, probe, with_fiber ? &options : NULL);
    poison(&options, sizeof options);
}

static void await_calls(struct probe *probe, unsigned calls)
{
    while (probe->calls < calls) {
        CHECK_OK(take_sem(&probe->fired));
    }
}

static void check_no_more_calls(const struct probe *probe)
{
    unsigned calls = probe->calls;
    CHECK_OK(weft_sleep(3 * SHORT_US));
    CHECK_EQ(probe->calls, calls);
}

static void check_all_stacks_free(void)
{
    for (int i = 0; i < TEST_FIBERS; i++) {
        CHECK_OK(weft_spawn(NULL, return_argument, NULL, POOLED));
    }
    weft_yield();
}

static void try_both_kinds(weft_timer_fn_t action, void (*trial)(struct probe *probe))
{
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct probe probe;
        set_up(&probe, action, with_fiber);
        trial(&probe);
        test_settle();
        check_all_stacks_free();
    }
}

/* Runs with a timer that has no fiber, and then with one that has. */
#define TEST_BOTH_KINDS(name, action)                                                              \
    static void name(struct probe *probe);                                                         \
    TEST(timer_##name)                                                                             \
    {                                                                                              \
        try_both_kinds(action, name);                                                              \
    }                                                                                              \
    static void name(struct probe *probe)

TEST_BOTH_KINDS(fires_once_and_never_early, NULL)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, false));
    await_calls(probe, 1);
    CHECK(probe->called_at - start >= SHORT_US);
    check_no_more_calls(probe);

    start = weft_now();
    CHECK_OK(weft_timer_reset(&probe->timer, 0));
    await_calls(probe, 2);
    CHECK(probe->called_at - start >= SHORT_US);
    check_no_more_calls(probe);
}

TEST_BOTH_KINDS(with_no_delay_fires_after_the_call, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, 0, false));
    CHECK_EQ(probe->calls, 0);
    await_calls(probe, 1);
}

TEST_BOTH_KINDS(repeats_until_cancelled, NULL)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, true));
    await_calls(probe, 4);
    CHECK(probe->called_at - start >= 4 * SHORT_US);
    CHECK_OK(weft_timer_cancel(&probe->timer));
    check_no_more_calls(probe);
    CHECK_OK(weft_timer_reset(&probe->timer, 0));
    await_calls(probe, probe->calls + 2);
    CHECK_OK(weft_timer_stop(&probe->timer));
}

TEST_BOTH_KINDS(start_and_reset_replace_the_earlier_arming, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, 1, true));
    CHECK_OK(weft_timer_start(&probe->timer, LONG_US, false));
    check_no_more_calls(probe);
    CHECK_OK(weft_timer_reset(&probe->timer, 1));
    CHECK_OK(weft_timer_reset(&probe->timer, UINT64_MAX));
    check_no_more_calls(probe);
    CHECK_OK(weft_timer_cancel(&probe->timer));
    CHECK_OK(weft_timer_reset(&probe->timer, SHORT_US));
    await_calls(probe, 1);
    check_no_more_calls(probe);
}

TEST_BOTH_KINDS(fires_among_fibers_that_only_yield, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, false));
    while (probe->calls == 0) {
        test_spin(20);
        weft_yield();
    }
    check_no_more_calls(probe);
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
    await_calls(probe, 3);
    CHECK(probe->called_at - start >= 2 * SHORT_US);
    check_no_more_calls(probe);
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
    await_calls(probe, 2);
    check_no_more_calls(probe);
    CHECK_EQ(probe->calls, 2);
}

static uint64_t stop_and_free(void *arg)
{
    struct probe *probe = arg;
    CHECK_OK(weft_timer_stop(&probe->timer));
    poison(&probe->timer, sizeof probe->timer);
    return 1;
}

TEST_BOTH_KINDS(callback_can_stop_and_free, stop_and_free)
{
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, true));
    await_calls(probe, 1);
    check_no_more_calls(probe);
    CHECK(is_poisoned(&probe->timer, sizeof probe->timer));
}

/* The stop comes before the expiry, at it, and with the timer's fiber ready but not yet run. */
TEST_BOTH_KINDS(stopped_at_its_expiry_can_be_freed, NULL)
{
    weft_timer_t fresh = probe->timer;
    CHECK_OK(weft_set_priority(weft_self(), 2));
    for (uint64_t us = 96; us < 104; us++) {
        probe->timer = fresh;
        CHECK_OK(weft_timer_start(&probe->timer, 100, true));
        if (us % 2 == 0) {
            test_spin(us);
        } else {
            CHECK_OK(weft_sleep(us));
        }
        unsigned calls = probe->calls;
        stop_and_free(probe);
        CHECK_OK(weft_sleep(SHORT_US));
        CHECK_EQ(probe->calls, calls);
        CHECK(is_poisoned(&probe->timer, sizeof probe->timer));
    }
    CHECK_OK(weft_set_priority(weft_self(), 0));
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
    await_calls(probe, 5);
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
TEST_BOTH_KINDS(does_not_drift, work_a_while)
{
    uint64_t earliest = weft_now();
    CHECK_OK(weft_timer_start(&probe->timer, PERIOD_US, true));
    uint64_t latest = weft_now() + 10;
    unsigned missed = 0;
    for (uint64_t periods = 1; periods <= 8; periods++) {
        CHECK_OK(weft_sleep_until(weft_at(latest + periods * PERIOD_US)));
        missed += probe->finished_at < earliest + periods * PERIOD_US;
    }
    CHECK(missed <= 3); /* the host may take the CPU between a call and the choice of the next */
    CHECK_OK(weft_timer_stop(&probe->timer));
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
    set_up(&probe, report_place, true);
    probe.other = &fiber;
    check_all_stacks_free();
    CHECK_OK(weft_timer_start(&probe.timer, SHORT_US, true));
    await_calls(&probe, 1);
    CHECK(strcmp(weft_fiber_name(fiber), "timer") == 0);
    CHECK_EQ(priority_of(fiber), 1);

    CHECK_OK(weft_interrupt(fiber, EINTR)); /* for the callback, not the timer */
    CHECK_OK(weft_shutdown(fiber, true));
    await_calls(&probe, probe.calls + 2);
    CHECK_OK(weft_timer_cancel(&probe.timer));
    CHECK_EQ(weft_migrate(fiber, weft_vcpu_of(weft_self())), -EBUSY);
    weft_yield();
    CHECK_STATE(fiber, -ESRCH);
}

TEST(timer_without_a_fiber_needs_no_stack)
{
    struct probe plain;
    struct probe with_fiber;
    set_up(&plain, NULL, false);
    set_up(&with_fiber, NULL, true);
    for (int i = 0; i < TEST_FIBERS; i++) {
        test_spawn(return_argument, NULL, 0);
    }
    CHECK_EQ(weft_timer_start(&with_fiber.timer, 1, false), -ENOMEM);
    CHECK_OK(weft_timer_start(&plain.timer, SHORT_US, false));
    await_calls(&plain, 1);
    CHECK_EQ(with_fiber.calls, 0);
}

TEST(timer_can_restart_on_its_own_stack_at_once)
{
    struct probe probe = {0};
    weft_options_t options = scratch_options(true);
    options.arg_size = SIZE_MAX; /* ignored, as joinable is */
    weft_timer_init(&probe.timer, on_timer, &probe, &options);
    for (unsigned round = 1; round <= 3; round++) {
        CHECK_OK(weft_timer_start(&probe.timer, LONG_US, false));
        CHECK_OK(weft_timer_stop(&probe.timer));
        CHECK_OK(weft_timer_start(&probe.timer, LONG_US, false));
        CHECK_OK(weft_timer_cancel(&probe.timer));
        CHECK_OK(weft_timer_start(&probe.timer, 1, false));
        await_calls(&probe, round);
    }
}

static uint64_t wait_at_gate(void *arg)
{
    struct probe *probe = arg;
    CHECK_OK(take_sem(&probe->gate));
    test_mark('c');
    return 0;
}

static int stop(void *timer)
{
    return weft_timer_stop(timer);
}

static void start_blocked_callback(struct probe *probe, weft_timer_fn_t action)
{
    set_up(probe, action, true);
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, true));
    await_calls(probe, 1);
}

TEST(timer_cancel_lets_a_running_callback_finish)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    CHECK_OK(weft_timer_cancel(&probe.timer));
    test_settle();
    CHECK_OK(give_sem(&probe.gate));
    check_no_more_calls(&probe);
    CHECK_ORDER("c");
}

TEST(timer_that_expires_during_its_callback_fires_after_it)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    CHECK_OK(weft_timer_start(&probe.timer, 1, false));
    check_no_more_calls(&probe);
    CHECK_OK(weft_sem_give_many(&probe.gate, 2));
    await_calls(&probe, 2);
    CHECK_ORDER("cc");
}

TEST(timer_stop_waits_for_a_running_callback)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    weft_fiber_t first = park_call(stop, &probe.timer, 'a', 2);
    weft_fiber_t second = park_call(stop, &probe.timer, 'b', 2);
    CHECK_EQ(weft_timer_start(&probe.timer, 1, false), -ECANCELED);
    CHECK_EQ(weft_timer_reset(&probe.timer, 1), -ECANCELED);
    CHECK_OK(give_sem(&probe.gate));
    CHECK_OK(test_join(first));
    CHECK_OK(test_join(second));
    CHECK_ORDER("cab");
    check_no_more_calls(&probe);
}

static uint64_t stop_and_start_again(void *arg)
{
    struct probe *probe = arg;
    wait_at_gate(probe);
    CHECK_OK(stop(&probe->timer));
    CHECK_EQ(weft_timer_start(&probe->timer, 1, true), -ECANCELED);
    return 0;
}

TEST(timer_stop_is_not_undone_by_the_callback_that_it_waits_for)
{
    struct probe probe;
    start_blocked_callback(&probe, stop_and_start_again);
    weft_fiber_t stopper = park_call(stop, &probe.timer, 's', 2);
    CHECK_OK(give_sem(&probe.gate));
    CHECK_OK(test_join(stopper));
    CHECK_ORDER("cs");
    check_no_more_calls(&probe);
}

static uint64_t stop_other(void *arg)
{
    const struct probe *probe = arg;
    CHECK_OK(stop(probe->other));
    test_mark('s');
    return 0;
}

TEST(timer_callback_can_wait_for_another_only_in_a_fiber)
{
    struct probe slow;
    start_blocked_callback(&slow, wait_at_gate);
    CHECK_EQ(call_in_callback(stop, &slow.timer), -EPERM);
    CHECK_OK(give_sem(&slow.gate));
    await_calls(&slow, 2); /* the refusal has not disarmed it */

    struct probe stopper;
    set_up(&stopper, stop_other, true);
    stopper.other = &slow.timer;
    CHECK_OK(weft_timer_start(&stopper.timer, 1, false));
    await_calls(&stopper, 1);
    CHECK_OK(give_sem(&slow.gate));
    CHECK_OK(stop(&stopper.timer));
    CHECK_ORDER("ccs");
}

TEST_BOTH_KINDS(that_is_not_running_can_be_stopped_by_a_callback, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, LONG_US, true));
    CHECK_OK(call_in_callback(stop, &probe->timer));
    poison(&probe->timer, sizeof probe->timer);
    check_no_more_calls(probe);
    CHECK(is_poisoned(&probe->timer, sizeof probe->timer));
}

static uint64_t exit_fiber(void *unused)
{
    weft_exit(unused);
}

TEST(timer_whose_callback_exits_is_disarmed)
{
    struct probe probe;
    set_up(&probe, exit_fiber, true);
    for (unsigned round = 1; round <= 2; round++) {
        CHECK_OK(weft_timer_start(&probe.timer, 1, true));
        await_calls(&probe, round);
        check_no_more_calls(&probe);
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
