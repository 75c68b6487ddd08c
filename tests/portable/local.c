#include "support.h"

static weft_local_t keys[2];

static int get_first(void *unused)
{
    (void)unused;
    return (int)AS_NUMBER(weft_local_get(&keys[0]));
}

static int set_first(void *value)
{
    return weft_local_set(&keys[0], value);
}

static int keep_own_value(void *value)
{
    CHECK_EQ(get_first(NULL), 0);
    CHECK_OK(set_first(value));
    CHECK(weft_local_get(&keys[1]) == NULL);
    CHECK_OK(weft_local_set(&keys[1], keys));
    weft_yield();
    return get_first(NULL);
}

TEST(local_values_are_per_fiber_and_start_as_null)
{
    CHECK_EQ(keep_own_value(AS_POINTER(9)), 9);
    for (int round = 0; round < TEST_FIBERS; round++) {
        weft_fiber_t first = start_call(keep_own_value, AS_POINTER(1), 0, 0);
        weft_fiber_t second = start_call(keep_own_value, AS_POINTER(2), 0, 0);
        CHECK_EQ(test_join(first), 1);
        CHECK_EQ(test_join(second), 2);
    }
    CHECK_EQ(call_in_interrupt(get_first, NULL), 0);
    CHECK_EQ(call_in_callback(get_first, NULL), 0);
    CHECK_EQ(get_first(NULL), 9);
}

static void sleep_and_mark(void *mark)
{
    CHECK_EQ(get_first(NULL), 0);
    CHECK_OK(weft_sleep(SHORT_US));
    mark_argument(mark);
}

static int replace_and_exit(void *value)
{
    CHECK_OK(set_first(AS_POINTER('x')));
    CHECK_OK(set_first(value));
    weft_exit(AS_POINTER(5));
}

TEST(local_destructor_gets_the_last_value_before_the_joiner_wakes)
{
    keys[0] = (weft_local_t)WEFT_LOCAL_INIT(sleep_and_mark);
    CHECK_OK(call_in_fiber(set_first, AS_POINTER('a')));
    CHECK_ORDER("a");
    CHECK_EQ(call_in_fiber(replace_and_exit, AS_POINTER('b')), 5);
    CHECK_EQ(call_in_fiber(replace_and_exit, NULL), 5);
    CHECK_ORDER("b");
}

static void set_again(void *mark)
{
    mark_argument(mark);
    CHECK_OK(set_first(AS_POINTER(AS_NUMBER(mark) + 1)));
}

TEST(local_destructors_run_for_four_rounds)
{
    weft_local_init(&keys[0], set_again);
    CHECK_OK(call_in_fiber(set_first, AS_POINTER('1')));
    CHECK_ORDER("1234");
}

static void unlock(void *mutex)
{
    weft_mutex_unlock(mutex);
}

static int lock_until_exit(void *mutex)
{
    weft_mutex_lock(mutex);
    return set_first(mutex);
}

TEST(local_destructor_may_unlock_a_mutex)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_local_init(&keys[0], unlock);
    CHECK_OK(call_in_fiber(lock_until_exit, &mutex));
    CHECK_OK(lock_and_unlock(&mutex));
}

TEST(local_keys_run_out_cleanly)
{
    weft_local_t many[WEFT_LOCAL_KEYS + 1] = {0};
    for (size_t i = 0; i <= WEFT_LOCAL_KEYS; i++) {
        CHECK_EQ(weft_local_set(&many[i], &many[i]), i < WEFT_LOCAL_KEYS ? 0 : -ENOMEM);
    }
    for (size_t i = 0; i <= WEFT_LOCAL_KEYS; i++) {
        CHECK(weft_local_get(&many[i]) == (i < WEFT_LOCAL_KEYS ? &many[i] : NULL));
    }
    CHECK_EQ(weft_local_set(NULL, many), -EINVAL);
}
