#include "support.h"

TEST_PLAIN(sem_counts_without_a_vcpu)
{
    weft_sem_t sem;
    poison(&sem, sizeof sem);
    weft_sem_init(&sem, 2);
    CHECK_OK(weft_sem_give(&sem));
    CHECK_OK(weft_sem_give_many(&sem, 0));
    for (uint32_t left = 3; left != 0; left--) {
        CHECK_EQ(weft_sem_count(&sem), left);
        CHECK_OK(weft_sem_try_take(&sem));
    }
    CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
    CHECK_EQ(weft_sem_count(&sem), 0);
}

TEST(sem_count_never_wraps)
{
    weft_sem_t sem = WEFT_SEM_INIT(UINT32_MAX - 1);
    CHECK_EQ(weft_sem_give_many(&sem, 2), -EOVERFLOW);
    CHECK_EQ(weft_sem_give_many(&sem, UINT32_MAX), -EOVERFLOW);
    CHECK_OK(give_sem(&sem));
    CHECK_EQ(give_sem(&sem), -EOVERFLOW);
    CHECK_EQ(call_in_interrupt(give_sem, &sem), -EOVERFLOW);
    CHECK_EQ(weft_sem_count(&sem), UINT32_MAX);
}

TEST(sem_with_a_maximum_of_one_is_binary)
{
    weft_sem_t sem = WEFT_SEM_INIT_MAX(0, 1);
    weft_fiber_t waiter = park_call(take_sem, &sem, 0, 0);
    CHECK_OK(give_sem(&sem));
    CHECK_OK(give_sem(&sem));
    CHECK_EQ(give_sem(&sem), -EOVERFLOW);
    CHECK_OK(test_join(waiter));
    CHECK_OK(weft_sem_try_take(&sem));
    CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
}

TEST(sem_maximum_is_checked)
{
    weft_sem_t sem;
    CHECK_EQ(weft_sem_init_max(NULL, 0, 1), -EINVAL);
    CHECK_EQ(weft_sem_init_max(&sem, 0, 0), -EINVAL);
    CHECK_EQ(weft_sem_init_max(&sem, 4, 3), -EINVAL);
    CHECK_OK(weft_sem_init_max(&sem, 3, 3));
    CHECK_OK(weft_sem_init_max(&sem, 1, 3));
    CHECK_EQ(weft_sem_give_many(&sem, 3), -EOVERFLOW);
    CHECK_EQ(weft_sem_count(&sem), 1);
    CHECK_OK(weft_sem_give_many(&sem, 2));
    CHECK_EQ(weft_sem_count(&sem), 3);
}

#if WEFT_CHECKS
TEST(sem_that_is_null_is_invalid)
{
    CHECK_EQ(give_sem(NULL), -EINVAL);
    CHECK_EQ(take_sem(NULL), -EINVAL);
    CHECK_EQ(weft_sem_give_many(NULL, 1), -EINVAL);
}
#endif

TEST(sem_hands_its_permit_to_the_waiter)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t waiter = park_call(take_sem, &sem, 0, -1);
    CHECK_OK(give_sem(&sem));
    CHECK_EQ(weft_sem_count(&sem), 0);
    CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
    CHECK_OK(test_join(waiter));
}

static int give_two(void *sem)
{
    return weft_sem_give_many(sem, 2);
}

TEST(sem_give_many_wakes_that_many_and_keeps_the_rest)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    for (const char *mark = "abcde"; *mark != '\0'; mark++) {
        park_call(take_sem, &sem, *mark, 0);
    }
    CHECK_OK(give_two(&sem));
    weft_yield();
    CHECK_ORDER("ab");
    CHECK_OK(call_in_interrupt(give_two, &sem));
    weft_yield();
    CHECK_ORDER("cd");
    CHECK_OK(weft_sem_give_many(&sem, 4));
    CHECK_EQ(weft_sem_count(&sem), 3);
    weft_yield();
    CHECK_ORDER("e");
}

TEST(sem_give_many_that_overflows_wakes_nobody)
{
    weft_sem_t sem = WEFT_SEM_INIT_MAX(0, 1);
    weft_fiber_t waiter = park_call(take_sem, &sem, 0, 0);
    CHECK_EQ(give_two(&sem), -EOVERFLOW);
    CHECK_STATE(waiter, WEFT_WAITING);
    CHECK_OK(give_sem(&sem));
    CHECK_OK(test_join(waiter));
}
