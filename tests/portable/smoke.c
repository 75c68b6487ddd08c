#include "harness.h"

static void *mark_twice(void *mark)
{
    test_mark((char)AS_NUMBER(mark));
    weft_yield();
    test_mark((char)AS_NUMBER(mark));
    return mark;
}

TEST(yield_goes_round_in_order)
{
    weft_fiber_t a = test_spawn(mark_twice, AS_POINTER('a'), 0);
    weft_fiber_t b = test_spawn(mark_twice, AS_POINTER('b'), 0);
    CHECK_EQ(test_join(a), 'a');
    CHECK_EQ(test_join(b), 'b');
    CHECK_ORDER("abab");
}

TEST(sleep_is_never_early)
{
    uint64_t start = weft_now();
    CHECK_OK(weft_sleep(2000));
    CHECK(weft_now() - start >= 2000);
}

TEST(mutex_locked_twice_panics)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    test_expect_panic("main", "twice");
    weft_mutex_lock(&mutex);
}
