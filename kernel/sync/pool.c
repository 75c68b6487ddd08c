#include "../core/wait.h"

#include <limits.h>
#include <weft/pool.h>

/* Each is first written when its block is carved. */
static char *allocated_mark(const weft_pool_t *pool, size_t index)
{
    return pool->blocks_ + pool->count_ * pool->block_size_ + index;
}

/* A free block starts with this. */
struct __attribute__((may_alias)) free_block {
    struct free_block *next;
    size_t index;
};
_Static_assert(sizeof(struct free_block) <= WEFT_POOL_ALIGN, "the smallest block holds the links");

int weft_pool_init(weft_pool_t *pool, void *memory, size_t size, size_t bytes)
{
    if (pool == NULL || memory == NULL || (uintptr_t)memory % WEFT_POOL_ALIGN != 0 || bytes == 0 ||
        bytes > SIZE_MAX / 2 || size < WEFT_POOL_SIZE(1, bytes)) {
        return -WEFT_EINVAL;
    }
    size_t count = size / WEFT_POOL_SIZE(1, bytes);
    *pool = (weft_pool_t){.blocks_ = memory,
                          .block_size_ = WEFT_ROUND_UP(bytes, WEFT_POOL_ALIGN),
                          .count_ = count < INT_MAX ? count : INT_MAX};
    return (int)pool->count_;
}

int weft_pool_alloc(weft_pool_t *pool, void **block, weft_deadline_t deadline)
{
    if (pool == NULL || block == NULL) {
        return -WEFT_EINVAL;
    }
    *block = NULL;
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    if (pool->free_ == NULL && pool->carved_ == pool->count_) {
        pool->queue_.kind = WEFT_WAIT_POOL;
        return weft_wait_until(&pool->queue_, key, deadline, block);
    }
    const struct free_block *first = pool->free_;
    size_t index;
    if (first != NULL) {
        pool->free_ = first->next;
        index = first->index;
    } else {
        index = pool->carved_++;
    }
    *allocated_mark(pool, index) = 1;
    *block = pool->blocks_ + index * pool->block_size_;
    weft_port_unlock(key);
    return 0;
}

int weft_pool_free(weft_pool_t *pool, void *block)
{
    if (pool == NULL || pool->block_size_ == 0) {
        return -WEFT_EINVAL;
    }
    size_t offset = (uintptr_t)block - (uintptr_t)pool->blocks_;
    size_t index = offset / pool->block_size_;
    if (index * pool->block_size_ != offset) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    char *mark = index < pool->carved_ ? allocated_mark(pool, index) : NULL;
    if (mark == NULL || *mark == 0) {
        weft_port_unlock(key);
        return -WEFT_EINVAL;
    }
    const struct weft_waiter *waiter = weft_waitq_wake_one(&pool->queue_, key);
    if (waiter != NULL) {
        *(void **)waiter->data = block;
    } else {
        *mark = 0;
        *(struct free_block *)block = (struct free_block){pool->free_, index};
        pool->free_ = block;
    }
    weft_waitq_unlock(&pool->queue_, key);
    return 0;
}
