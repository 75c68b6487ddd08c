/* Stopping and cancelling a timer whose callback is due or running. */
#include "timer_probe.h"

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
    probe_await_calls(probe, 1);
    probe_check_no_more_calls(probe);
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

static uint64_t wait_at_gate(void *arg)
{
    struct probe *probe = arg;
    CHECK_OK(take_sem(&probe->gate));
    test_mark('c');
    return 0;
}

static void start_blocked_callback(struct probe *probe, weft_timer_fn_t action)
{
    probe_set_up(probe, action, true);
    CHECK_OK(weft_timer_start(&probe->timer, SHORT_US, true));
    probe_await_calls(probe, 1);
}

TEST(timer_cancel_lets_a_running_callback_finish)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    CHECK_OK(weft_timer_cancel(&probe.timer));
    test_settle();
    CHECK_OK(give_sem(&probe.gate));
    probe_check_no_more_calls(&probe);
    CHECK_ORDER("c");
}

TEST(timer_that_expires_during_its_callback_fires_after_it)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    CHECK_OK(weft_timer_start(&probe.timer, 1, false));
    probe_check_no_more_calls(&probe);
    CHECK_OK(weft_sem_give_many(&probe.gate, 2));
    probe_await_calls(&probe, 2);
    CHECK_ORDER("cc");
}

TEST(timer_stop_waits_for_a_running_callback)
{
    struct probe probe;
    start_blocked_callback(&probe, wait_at_gate);
    weft_fiber_t first = park_call(stop_timer, &probe.timer, 'a', 2);
    weft_fiber_t second = park_call(stop_timer, &probe.timer, 'b', 2);
    CHECK_EQ(weft_timer_start(&probe.timer, 1, false), -ECANCELED);
    CHECK_EQ(weft_timer_reset(&probe.timer, 1), -ECANCELED);
    CHECK_OK(give_sem(&probe.gate));
    CHECK_OK(test_join(first));
    CHECK_OK(test_join(second));
    CHECK_ORDER("cab");
    probe_check_no_more_calls(&probe);
}

static uint64_t stop_and_start_again(void *arg)
{
    struct probe *probe = arg;
    wait_at_gate(probe);
    CHECK_OK(stop_timer(&probe->timer));
    CHECK_EQ(weft_timer_start(&probe->timer, 1, true), -ECANCELED);
    return 0;
}

TEST(timer_stop_is_not_undone_by_the_callback_that_it_waits_for)
{
    struct probe probe;
    start_blocked_callback(&probe, stop_and_start_again);
    weft_fiber_t stopper = park_call(stop_timer, &probe.timer, 's', 2);
    CHECK_OK(give_sem(&probe.gate));
    CHECK_OK(test_join(stopper));
    CHECK_ORDER("cs");
    probe_check_no_more_calls(&probe);
}

static uint64_t stop_other(void *arg)
{
    const struct probe *probe = arg;
    CHECK_OK(stop_timer(probe->other));
    test_mark('s');
    return 0;
}

TEST(timer_callback_can_wait_for_another_only_in_a_fiber)
{
    struct probe slow;
    start_blocked_callback(&slow, wait_at_gate);
    CHECK_EQ(call_in_callback(stop_timer, &slow.timer), -EPERM);
    CHECK_OK(give_sem(&slow.gate));
    probe_await_calls(&slow, 2); /* the refusal has not disarmed it */

    struct probe stopper;
    probe_set_up(&stopper, stop_other, true);
    stopper.other = &slow.timer;
    CHECK_OK(weft_timer_start(&stopper.timer, 1, false));
    probe_await_calls(&stopper, 1);
    CHECK_OK(give_sem(&slow.gate));
    CHECK_OK(stop_timer(&stopper.timer));
    CHECK_ORDER("ccs");
}

TEST_BOTH_KINDS(that_is_not_running_can_be_stopped_by_a_callback, NULL)
{
    CHECK_OK(weft_timer_start(&probe->timer, LONG_US, true));
    CHECK_OK(call_in_callback(stop_timer, &probe->timer));
    poison(&probe->timer, sizeof probe->timer);
    probe_check_no_more_calls(probe);
    CHECK(is_poisoned(&probe->timer, sizeof probe->timer));
}

static uint64_t take_and_mark(void *sem)
{
    CHECK_OK(take_sem(sem));
    test_mark('t');
    return 0;
}

TEST(timer_stop_lends_its_priority_to_the_callback)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_timer_t timer;
    weft_timer_init(&timer, take_and_mark, &sem,
                    &(weft_options_t){.pool = test_pool, .priority = -2});
    CHECK_OK(weft_timer_start(&timer, SHORT_US, false));
    while (weft_timer_is_armed(&timer)) {
        CHECK_OK(weft_sleep(SHORT_US));
    }
    weft_fiber_t between = test_spawn(mark_argument, AS_POINTER('b'), -1);
    CHECK_OK(give_sem(&sem));
    CHECK_OK(weft_timer_stop(&timer));
    test_mark('s');
    test_join(between);
    CHECK_ORDER("tsb");
}
