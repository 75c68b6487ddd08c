/* Priority inheritance. */
#include "support.h"

struct link {
    weft_mutex_t *held;
    weft_mutex_t *wanted;
};

static int hold_and_want(void *arg)
{
    const struct link *link = arg;
    weft_mutex_lock(link->held);
    int result = lock_and_unlock(link->wanted);
    weft_mutex_unlock(link->held);
    return result;
}

static int hold_across_yields(void *mutex)
{
    weft_mutex_lock(mutex);
    weft_yield();
    test_mark('l');
    weft_yield();
    weft_mutex_unlock(mutex);
    weft_yield();
    return 0;
}

TEST(inherit_keeps_a_middle_priority_out)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_fiber_t low = start_call(hold_across_yields, &mutex, 'L', -2);
    CHECK_OK(weft_yield_to(low));
    start_call(do_nothing, NULL, 'M', 1);
    start_call(lock_and_unlock, &mutex, 'H', 2);
    test_join(low);
    CHECK_ORDER("lHML");
}

TEST(inherit_follows_the_highest_waiter_of_all_that_are_held)
{
    weft_mutex_t first = WEFT_MUTEX_INIT;
    weft_mutex_t second = WEFT_MUTEX_INIT;
    weft_mutex_lock(&first);
    weft_mutex_lock(&second);
    park_call(lock_and_unlock, &second, 0, -1);
    CHECK_EQ(priority_of(weft_self()), 0);
    park_call(lock_and_unlock, &second, 0, 1);
    CHECK_EQ(priority_of(weft_self()), 1);
    park_call(lock_and_unlock, &first, 0, 3);
    CHECK_EQ(priority_of(weft_self()), 3);
    weft_mutex_unlock(&first);
    CHECK_EQ(priority_of(weft_self()), 1);
    weft_mutex_unlock(&second);
    CHECK_EQ(priority_of(weft_self()), 0);
    test_settle();
}

TEST(inherit_passes_along_a_chain_and_is_undone)
{
    weft_mutex_t mutexes[3] = {0};
    struct link links[] = {{&mutexes[1], &mutexes[0]}, {&mutexes[2], &mutexes[1]}};
    weft_mutex_lock(&mutexes[0]);
    weft_fiber_t near = park_call(hold_and_want, &links[0], 0, -1);
    weft_fiber_t far = park_call(hold_and_want, &links[1], 0, 1);
    weft_fiber_t urgent = park_call(lock_and_unlock, &mutexes[2], 0, 3);
    CHECK_EQ(priority_of(far), 3);
    CHECK_EQ(priority_of(near), 3);
    CHECK_EQ(priority_of(weft_self()), 3);

    CHECK_OK(weft_set_priority(urgent, 2));
    CHECK_EQ(priority_of(weft_self()), 2);
    CHECK_OK(weft_interrupt(urgent, EINTR));
    CHECK_EQ(test_join(urgent), -EINTR);
    CHECK_EQ(priority_of(near), 1);
    CHECK_EQ(priority_of(weft_self()), 1);

    CHECK_EQ(test_join(start_call(lock_briefly, &mutexes[2], 0, 3)), -ETIMEDOUT);
    CHECK_EQ(priority_of(far), 1);
    CHECK_EQ(priority_of(weft_self()), 1);
    weft_mutex_unlock(&mutexes[0]);
    CHECK_OK(test_join(near));
    CHECK_OK(test_join(far));
}

TEST(inherit_outlasts_a_change_of_the_owners_priority)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    weft_fiber_t waiter = park_call(lock_and_unlock, &mutex, 0, -1);
    CHECK_OK(weft_set_priority(weft_self(), -3));
    CHECK_EQ(priority_of(weft_self()), -1);
    CHECK_OK(weft_set_priority(waiter, 2));
    CHECK_EQ(priority_of(weft_self()), 2);
    weft_mutex_unlock(&mutex);
    CHECK_EQ(priority_of(weft_self()), -3);
    test_join(waiter);
}

TEST(inherit_reaches_an_heir_that_has_not_yet_run)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    weft_fiber_t heir = park_call(lock_and_unlock, &mutex, 'h', -2);
    weft_mutex_unlock(&mutex);
    start_call(do_nothing, NULL, 'x', -1);
    lock_and_unlock(&mutex);
    CHECK_ORDER("h");
    test_join(heir);
}

TEST(inherit_looks_past_a_waiter_that_has_given_up)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    weft_fiber_t quitter = park_call(lock_and_unlock, &mutex, 0, 3);
    weft_fiber_t waiter = park_call(lock_and_unlock, &mutex, 0, 2);
    CHECK_OK(weft_interrupt(quitter, EINTR));
    CHECK_OK(weft_set_priority(quitter, WEFT_PRIORITY_MIN));
    CHECK_OK(weft_set_priority(weft_self(), -1));
    CHECK(priority_of(weft_self()) >= 2);
    CHECK_EQ(test_join(quitter), -EINTR);
    CHECK_EQ(priority_of(weft_self()), 2);
    weft_mutex_unlock(&mutex);
    CHECK_OK(test_join(waiter));
}

TEST(inherit_moves_the_owner_up_in_the_queue_that_it_waits_in)
{
    struct holder shared = {0};
    park_call(take_sem, &shared.go, 'a', 1);
    park_call(hold_until_go, &shared, 0, 0);
    park_call(lock_and_unlock, &shared.mutex, 'h', 2);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(give_sem(&shared.go));
        test_settle();
    }
    CHECK_ORDER("oha");
}

TEST(inherit_ends_in_a_deadlock_that_an_interrupt_breaks)
{
    weft_mutex_t first = WEFT_MUTEX_INIT;
    weft_mutex_t second = WEFT_MUTEX_INIT;
    struct link link = {&second, &first};
    weft_mutex_lock(&first);
    weft_fiber_t other = park_call(hold_and_want, &link, 0, 1);
    weft_fiber_t breaker = start_call(interrupt_fiber, &other, 0, -1);
    CHECK_OK(lock_and_unlock(&second));
    CHECK_EQ(priority_of(weft_self()), 0);
    weft_mutex_unlock(&first);
    CHECK_EQ(test_join(other), -EINTR);
    test_join(breaker);
}
