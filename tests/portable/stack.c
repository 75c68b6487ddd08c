#include "support.h"

static void *measure_misalignment(void *unused)
{
    (void)unused;
    max_align_t local;
    void *volatile address = &local; /* or the compiler would assume the answer */
    weft_yield();
    return AS_POINTER((uintptr_t)address % _Alignof(max_align_t));
}

TEST(stack_of_any_size_at_any_address_is_aligned)
{
    for (size_t skew = 1; skew < 20; skew++) {
        size_t tail = 1 + skew * 7 % 23;
        poison(scratch, sizeof scratch);
        weft_options_t options = {.stack = scratch + skew,
                                  .stack_size = sizeof scratch - skew - tail,
                                  .arg_size = skew % 3,
                                  .joinable = true};
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, measure_misalignment, "ab", &options));
        CHECK_EQ(test_join(fiber), 0);
        CHECK(is_poisoned(scratch, skew));
        CHECK(is_poisoned(scratch + sizeof scratch - tail, tail));
    }
}

/* The deepest calls into the kernel must fit on top of what the fiber itself may use. */
static void *fill_stack(void *mutex)
{
    char own[TEST_STACK_BYTES - 48];
    poison(own, sizeof own);
    CHECK_EQ(weft_mutex_lock_until(mutex, weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK_OK(weft_shutdown(weft_self(), true));
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(weft_mutex_lock_until(mutex, WEFT_FOREVER), -ECANCELED);
    }
    return AS_POINTER(is_poisoned(own, sizeof own));
}

TEST(stack_has_the_bytes_that_were_asked_for)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    CHECK_EQ(test_join(test_spawn(fill_stack, &mutex, 1)), true);
    weft_mutex_unlock(&mutex);
}

#if WEFT_CHECKS
/* It yields at each level, for cores that can only check at a switch. */
static void *recurse(void *caller_frame)
{
    char frame[16];
    poison(frame, sizeof frame);
    weft_yield();
    if (is_poisoned(frame, sizeof frame)) {
        recurse(frame);
    }
    return AS_POINTER(is_poisoned(caller_frame, 1));
}

TEST(stack_overflow_names_the_fiber)
{
    weft_options_t options = {
        .name = "greedy", .stack = scratch + SCRATCH_STACK_SIZE, .stack_size = SCRATCH_STACK_SIZE};
    test_expect_panic("greedy", "overflow");
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, recurse, scratch, &options));
    while (weft_yield_to(fiber) == 0) {
    }
}
#endif

TEST(stack_pool_runs_out_and_recovers)
{
    weft_stack_pool_t pool;
    CHECK_EQ(weft_stack_pool_init(&pool, scratch, sizeof scratch, SCRATCH_BYTES), 2);
    weft_options_t options = {.pool = &pool, .stack_size = SCRATCH_BYTES};
    for (int round = 0; round < 3; round++) {
        CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('a'), &options));
        CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('b'), &options));
        CHECK_EQ(weft_spawn(NULL, mark_argument, AS_POINTER('c'), &options), -ENOMEM);
        weft_yield();
        CHECK_ORDER("ab");
    }
    CHECK_OK(weft_stack_pool_destroy(&pool));
}

TEST(stack_pool_size_is_enough_at_any_address)
{
    size_t size = WEFT_STACK_POOL_SIZE(1, SCRATCH_BYTES);
    for (size_t skew = 0; skew < 10; skew++) {
        weft_stack_pool_t pool;
        CHECK_EQ(weft_stack_pool_init(&pool, scratch + skew, size, SCRATCH_BYTES), 1);
        weft_options_t options = {.pool = &pool, .joinable = true};
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, measure_misalignment, NULL, &options));
        CHECK_EQ(test_join(fiber), 0);
        CHECK_OK(weft_stack_pool_destroy(&pool));
    }
}

TEST(stack_pool_gives_its_memory_back_once_unused)
{
    weft_stack_pool_t pool;
    CHECK_EQ(weft_stack_pool_init(&pool, scratch, sizeof scratch, SCRATCH_BYTES), 2);
    weft_options_t options = {.pool = &pool, .joinable = true};
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, return_argument, NULL, &options));
    weft_yield();
    CHECK_EQ(weft_stack_pool_destroy(&pool), -EBUSY);
    test_join(fiber);
    CHECK_OK(weft_stack_pool_destroy(&pool));
    poison(scratch, sizeof scratch);
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), -ENOMEM);
    CHECK(is_poisoned(scratch, sizeof scratch));
}

TEST(stack_pool_refuses_bad_arguments)
{
    weft_stack_pool_t pool;
    CHECK_EQ(weft_stack_pool_init(NULL, scratch, sizeof scratch, SCRATCH_BYTES), -EINVAL);
    CHECK_EQ(weft_stack_pool_init(&pool, NULL, sizeof scratch, SCRATCH_BYTES), -EINVAL);
    CHECK_EQ(weft_stack_pool_init(&pool, scratch + 1, 2, SCRATCH_BYTES), -EINVAL);
    CHECK_EQ(weft_stack_pool_init(&pool, scratch, SCRATCH_STACK_SIZE - 1, SCRATCH_BYTES), -EINVAL);
    CHECK_EQ(weft_stack_pool_init(&pool, scratch, sizeof scratch, SIZE_MAX), -EINVAL);
}

TEST(stack_comes_from_the_default_pool_without_options)
{
    weft_stack_pool_set_default(test_pool);
    CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('a'), NULL));
    CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('b'), &(weft_options_t){0}));
    weft_yield();
    CHECK_ORDER("ab");
}
