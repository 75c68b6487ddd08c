#include "support.h"

#define BLOCKS 3
#define BYTES 11

WEFT_POOL(static_pool, BLOCKS, BYTES);

static void *allocate(weft_pool_t *pool)
{
    void *block = NULL;
    CHECK_OK(weft_pool_alloc(pool, &block, WEFT_NO_WAIT));
    return block;
}

static void check_exhausted(weft_pool_t *pool)
{
    void *block = pool;
    CHECK_EQ(weft_pool_alloc(pool, &block, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK(block == NULL);
}

static void use_every_block_twice(weft_pool_t *pool)
{
    for (size_t round = 0; round < 2; round++) {
        void *blocks[BLOCKS];
        for (size_t i = 0; i < BLOCKS; i++) {
            blocks[i] = allocate(pool);
            CHECK_EQ((uintptr_t)blocks[i] % _Alignof(max_align_t), 0);
            poison(blocks[i], BYTES);
        }
        check_exhausted(pool);
        for (size_t i = 1; i <= BLOCKS; i++) {
            CHECK(is_poisoned(blocks[i % BLOCKS], BYTES));
            CHECK_OK(weft_pool_free(pool, blocks[i % BLOCKS]));
        }
    }
}

TEST_PLAIN(pool_gives_aligned_blocks_that_do_not_overlap)
{
    use_every_block_twice(&static_pool);

    _Alignas(WEFT_POOL_ALIGN) char memory[WEFT_POOL_SIZE(BLOCKS, BYTES) + 4];
    poison(memory, sizeof memory);
    weft_pool_t pool;
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory - 5, BYTES), BLOCKS - 1);
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory - 4, BYTES), BLOCKS);
    use_every_block_twice(&pool);
    CHECK(is_poisoned(memory + sizeof memory - 4, 4));
}

static int await_block(void *block)
{
    return weft_pool_alloc(&static_pool, block, WEFT_FOREVER);
}

TEST(pool_hands_a_freed_block_to_the_waiter)
{
    void *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = allocate(&static_pool);
    }
    void *received[] = {blocks, blocks};
    weft_fiber_t loser = park_call(await_block, &received[0], 0, 0);
    weft_fiber_t waiter = park_call(await_block, &received[1], 0, 0);
    CHECK_OK(weft_interrupt(loser, EINTR));
    CHECK_OK(weft_pool_free(&static_pool, blocks[1]));
    check_exhausted(&static_pool);
    CHECK_EQ(test_join(loser), -EINTR);
    CHECK_OK(test_join(waiter));
    CHECK(received[0] == NULL && received[1] == blocks[1]);
    CHECK_OK(weft_pool_free(&static_pool, received[1]));
}

TEST(pool_frees_only_its_allocated_blocks)
{
    _Alignas(WEFT_POOL_ALIGN) char memory[WEFT_POOL_SIZE(BLOCKS, BYTES)];
    poison(memory, sizeof memory);
    weft_pool_t pool;
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory, BYTES), BLOCKS);
    char *block = allocate(&pool);
    for (char *other = memory; other != memory + sizeof memory; other++) {
        CHECK(other == block || weft_pool_free(&pool, other) == -EINVAL);
    }
    CHECK_EQ(weft_pool_free(&pool, NULL), -EINVAL);
    CHECK_EQ(weft_pool_free(&static_pool, block), -EINVAL);
    CHECK_OK(weft_pool_free(&pool, block));
    CHECK_EQ(weft_pool_free(&pool, block), -EINVAL);
    use_every_block_twice(&pool);
}

TEST(pool_refuses_bad_arguments)
{
    _Alignas(WEFT_POOL_ALIGN) char memory[WEFT_POOL_SIZE(2, BYTES)];
    weft_pool_t pool = {0};
    void *block;
    CHECK_EQ(weft_pool_init(NULL, memory, sizeof memory, BYTES), -EINVAL);
    CHECK_EQ(weft_pool_init(&pool, NULL, sizeof memory, BYTES), -EINVAL);
    CHECK_EQ(weft_pool_init(&pool, memory + 1, sizeof memory - 1, BYTES), -EINVAL);
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory, 0), -EINVAL);
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory, sizeof memory), -EINVAL);
    CHECK_EQ(weft_pool_init(&pool, memory, sizeof memory, SIZE_MAX), -EINVAL);
    CHECK_EQ(weft_pool_alloc(NULL, &block, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_pool_alloc(&static_pool, NULL, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_pool_free(NULL, memory), -EINVAL);
    CHECK_EQ(weft_pool_free(&pool, memory), -EINVAL);
}
