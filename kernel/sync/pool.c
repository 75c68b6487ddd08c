#include "../core/wait.h"

#include <limits.h>
#include <weft/pool.h>

_Static_assert(sizeof(struct weft_free_block_) <= WEFT_POOL_ALIGN, "the smallest block holds it");

/* Says whether the block at `offset` is allocated. It is first written when that block is carved.
 */
WEFT_INLINE bool *mark_of(const weft_pool_t *pool, size_t offset)
{
    return (bool *)pool->end_ + offset / pool->block_size_;
}

int weft_pool_init(weft_pool_t *pool, void *memory, size_t size, size_t bytes)
{
    if (pool == NULL || memory == NULL || (uintptr_t)memory % WEFT_POOL_ALIGN != 0 || bytes == 0 ||
        bytes > SIZE_MAX / 2 || size < WEFT_POOL_SIZE(1, bytes)) {
        return -WEFT_EINVAL;
    }
    size_t count = size / WEFT_POOL_SIZE(1, bytes);
    count = count < INT_MAX ? count : INT_MAX;
    size_t block_size = WEFT_ROUND_UP(bytes, WEFT_POOL_ALIGN);
    *pool = (weft_pool_t){
        .blocks_ = memory, .block_size_ = block_size, .end_ = (char *)memory + count * block_size};
    return (int)count;
}

void *weft_pool_carve_(weft_pool_t *pool)
{
    size_t offset = pool->carved_;
    if (offset == (uintptr_t)pool->end_ - (uintptr_t)pool->blocks_) {
        pool->queue_.kind = WEFT_WAIT_POOL;
        return NULL;
    }
    *mark_of(pool, offset) = true;
    WEFT_PUBLISH(pool->carved_, offset + pool->block_size_);
    return pool->blocks_ + offset;
}

WEFT_INLINE void put(weft_pool_t *pool, void *block, bool *in_use)
{
    *(struct weft_free_block_ *)block = (struct weft_free_block_){pool->free_, in_use};
    pool->free_ = block;
    *in_use = false;
}

/* Releases the lock. For a block that is free already, or that a fiber may be waiting for. */
static WEFT_NOINLINE int hand_over(weft_pool_t *pool, void *block, bool *in_use, weft_key_t key)
{
    if (!*in_use) {
        weft_port_unlock(key);
        return -WEFT_EINVAL;
    }
    const struct weft_waiter *waiter = weft_waitq_wake_one(&pool->queue_, key);
    if (waiter != NULL) {
        *(void **)waiter->data = block;
    } else {
        put(pool, block, in_use);
    }
    weft_waitq_unlock(&pool->queue_, key);
    return 0;
}

int weft_pool_free(weft_pool_t *pool, void *block)
{
    if (WEFT_UNLIKELY(pool == NULL)) {
        return -WEFT_EINVAL;
    }
    size_t offset = (uintptr_t)block - (uintptr_t)pool->blocks_;
    if (WEFT_UNLIKELY(offset >= WEFT_PEEK(pool->carved_) || offset % pool->block_size_ != 0)) {
        return -WEFT_EINVAL;
    }
    bool *in_use = mark_of(pool, offset);
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    if (WEFT_UNLIKELY(!*in_use || pool->queue_.first != NULL)) {
        return hand_over(pool, block, in_use, key);
    }
    put(pool, block, in_use);
    weft_port_unlock(key);
    return 0;
}
