#include "support.h"

#include <string.h>

TEST(spawn_does_not_switch)
{
    weft_fiber_t urgent = test_spawn(mark_argument, AS_POINTER('u'), WEFT_PRIORITY_MAX);
    test_mark('m');
    CHECK_EQ(test_join(urgent), 'u');
    CHECK_ORDER("mu");
}

static void *check_copy(void *text)
{
    CHECK_EQ((uintptr_t)text % _Alignof(max_align_t), 0);
    CHECK(strcmp(text, "thirteen long") == 0);
    return text;
}

TEST(spawn_copies_the_argument_onto_the_new_stack)
{
    char text[] = "thirteen long";
    weft_options_t options = scratch_options(true);
    options.arg_size = sizeof text;
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, check_copy, text, &options));
    poison(text, sizeof text);
    CHECK((uintptr_t)test_join(fiber) - (uintptr_t)scratch < options.stack_size);
}

TEST(spawn_refuses_bad_options_and_keeps_no_stack)
{
    const weft_options_t bad[] = {
        {.pool = test_pool, .priority = WEFT_PRIORITY_MAX + 1},
        {.pool = test_pool, .priority = WEFT_PRIORITY_MIN - 1},
        {.pool = test_pool, .priority = INT8_MAX},
        {.pool = test_pool, .stack_size = WEFT_STACK_SIZE(TEST_STACK_BYTES)},
        {.pool = test_pool, .arg_size = WEFT_STACK_SIZE(TEST_STACK_BYTES)},
        {.pool = test_pool, .arg_size = SIZE_MAX},
        {.pool = test_pool, .stack = scratch, .stack_size = sizeof scratch},
        {.stack = scratch},
        {.stack = scratch, .stack_size = 64},
        {.stack = scratch, .stack_size = sizeof scratch, .arg_size = sizeof scratch},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQ(weft_spawn(NULL, return_argument, scratch, &bad[i]), -EINVAL);
    }
    CHECK_EQ(weft_spawn(NULL, NULL, NULL, POOLED), -EINVAL);
    weft_options_t copying = {.pool = test_pool, .arg_size = 4};
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &copying), -EINVAL);

    poison(scratch, sizeof scratch); /* would fault on a guard that was left behind */
    for (int i = 0; i < TEST_FIBERS; i++) {
        CHECK_OK(weft_spawn(NULL, return_argument, NULL, POOLED));
    }
}

TEST(spawn_on_a_live_stack_is_busy)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_options_t options = scratch_options(true);
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, await_sem, &sem, &options));
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), -EBUSY);
    run_until_blocked(fiber);
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), -EBUSY);
    CHECK_OK(give_sem(&sem));
    test_settle();
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), -EBUSY); /* not yet joined */
    CHECK_OK(test_join(fiber));
    CHECK_OK(weft_spawn(NULL, return_argument, NULL, &options));
}

TEST(spawn_is_detached_by_default)
{
    weft_fiber_t fiber;
    for (int i = 0; i < 3 * TEST_FIBERS; i++) {
        CHECK_OK(weft_spawn(&fiber, return_argument, NULL, POOLED));
        CHECK_EQ(weft_join(fiber, NULL), -EINVAL);
        weft_yield();
        CHECK_STATE(fiber, -ESRCH);
    }
}

static void *compare_with_self(void *handle)
{
    CHECK_STATE(weft_self(), WEFT_RUNNING);
    return AS_POINTER(weft_fiber_equal(weft_self(), *(weft_fiber_t *)handle));
}

TEST(fiber_knows_itself_and_its_name)
{
    weft_fiber_t fiber;
    fiber = test_spawn(compare_with_self, &fiber, 0);
    CHECK(!weft_fiber_equal(fiber, weft_self()));
    CHECK(strcmp(weft_fiber_name(weft_self()), "main") == 0);
    CHECK(strcmp(weft_fiber_name(fiber), "helper") == 0);
    CHECK_EQ(test_join(fiber), true);
    CHECK_OK(weft_spawn(&fiber, return_argument, NULL, POOLED));
    CHECK(strcmp(weft_fiber_name(fiber), "unnamed") == 0);
}

TEST(fiber_goes_through_every_state)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = test_spawn(await_sem, &sem, 0);
    CHECK_STATE(fiber, WEFT_READY);
    weft_yield();
    CHECK_STATE(fiber, WEFT_WAITING);
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_STATE(fiber, WEFT_READY);
    weft_yield();
    CHECK_STATE(fiber, WEFT_DONE);
    CHECK_OK(test_join(fiber));
    CHECK_STATE(fiber, -ESRCH);
}

static void check_stale(weft_fiber_t fiber)
{
    int priority;
    CHECK_STATE(fiber, -ESRCH);
    CHECK(weft_fiber_name(fiber) == NULL);
    CHECK_EQ(weft_join(fiber, NULL), -ESRCH);
    CHECK_EQ(weft_join_until(fiber, NULL, WEFT_NO_WAIT), -ESRCH);
    CHECK_EQ(weft_set_joinable(fiber, true), -ESRCH);
    CHECK_EQ(weft_yield_to(fiber), -ESRCH);
    CHECK_EQ(weft_interrupt(fiber, EINTR), -ESRCH);
    CHECK_EQ(call_in_interrupt(interrupt_fiber, &fiber), -ESRCH);
    CHECK_EQ(weft_shutdown(fiber, true), -ESRCH);
    CHECK_EQ(weft_set_priority(fiber, 1), -ESRCH);
    CHECK_EQ(weft_get_priority(fiber, &priority), -ESRCH);
    CHECK_EQ(weft_migrate(fiber, weft_vcpu_of(weft_self())), -ESRCH);
    CHECK_EQ(weft_migrate(weft_self(), weft_vcpu_of(fiber)), -ESRCH);
}

static void *sleep_briefly(void *unused)
{
    (void)unused;
    return AS_POINTER(weft_sleep(SHORT_US));
}

TEST(handle_is_stale_once_its_fiber_is_gone)
{
    check_stale((weft_fiber_t){0});
    const weft_options_t places[] = {{.pool = test_pool, .joinable = true}, scratch_options(true)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        weft_fiber_t old;
        CHECK_OK(weft_spawn(&old, return_argument, NULL, &places[i]));
        test_join(old);
        check_stale(old);

        weft_fiber_t heir;
        CHECK_OK(weft_spawn(&heir, sleep_briefly, NULL, &places[i]));
        CHECK(!weft_fiber_equal(old, heir));
        check_stale(old);
        CHECK_OK(test_join(heir));
    }
}

TEST(handle_is_stale_once_its_stack_holds_other_data)
{
    weft_options_t options = scratch_options(true);
    weft_fiber_t old;
    CHECK_OK(weft_spawn(&old, return_argument, NULL, &options));
    test_join(old);
    poison(scratch, sizeof scratch);
    check_stale(old);
    CHECK(is_poisoned(scratch, sizeof scratch));
    CHECK_OK(weft_spawn(NULL, return_argument, NULL, &options));
}

TEST(migrate_takes_only_the_caller_or_a_ready_fiber)
{
    weft_vcpu_t here = weft_vcpu_of(weft_self());
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = test_spawn(await_sem, &sem, 0);
    CHECK(weft_vcpu_equal(weft_vcpu_of(fiber), here));
    CHECK_OK(weft_migrate(weft_self(), here));
    CHECK_OK(weft_migrate(fiber, here));
    run_until_blocked(fiber);
    CHECK_EQ(weft_migrate(fiber, here), -EBUSY);
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_OK(weft_migrate(fiber, here));
    test_settle();
    CHECK_EQ(weft_migrate(fiber, here), -EBUSY);
    CHECK_EQ(weft_migrate(weft_self(), weft_vcpu_of(fiber)), -ESRCH);
    CHECK_OK(test_join(fiber));
}
