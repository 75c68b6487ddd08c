/* Pools of stacks in the caller's memory. A free stack keeps its guard. */
#include "../core/fiber.h"

#include <limits.h>

int weft_stack_pool_init_(weft_stack_pool_t *pool, void *memory, size_t size, size_t bytes,
                          size_t overhead)
{
    if (pool == NULL || memory == NULL || bytes > SIZE_MAX / 2) {
        return -WEFT_EINVAL;
    }
    size_t slot_size = WEFT_ROUND_UP(bytes + overhead, WEFT_PORT_STACK_ALIGN);
    size_t skipped = -(uintptr_t)memory % WEFT_PORT_STACK_ALIGN;
    size_t count = size > skipped ? (size - skipped) / slot_size : 0;
    count = count < INT_MAX ? count : INT_MAX;
    if (count == 0) {
        return -WEFT_EINVAL;
    }
    *pool = (weft_stack_pool_t){.take_ = weft_stack_pool_take_,
                                .put_ = weft_stack_pool_put_,
                                .memory_ = (char *)memory + skipped,
                                .slot_size_ = slot_size,
                                .usable_ = slot_size - overhead,
                                .count_ = count};
    return (int)count;
}

/* Under the pool's lock. */
static int carve(weft_stack_pool_t *pool)
{
    if (pool->carved_ == pool->count_) {
        return -WEFT_ENOMEM;
    }
    char *slot = pool->memory_ + pool->carved_ * pool->slot_size_;
    struct weft_fiber *fiber = weft_fiber_place(slot + pool->slot_size_);
    int error = weft_port_stack_guard(fiber, slot);
    if (error == 0) {
        pool->carved_++;
        fiber->pool = pool;
        fiber->next_free = NULL;
        pool->free_ = fiber;
    }
    return error;
}

int weft_stack_pool_take_(weft_stack_pool_t *pool, size_t bytes, struct weft_fiber **out)
{
    if (bytes > pool->usable_) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&pool->lock_);
    int error = pool->free_ != NULL ? weft_port_stack_unshelve(pool->free_) : carve(pool);
    if (error == 0) {
        *out = pool->free_;
        pool->free_ = pool->free_->next_free;
        pool->in_use_++;
    }
    weft_port_unlock(key);
    return error;
}

void weft_stack_pool_put_(weft_stack_pool_t *pool, struct weft_fiber *fiber)
{
    weft_port_stack_shelve(fiber);
    weft_key_t key = weft_port_lock(&pool->lock_);
    fiber->next_free = pool->free_;
    pool->free_ = fiber;
    pool->in_use_--;
    weft_port_unlock(key);
}

int weft_stack_pool_destroy(weft_stack_pool_t *pool)
{
    if (weft_port_in_isr()) {
        return -WEFT_EPERM;
    }
    if (pool == NULL) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&pool->lock_);
    bool busy = pool->in_use_ != 0;
    if (!busy) {
        for (; pool->free_ != NULL; pool->free_ = pool->free_->next_free) {
            weft_port_stack_unguard(pool->free_);
        }
        pool->carved_ = 0;
        pool->count_ = 0;
    }
    weft_port_unlock(key);
    return busy ? -WEFT_EBUSY : 0;
}
