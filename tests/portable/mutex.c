#include "support.h"

static int try_lock(void *mutex)
{
    int result = weft_mutex_lock_until(mutex, WEFT_NO_WAIT);
    if (result == 0) {
        weft_mutex_unlock(mutex);
    }
    return result;
}

static int lock(void *mutex)
{
    weft_mutex_lock(mutex);
    return 0;
}

static int unlock(void *mutex)
{
    weft_mutex_unlock(mutex);
    return 0;
}

static void *take_two_turns(void *mutex)
{
    for (int turn = 0; turn < 2; turn++) {
        lock(mutex);
        test_mark('(');
        weft_yield();
        test_mark(')');
        unlock(mutex);
    }
    return NULL;
}

TEST(mutex_excludes)
{
    weft_mutex_t mutex;
    poison(&mutex, sizeof mutex);
    weft_mutex_init(&mutex);
    weft_fiber_t first = test_spawn(take_two_turns, &mutex, 0);
    weft_fiber_t second = test_spawn(take_two_turns, &mutex, 0);
    take_two_turns(&mutex);
    test_join(first);
    test_join(second);
    CHECK_ORDER("()()()()()()");
}

TEST(mutex_is_handed_to_the_waiter)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    lock(&mutex);
    weft_fiber_t waiter = park_call(lock_and_unlock, &mutex, 0, -1);
    unlock(&mutex);
    CHECK_EQ(try_lock(&mutex), -ETIMEDOUT);
    CHECK_OK(test_join(waiter));
    CHECK_OK(try_lock(&mutex));
}

TEST(mutex_that_is_recursive_needs_as_many_unlocks)
{
    weft_mutex_t mutexes[2] = {WEFT_MUTEX_INIT_RECURSIVE};
    weft_mutex_init_recursive(&mutexes[1]);
    for (weft_mutex_t *mutex = mutexes; mutex != mutexes + 2; mutex++) {
        lock(mutex);
        lock(mutex);
        weft_fiber_t waiter = park_call(lock_and_unlock, mutex, 0, 0);
        CHECK_OK(weft_mutex_lock_until(mutex, WEFT_NO_WAIT));
        for (int depth = 3; depth != 0; depth--) {
            CHECK_STATE(waiter, WEFT_WAITING);
            unlock(mutex);
        }
        CHECK_OK(test_join(waiter));
        CHECK_OK(call_in_fiber(try_lock, mutex));
    }
}

TEST(mutexes_unlock_in_any_order)
{
    weft_mutex_t mutexes[3] = {0};
    for (size_t first = 0; first < 3; first++) {
        for (size_t i = 0; i < 3; i++) {
            lock(&mutexes[i]);
        }
        for (size_t i = first; i < first + 3; i++) {
            CHECK_EQ(call_in_fiber(try_lock, &mutexes[i % 3]), -ETIMEDOUT);
            unlock(&mutexes[i % 3]);
            CHECK_OK(call_in_fiber(try_lock, &mutexes[i % 3]));
        }
    }
}

TEST(mutex_that_is_null_is_invalid)
{
    CHECK_EQ(weft_mutex_lock_until(NULL, WEFT_NO_WAIT), -EINVAL);
}

TEST(mutex_locked_twice_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    lock(&mutex);
    test_expect_panic("main", "twice");
    lock(&mutex);
}

TEST(mutex_tried_twice_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    lock(&mutex);
    test_expect_panic("main", "twice");
    try_lock(&mutex);
}

TEST(mutex_unlocked_by_another_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT_RECURSIVE;
    lock(&mutex);
    lock(&mutex);
    test_expect_panic("helper", "non-owner");
    call_in_fiber(unlock, &mutex);
}

TEST(mutex_unlocked_twice_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    lock(&mutex);
    unlock(&mutex);
    test_expect_panic("main", "non-owner");
    unlock(&mutex);
}

#if WEFT_CHECKS
TEST(mutex_held_at_exit_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    test_expect_panic("helper", "holding a mutex");
    call_in_fiber(lock, &mutex);
}

#if WEFT_PORT_HAS_ISRS
TEST_PLAIN(mutex_locked_in_an_interrupt_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    test_expect_panic(NULL, "mutex");
    call_in_interrupt(lock, &mutex);
}
#endif

TEST(mutex_locked_in_a_callback_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    test_expect_panic(NULL, "mutex");
    call_in_callback(lock, &mutex);
}

TEST(mutex_unlocked_in_a_callback_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    lock(&mutex);
    test_expect_panic(NULL, "non-owner");
    call_in_callback(unlock, &mutex);
}
#endif
