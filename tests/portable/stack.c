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

struct deep_waits {
    weft_mutex_t taken;
    weft_mutex_t own;
    weft_cond_t cond;
    weft_case_t choice;
};

/* The deepest calls into the kernel must fit below all that the fiber itself may use. */
static void *fill_stack(void *arg)
{
    struct deep_waits *waits = arg;
    char own[TEST_STACK_BYTES - 64];
    poison(own, sizeof own);
    weft_mutex_lock(&waits->own);
    for (int i = 0; i < 40; i++) {
        int expected = i == 0 ? -ETIMEDOUT : -ECANCELED;
        CHECK(weft_mutex_lock_until(&waits->taken, weft_at(1)) == expected);
        CHECK(weft_cond_wait(&waits->cond, &waits->own, weft_at(1)) == expected);
        CHECK(weft_select(&waits->choice, 1, weft_at(1)) == expected);
        weft_shutdown(weft_self(), true);
    }
    weft_mutex_unlock(&waits->own);
    return AS_POINTER(is_poisoned(own, sizeof own));
}

TEST(stack_has_the_bytes_that_were_asked_for)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    struct deep_waits waits = {.choice = weft_case_take(&sem)};
    weft_mutex_lock(&waits.taken);
    CHECK_EQ(test_join(test_spawn(fill_stack, &waits, 1)), true);
    weft_mutex_unlock(&waits.taken);
}

/* An overflow inside a sanitizer's runtime may find its locks held. */
#if WEFT_CHECKS && !(defined(TEST_SANITIZED) && TEST_SANITIZED)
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
    CHECK_EQ(weft_stack_pool_destroy(NULL), -EINVAL);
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
