#include "support.h"

static int join_fiber(void *fiber)
{
    return weft_join(*(weft_fiber_t *)fiber, NULL);
}

static int try_join(void *fiber)
{
    return weft_join_until(*(weft_fiber_t *)fiber, NULL, WEFT_NO_WAIT);
}

TEST(join_gives_the_result_before_or_after_the_end)
{
    CHECK_EQ(test_join(test_spawn(return_argument, AS_POINTER(1), 0)), 1);
    weft_fiber_t fiber = test_spawn(return_argument, AS_POINTER(2), 0);
    test_settle();
    weft_fiber_t bystander = test_spawn(return_argument, AS_POINTER(3), 1);
    CHECK_EQ(test_join(fiber), 2);
    CHECK_STATE(bystander, WEFT_READY);
    void *result = NULL;
    CHECK_OK(weft_join_until(bystander, &result, weft_after(LONG_US)));
    CHECK_EQ(AS_NUMBER(result), 3);
}

static int exit_early(void *result)
{
    weft_exit(result);
}

TEST(exit_ends_the_fiber_with_its_result)
{
    CHECK_EQ(test_join(start_call(exit_early, AS_POINTER(42), 'x', 0)), 42);
    CHECK_ORDER("");
}

TEST(join_of_oneself_is_a_deadlock)
{
    CHECK_EQ(weft_join(weft_self(), NULL), -EDEADLK);
    CHECK_OK(weft_set_joinable(weft_self(), true));
    CHECK_EQ(weft_join_until(weft_self(), NULL, WEFT_FOREVER), -EDEADLK);
}

TEST(join_twice_at_once_is_invalid)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t target = park_call(take_sem, &sem, 0, 0);
    weft_fiber_t joiner = park_call(join_fiber, &target, 0, -1);
    CHECK_EQ(weft_join(target, NULL), -EINVAL);
    CHECK_EQ(weft_set_joinable(target, false), -EINVAL);
    CHECK_OK(give_sem(&sem));
    weft_yield();
    CHECK_STATE(target, WEFT_DONE);
    CHECK_EQ(weft_join(target, NULL), -EINVAL); /* the first joiner has yet to run */
    CHECK_OK(test_join(joiner));
}

TEST(joinable_can_be_set_later)
{
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, return_argument, AS_POINTER(5), POOLED));
    CHECK_OK(weft_set_joinable(fiber, true));
    test_settle();
    CHECK_EQ(test_join(fiber), 5);
}

TEST(detach_frees_the_stack_at_the_end_or_at_once)
{
    for (int i = 0; i < 2 * TEST_FIBERS; i++) {
        weft_fiber_t early = test_spawn(return_argument, NULL, 0);
        weft_fiber_t late = test_spawn(return_argument, NULL, 0);
        CHECK_OK(weft_set_joinable(early, false));
        CHECK_EQ(weft_join(early, NULL), -EINVAL);
        weft_yield();
        CHECK_STATE(early, -ESRCH);
        CHECK_STATE(late, WEFT_DONE);
        CHECK_OK(weft_set_joinable(late, false));
        CHECK_STATE(late, -ESRCH);
    }
}

TEST(join_that_fails_leaves_the_result_for_the_next)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = test_spawn(await_sem, &sem, 0);
    void *result = &sem;
    CHECK_EQ(weft_join_until(fiber, &result, weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK(result == &sem);
    CHECK_OK(weft_interrupt(fiber, EIO));
    CHECK_EQ(test_join(fiber), -EIO);
}

TEST(join_without_waiting_needs_a_vcpu)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = park_call(take_sem, &sem, 0, 0);
    CHECK_EQ(call_in_callback(try_join, &fiber), -ETIMEDOUT);
    CHECK_OK(give_sem(&sem));
    test_settle();
    CHECK_EQ(call_in_interrupt(try_join, &fiber), -EPERM);
    CHECK_OK(call_in_callback(try_join, &fiber));
    CHECK_STATE(fiber, -ESRCH);
}
