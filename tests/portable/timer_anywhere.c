/* Timers from an interrupt and before weft_run, and at absolute times. */
#include "support.h"

struct counted {
    weft_timer_t timer;
    weft_sem_t fired;
    unsigned calls;
};

static uint64_t count_call(void *arg)
{
    struct counted *counted = arg;
    counted->calls++;
    CHECK_OK(give_sem(&counted->fired));
    return 0;
}

static void set_up(struct counted *counted, weft_timer_fn_t fn, const weft_options_t *fiber)
{
    counted->calls = 0;
    weft_sem_init(&counted->fired, 0);
    weft_timer_init(&counted->timer, fn, counted, fiber);
}

static int start_soon(void *timer)
{
    return weft_timer_start(timer, SHORT_US, false);
}

static int reset_soon(void *timer)
{
    return weft_timer_reset(timer, SHORT_US);
}

static int cancel(void *timer)
{
    return weft_timer_cancel(timer);
}

TEST(timer_starts_resets_and_cancels_from_an_interrupt)
{
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct counted counted;
        set_up(&counted, count_call, with_fiber ? POOLED : NULL);
        uint64_t began = weft_now();
        CHECK_OK(call_in_interrupt(start_soon, &counted));
        CHECK_OK(take_sem(&counted.fired));
        CHECK(weft_now() - began >= SHORT_US);

        CHECK_OK(weft_timer_start(&counted.timer, LONG_US, false));
        CHECK_OK(call_in_interrupt(reset_soon, &counted));
        CHECK_OK(take_sem(&counted.fired));

        CHECK_OK(weft_timer_start(&counted.timer, 1, true));
        test_spin(SHORT_US);
        /* A vCPU that preempts has already taken it out of the sleep queue. */
        bool is_in_use = with_fiber || !test_is_preempting();
        CHECK_EQ(call_in_interrupt(stop_timer, &counted), is_in_use ? -WEFT_EPERM : 0);
        CHECK_EQ(weft_timer_is_armed(&counted.timer), is_in_use);
        CHECK_OK(call_in_interrupt(cancel, &counted));
        CHECK_OK(weft_sleep(SHORT_US));
        test_settle();
        CHECK_EQ(counted.calls, 2);
        CHECK_OK(call_in_interrupt(stop_timer, &counted));
    }
}

TEST_PLAIN(timer_started_before_run_belongs_to_the_coming_vcpu)
{
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct counted kept;
        struct counted stopped;
        set_up(&kept, count_call, with_fiber ? POOLED : NULL);
        set_up(&stopped, count_call, with_fiber ? POOLED : NULL);
        CHECK_OK(start_soon(&stopped));
        CHECK_OK(start_soon(&kept));
        CHECK_OK(stop_timer(&stopped));
        poison(&stopped.timer, sizeof stopped.timer);
        CHECK_OK(weft_run(return_argument, NULL, POOLED));
        CHECK_EQ(kept.calls, 1);
        CHECK(is_poisoned(&stopped.timer, sizeof stopped.timer));
    }
}

static uint64_t have_an_interrupt_start_it_again(void *arg)
{
    struct counted *counted = arg;
    if (++counted->calls == 1) {
        CHECK_OK(call_in_interrupt(start_soon, counted));
    }
    return 0;
}

static uint64_t have_an_interrupt_start_another(void *other)
{
    CHECK_OK(call_in_interrupt(start_soon, other));
    return 0;
}

TEST_PLAIN(timer_request_keeps_run_from_ending)
{
    struct counted last;
    set_up(&last, have_an_interrupt_start_it_again, NULL);
    weft_timer_t first = WEFT_TIMER_INIT(have_an_interrupt_start_another, &last);
    CHECK_OK(start_soon(&first));
    CHECK_OK(weft_run(return_argument, NULL, POOLED));
    CHECK_EQ(last.calls, 2);
}

static uint64_t have_an_interrupt_cancel_another(void *other)
{
    CHECK_OK(call_in_interrupt(cancel, other));
    return 0;
}

TEST(timer_cancelled_just_before_its_expiry_is_not_called)
{
    struct counted second;
    set_up(&second, count_call, NULL);
    weft_timer_t first = WEFT_TIMER_INIT(have_an_interrupt_cancel_another, &second);
    CHECK_OK(weft_timer_start(&first, 1, false));
    CHECK_OK(start_soon(&second));
    test_spin(2 * SHORT_US);
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK_EQ(second.calls, 0);
    CHECK_OK(stop_timer(&second));
}

TEST(timer_from_an_interrupt_waits_for_a_stack)
{
    struct counted counted;
    set_up(&counted, count_call, POOLED);
    weft_fiber_t holder = {0};
    for (int i = 0; i < TEST_FIBERS; i++) {
        holder = test_spawn(return_argument, NULL, 0);
    }
    CHECK_OK(call_in_interrupt(start_soon, &counted));
    CHECK_OK(weft_sleep(10 * SHORT_US));
    CHECK_EQ(counted.calls, 0);
    CHECK(weft_timer_is_armed(&counted.timer));
    test_join(holder);
    CHECK_OK(take_sem(&counted.fired));
    CHECK_OK(stop_timer(&counted));
}

TEST(timer_from_an_interrupt_that_never_finds_a_stack_panics)
{
    struct counted counted;
    set_up(&counted, count_call, POOLED);
    for (int i = 0; i < TEST_FIBERS; i++) {
        test_spawn(return_argument, NULL, 0);
    }
    CHECK_OK(call_in_interrupt(start_soon, &counted));
    counted.timer.private_.retries = 990; /* saves a second */
    test_expect_panic(NULL, "no stack for a timer's fiber");
    take_sem(&counted.fired);
}

TEST(timer_from_an_interrupt_with_bad_options_panics)
{
    struct counted counted;
    set_up(&counted, count_call, &(weft_options_t){.pool = test_pool, .priority = INT8_MAX});
    CHECK_EQ(call_in_interrupt(start_soon, &counted), -WEFT_EINVAL);
    set_up(&counted, count_call, &(weft_options_t){.stack = scratch, .stack_size = 1});
    CHECK_EQ(start_soon(&counted), -WEFT_EINVAL);
    CHECK_OK(call_in_interrupt(start_soon, &counted));
    test_expect_panic(NULL, "bad options for a timer's fiber");
    take_sem(&counted.fired);
}

static uint64_t stop_and_start_once(void *arg)
{
    struct counted *counted = arg;
    if (counted->calls == 0) {
        CHECK_OK(stop_timer(counted));
        CHECK_OK(start_soon(counted));
    }
    return count_call(counted);
}

TEST(timer_callback_can_stop_and_start_with_no_stack_to_spare)
{
    struct counted counted;
    set_up(&counted, stop_and_start_once, POOLED);
    for (int i = 1; i < TEST_FIBERS; i++) {
        test_spawn(return_argument, NULL, 0);
    }
    CHECK_OK(start_soon(&counted));
    CHECK_OK(take_sem(&counted.fired));
    CHECK_OK(take_sem(&counted.fired));
    CHECK_OK(stop_timer(&counted));
}

TEST(timer_callback_comes_before_a_later_timeout)
{
    struct counted counted;
    set_up(&counted, count_call, NULL);
    CHECK_OK(call_in_interrupt(start_soon, &counted));
    weft_deadline_t later = weft_after(SHORT_US + 1);
    test_spin(2 * SHORT_US);
    /* A vCPU that preempts ends the wait on time, and only resumes the fiber after the callback. */
    CHECK_EQ(weft_sem_take(&counted.fired, later), test_is_preempting() ? -WEFT_ETIMEDOUT : 0);
    CHECK_EQ(counted.calls, 1);
}

TEST(timer_starts_at_an_absolute_time)
{
    struct counted counted;
    set_up(&counted, count_call, NULL);
    CHECK_EQ(weft_timer_start_at(NULL, WEFT_NO_WAIT, 0), -WEFT_EINVAL);
    CHECK(!weft_timer_is_armed(NULL) && !weft_timer_is_armed(&counted.timer));
    uint64_t first = weft_now() + SHORT_US;
    CHECK_OK(weft_timer_start_at(&counted.timer, weft_at(first), 0));
    CHECK_EQ(weft_timer_reset(&counted.timer, 0), -WEFT_EINVAL);
    CHECK(weft_timer_is_armed(&counted.timer));
    CHECK_OK(take_sem(&counted.fired));
    CHECK(weft_now() >= first && !weft_timer_is_armed(&counted.timer));

    CHECK_OK(weft_timer_start_at(&counted.timer, WEFT_FOREVER, 1));
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK_EQ(counted.calls, 1);
    CHECK_OK(stop_timer(&counted));
}

#define PERIOD_US UINT64_C(10000)

/* The order of expiries is exact, however late the host makes them all. */
TEST(timer_that_is_less_than_a_period_late_skips_nothing)
{
    struct counted counted;
    set_up(&counted, count_call, NULL);
    test_spin(2 * PERIOD_US);
    uint64_t first = weft_now() - PERIOD_US - 1;
    CHECK_OK(weft_timer_start_at(&counted.timer, weft_at(first), PERIOD_US));
    CHECK_OK(weft_sleep(10));
    CHECK(counted.calls == 2 || weft_now() >= first + 2 * PERIOD_US);
    CHECK_OK(stop_timer(&counted));
}

TEST(timer_that_is_a_whole_period_late_skips_and_keeps_its_phase)
{
    struct counted counted;
    set_up(&counted, count_call, NULL);
    test_spin(2 * PERIOD_US);
    uint64_t first = weft_now() - 2 * PERIOD_US;
    CHECK_OK(weft_timer_start_at(&counted.timer, weft_at(first), PERIOD_US));
    CHECK_OK(take_sem(&counted.fired));
    uint64_t late = weft_now() - first;
    CHECK_OK(weft_sleep_until(weft_at(first + (late / PERIOD_US + 1) * PERIOD_US + 1)));
    CHECK(counted.calls >= 2 && counted.calls < (weft_now() - first) / PERIOD_US);
    CHECK_OK(stop_timer(&counted));
}

static uint64_t start_in_the_past(void *arg)
{
    struct counted *counted = arg;
    counted->calls++;
    CHECK_OK(weft_timer_start_at(&counted->timer, WEFT_NO_WAIT, 0));
    return 0;
}

TEST(timer_that_keeps_starting_in_the_past_lets_fibers_run)
{
    struct counted counted;
    set_up(&counted, start_in_the_past, NULL);
    start_in_the_past(&counted);
    while (counted.calls < 4) {
        CHECK_OK(weft_sleep(10));
    }
    CHECK_OK(stop_timer(&counted));
}
