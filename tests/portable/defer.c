#include "support.h"

WEFT_DEFER_QUEUE(queue, 3);

static weft_fiber_t start(int priority)
{
    weft_options_t options = {
        .name = "deferred", .pool = test_pool, .priority = (int8_t)priority, .joinable = true};
    weft_fiber_t fiber = {0};
    CHECK_OK(weft_defer_start(&queue, &fiber, &options));
    return fiber;
}

static void finish(weft_fiber_t fiber)
{
    weft_defer_close(&queue);
    test_join(fiber);
}

static void mark_value(void *unused, uintptr_t value)
{
    (void)unused;
    test_mark((char)value);
}

static int defer_mark(void *mark)
{
    return weft_defer(&queue, mark_value, NULL, (uintptr_t)mark, WEFT_NO_WAIT);
}

static int defer_mark_and_wait(void *mark)
{
    return weft_defer(&queue, mark_value, NULL, (uintptr_t)mark, WEFT_FOREVER);
}

TEST(defer_keeps_the_order_and_says_when_it_is_full)
{
    CHECK_OK(call_in_interrupt(defer_mark, AS_POINTER('a')));
    CHECK_OK(call_in_callback(defer_mark, AS_POINTER('b')));
    CHECK_OK(defer_mark(AS_POINTER('c')));
    CHECK_EQ(call_in_interrupt(defer_mark, AS_POINTER('!')), -ETIMEDOUT);
    weft_fiber_t waiter = park_call(defer_mark_and_wait, AS_POINTER('d'), 0, 0);
    CHECK_ORDER("");
    weft_fiber_t fiber = start(2);
    CHECK_EQ(priority_of(fiber), 2);
    CHECK_OK(test_join(waiter));
    CHECK_ORDER("abcd");

    CHECK_OK(call_in_interrupt(defer_mark, AS_POINTER('e')));
    CHECK_OK(defer_mark(AS_POINTER('f')));
    weft_defer_close(&queue);
    CHECK_EQ(defer_mark(AS_POINTER('!')), -EPIPE);
    test_join(fiber);
    CHECK_ORDER("ef");
}

TEST(defer_to_an_urgent_fiber_runs_as_the_interrupt_returns)
{
    require_preemption();
    weft_fiber_t fiber = start(WEFT_PRIORITY_URGENT(0));
    CHECK_OK(call_in_interrupt(defer_mark, AS_POINTER('a')));
    CHECK_ORDER("a");
    finish(fiber);
}

static void take_and_mark(void *sem, uintptr_t value)
{
    int result = take_sem(sem);
    test_mark((char)(result == 0 ? value : result == -ECANCELED ? 'C' : '?'));
}

TEST(defer_lets_a_call_block_and_makes_every_call_after_a_shutdown)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = start(0);
    run_until_blocked(fiber);
    CHECK_OK(weft_interrupt(fiber, EPIPE)); /* which is no close */
    run_until_blocked(fiber);
    CHECK_OK(weft_defer(&queue, take_and_mark, &sem, 'a', WEFT_NO_WAIT));
    CHECK_OK(weft_defer(&queue, take_and_mark, &sem, 'b', WEFT_NO_WAIT));
    CHECK_OK(defer_mark(AS_POINTER('c')));
    CHECK_OK(give_sem(&sem));
    run_until_blocked(fiber);
    CHECK_ORDER("a");
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
    CHECK_ORDER("Cc");
    CHECK_EQ(defer_mark(AS_POINTER('!')), -EPIPE);
}

static void fill_own_queue(void *done, uintptr_t unused)
{
    (void)unused;
    for (int i = 0; i < 3; i++) {
        CHECK_OK(defer_mark_and_wait(AS_POINTER('a' + i)));
    }
    CHECK_EQ(defer_mark_and_wait(AS_POINTER('!')), -EDEADLK);
    CHECK_OK(give_sem(done));
}

TEST(defer_does_not_wait_for_its_own_fiber)
{
    weft_sem_t done = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = start(0);
    CHECK_OK(weft_defer(&queue, fill_own_queue, &done, 0, WEFT_NO_WAIT));
    CHECK_OK(take_sem(&done));
    finish(fiber);
    CHECK_ORDER("abc");
}

static void defer_again(void *unused, uintptr_t value)
{
    weft_defer(&queue, defer_again, unused, value, WEFT_NO_WAIT);
}

TEST(defer_that_is_never_empty_lets_others_run)
{
    weft_fiber_t fiber = start(0);
    CHECK_OK(weft_defer(&queue, defer_again, NULL, 0, WEFT_NO_WAIT));
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK_STATE(fiber, WEFT_READY);
    finish(fiber);
}

TEST(defer_has_one_fiber_and_refuses_bad_arguments)
{
    weft_defer_slot_t slot;
    weft_defer_queue_t other = {0};
    CHECK_EQ(weft_defer_start(&other, NULL, POOLED), -EINVAL);
    CHECK_EQ(weft_defer_init(&other, &slot, 0), -EINVAL);
    CHECK_EQ(weft_defer_init(&other, NULL, 1), -EINVAL);
    CHECK_OK(weft_defer_init(&other, &slot, 1));
    CHECK_OK(weft_defer(&other, mark_value, NULL, 0, WEFT_NO_WAIT));
    CHECK_EQ(weft_defer(&other, mark_value, NULL, 0, weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK_EQ(weft_defer(&queue, NULL, NULL, 0, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_defer_start(&queue, NULL, &(weft_options_t){.arg_size = 1}), -EINVAL);
    CHECK_EQ(weft_defer_start(&queue, NULL, &(weft_options_t){.stack = &slot, .stack_size = 1}),
             -EINVAL);
    weft_fiber_t fiber = start(0);
    CHECK_EQ(weft_defer_start(&queue, NULL, POOLED), -EBUSY);
    finish(fiber);
}

static void exit_fiber(void *result, uintptr_t unused)
{
    (void)unused;
    weft_exit(result);
}

TEST(panic_on_exit_in_a_deferred_call)
{
    test_expect_panic("deferred", "deferred call");
    CHECK_OK(weft_defer(&queue, exit_fiber, NULL, 0, WEFT_NO_WAIT));
    test_join(start(0));
}

#define CALLS 200U
#define TICK_US 50U

static uintptr_t accepted;
static uintptr_t made;

static void check_turn(void *unused, uintptr_t turn)
{
    (void)unused;
    CHECK_EQ(turn, made++);
    if (turn % 16 == 0) {
        CHECK_OK(weft_sleep(UINT64_C(6) * TICK_US)); /* so that the queue fills */
    }
}

static void defer_on_tick(void)
{
    int result = weft_defer(&queue, check_turn, NULL, accepted, WEFT_NO_WAIT);
    CHECK(result == 0 || result == -ETIMEDOUT);
    if (result == 0 && ++accepted == CALLS) {
        board_timer_stop();
        weft_defer_close(&queue);
    }
}

TEST(defer_makes_each_call_that_it_accepts_from_an_interrupt)
{
    weft_fiber_t fiber = start(1);
    board_timer_start(TICK_US, defer_on_tick);
    test_join(fiber);
    CHECK_EQ(made, CALLS);
}
