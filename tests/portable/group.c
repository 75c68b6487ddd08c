#include "support.h"

static void *sleep_until_cancelled(void *mark)
{
    CHECK_EQ(sleep_for_ever(NULL), -ECANCELED);
    return mark_argument(mark);
}

static int shut_down(void *group)
{
    weft_group_shutdown(group);
    return (int)weft_group_count(group);
}

static int try_wait(void *group)
{
    return weft_group_wait(group, WEFT_NO_WAIT);
}

TEST(group_wait_ends_with_the_last_member)
{
    weft_group_t group = WEFT_GROUP_INIT;
    weft_sem_t gates[3] = {0};
    CHECK_OK(weft_group_wait(&group, WEFT_FOREVER));
    for (size_t i = 0; i < 3; i++) {
        CHECK_OK(weft_group_spawn(&group, NULL, await_sem, &gates[i], POOLED));
    }
    for (size_t i = 0; i < 3; i++) {
        CHECK_EQ(weft_group_count(&group), 3 - i);
        CHECK_EQ(call_in_interrupt(try_wait, &group), -ETIMEDOUT);
        CHECK_OK(give_sem(&gates[(i + 1) % 3]));
        CHECK_EQ(weft_group_wait(&group, weft_after(i < 2 ? SHORT_US : LONG_US)),
                 i < 2 ? -ETIMEDOUT : 0);
    }
    CHECK_OK(call_in_interrupt(try_wait, &group));
}

TEST(group_join_finds_the_stacks_free)
{
    weft_group_t group = WEFT_GROUP_INIT;
    CHECK_OK(weft_set_priority(weft_self(), WEFT_PRIORITY_MAX));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < TEST_FIBERS; i++) {
            CHECK_OK(weft_group_spawn(&group, NULL, return_argument, NULL, POOLED));
        }
        CHECK_EQ(weft_group_spawn(&group, NULL, return_argument, NULL, POOLED), -ENOMEM);
        CHECK_EQ(weft_group_count(&group), TEST_FIBERS);
        CHECK_OK(weft_group_join(&group));
    }
}

static void *return_copied_number(void *copy)
{
    weft_exit(AS_POINTER(*(int *)copy));
}

TEST(group_member_can_be_joinable_and_have_a_copied_argument)
{
    weft_group_t group = WEFT_GROUP_INIT;
    int number = 12;
    weft_options_t options = {.pool = test_pool, .arg_size = sizeof number, .joinable = true};
    weft_fiber_t member;
    CHECK_OK(weft_group_spawn(&group, &member, return_copied_number, &number, &options));
    CHECK_OK(weft_group_join(&group));
    CHECK_EQ(test_join(member), 12);
}

TEST(group_shutdown_reaches_every_member_and_nobody_else)
{
    weft_group_t group = WEFT_GROUP_INIT;
    weft_fiber_t outsider = park_call(sleep_for_ever, NULL, 0, 0);
    for (int mark = 'a'; mark <= 'c'; mark++) {
        CHECK_OK(weft_group_spawn(&group, NULL, sleep_until_cancelled, AS_POINTER(mark), POOLED));
    }
    weft_yield();
    CHECK_EQ(call_in_interrupt(shut_down, &group), 3);
    CHECK_OK(weft_group_join(&group));
    CHECK_ORDER("abc");
    CHECK_OK(weft_interrupt(outsider, EINTR));
    CHECK_EQ(test_join(outsider), -EINTR);
}

TEST(group_shutdown_reaches_later_members_until_init)
{
    weft_group_t group = WEFT_GROUP_INIT;
    CHECK_OK(weft_group_spawn(&group, NULL, sleep_until_cancelled, AS_POINTER('a'), POOLED));
    weft_group_shutdown(&group);
    CHECK_OK(weft_group_spawn(&group, NULL, sleep_until_cancelled, AS_POINTER('b'), POOLED));
    CHECK_OK(weft_group_join(&group));
    CHECK_ORDER("ab");

    weft_group_init(&group);
    weft_fiber_t member;
    CHECK_OK(weft_group_spawn(&group, &member, sleep_until_cancelled, AS_POINTER('c'), POOLED));
    run_until_blocked(member);
    weft_group_shutdown(&group);
    CHECK_OK(weft_group_join(&group));
}

static void *wait_from_inside(void *group)
{
    CHECK_EQ(weft_group_wait(group, WEFT_FOREVER), -EDEADLK);
    CHECK_EQ(weft_group_join(group), -EDEADLK);
    weft_group_t inner = WEFT_GROUP_INIT;
    CHECK_OK(weft_group_spawn(&inner, NULL, mark_argument, AS_POINTER('i'), POOLED));
    CHECK_OK(weft_group_join(&inner));
    CHECK_OK(weft_group_spawn(group, NULL, mark_argument, AS_POINTER('s'), POOLED));
    return NULL;
}

TEST(group_member_can_wait_for_another_group_but_not_its_own)
{
    weft_group_t group = WEFT_GROUP_INIT;
    CHECK_OK(weft_group_spawn(&group, NULL, wait_from_inside, &group, POOLED));
    CHECK_OK(weft_group_join(&group));
    CHECK_ORDER("is");
}

TEST(group_refuses_bad_arguments)
{
    weft_group_t group = WEFT_GROUP_INIT;
    CHECK_EQ(weft_group_spawn(NULL, NULL, return_argument, NULL, POOLED), -EINVAL);
    CHECK_EQ(weft_group_spawn(&group, NULL, NULL, NULL, POOLED), -EINVAL);
    CHECK_EQ(weft_group_wait(NULL, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_group_join(NULL), -EINVAL);
    CHECK_EQ(weft_group_count(&group), 0);
}
