/* A spawn in two steps, and waiting for an end without freeing the stack. */
#include "support.h"

static const weft_options_t *joinable(void)
{
    static weft_options_t options;
    options = (weft_options_t){.pool = test_pool, .joinable = true};
    return &options;
}

static void *double_in_place(void *number)
{
    *(int *)number *= 2;
    return number;
}

static int *open_number(weft_draft_t *draft, const weft_options_t *options)
{
    CHECK_OK(weft_draft_open(draft, sizeof(int), _Alignof(int), options));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failed check ends the test */
    *(int *)draft->arg = 21;
    return draft->arg;
}

TEST(draft_argument_lasts_until_the_join)
{
    weft_draft_t draft;
    weft_fiber_t fiber;
    int *number = open_number(&draft, joinable());
    CHECK_OK(weft_sleep(SHORT_US));
    weft_draft_start(&draft, &fiber, double_in_place);
    CHECK_EQ(*number, 21);
    CHECK_OK(weft_await(fiber));
    CHECK_OK(weft_await_until(fiber, WEFT_NO_WAIT));
    CHECK_STATE(fiber, WEFT_DONE);
    CHECK_EQ(*number, 42);
    void *result = NULL;
    CHECK_OK(weft_join(fiber, &result));
    CHECK(result == number);
    CHECK_EQ(weft_await(fiber), -WEFT_ESRCH);
}

TEST(draft_keeps_its_stack_until_it_is_discarded)
{
    weft_options_t own = scratch_options(true);
    weft_draft_t draft;
    weft_fiber_t fiber;
    for (int i = 0; i < 2; i++) {
        open_number(&draft, &own);
        CHECK_EQ(weft_spawn(&fiber, return_argument, NULL, &own), -WEFT_EBUSY);
        weft_draft_discard(&draft);
        open_number(&draft, &own);
        weft_draft_start(&draft, &fiber, double_in_place);
        CHECK_OK(weft_await(fiber));
        CHECK_EQ(weft_draft_open(&draft, 1, 1, &own), -WEFT_EBUSY);
        CHECK_OK(weft_join(fiber, NULL));
    }
    size_t in_use = test_pool->in_use_;
    open_number(&draft, joinable());
    CHECK_EQ(test_pool->in_use_, in_use + 1);
    weft_draft_discard(&draft);
    CHECK_EQ(test_pool->in_use_, in_use);
}

static int open_draft(void *draft)
{
    return weft_draft_open(draft, 1, 1, joinable());
}

TEST(draft_refuses_what_it_cannot_place)
{
    weft_options_t own = scratch_options(false);
    weft_draft_t draft;
    size_t in_use = test_pool->in_use_;
    CHECK_EQ(weft_draft_open(NULL, 1, 1, &own), -WEFT_EINVAL);
    CHECK_EQ(weft_draft_open(&draft, 1, 0, &own), -WEFT_EINVAL);
    CHECK_EQ(weft_draft_open(&draft, 1, 3, &own), -WEFT_EINVAL);
    CHECK_EQ(weft_draft_open(&draft, own.stack_size, 1, &own), -WEFT_EINVAL);
    CHECK_EQ(weft_draft_open(&draft, SIZE_MAX, 1, joinable()), -WEFT_EINVAL);
    CHECK_EQ(test_pool->in_use_, in_use);
    CHECK_OK(weft_draft_open(&draft, 1, 32, &own));
    CHECK_EQ((uintptr_t)draft.arg % 32, 0);
    weft_draft_discard(&draft);
    own.arg_size = 1;
    CHECK_EQ(weft_draft_open(&draft, 1, 1, &own), -WEFT_EINVAL);
    if (!WEFT_PORT_MANY_VCPUS) {
        CHECK_EQ(call_in_interrupt(open_draft, &draft), -WEFT_EPERM);
    }
}

TEST(draft_starts_in_a_group)
{
    weft_group_t group = WEFT_GROUP_INIT;
    weft_draft_t draft;
    weft_fiber_t fiber;
    int *number = open_number(&draft, joinable());
    weft_draft_start_in(&draft, &group, &fiber, double_in_place);
    CHECK_EQ(weft_group_count(&group), 1);
    CHECK_OK(weft_group_join(&group));
    CHECK_EQ(*number, 42);
    CHECK_OK(weft_join(fiber, NULL));
}

TEST(await_that_fails_leaves_the_fiber_joinable)
{
    weft_fiber_t fiber = park_call(sleep_for_ever, NULL, 0, 0);
    CHECK_EQ(weft_await(weft_self()), -WEFT_EDEADLK);
    CHECK_EQ(weft_await_until(fiber, WEFT_NO_WAIT), -WEFT_ETIMEDOUT);
    CHECK_EQ(weft_await_until(fiber, weft_after(SHORT_US)), -WEFT_ETIMEDOUT);
    CHECK_OK(weft_interrupt(weft_self(), 77));
    CHECK_EQ(weft_await_until(fiber, WEFT_FOREVER), -77);
    CHECK_OK(weft_shutdown(fiber, true));
    CHECK_OK(weft_await_until(fiber, weft_after(LONG_US)));
    CHECK_EQ(test_join(fiber), -WEFT_ECANCELED);
}

TEST_PLAIN(draft_and_await_work_outside_the_run)
{
    weft_draft_t draft;
    weft_fiber_t fiber;
    int *number = open_number(&draft, joinable());
    weft_draft_start(&draft, &fiber, double_in_place);
    CHECK_EQ(weft_await_until(fiber, WEFT_NO_WAIT), -WEFT_ETIMEDOUT);
    CHECK_EQ(weft_await_until(fiber, WEFT_FOREVER), -WEFT_EPERM);
    CHECK_OK(weft_run(return_argument, NULL, POOLED));
    CHECK_OK(weft_await_until(fiber, WEFT_NO_WAIT));
    CHECK_EQ(*number, 42);
    CHECK_OK(weft_set_joinable(fiber, false));
    CHECK_STATE(fiber, -WEFT_ESRCH);
}
