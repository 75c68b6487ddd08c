/* Pools of fixed-size blocks in the caller's memory. A free hands its block to the first waiter. */
#ifndef WEFT_POOL_H
#define WEFT_POOL_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

/* A free block starts with this. */
struct __attribute__((may_alias)) weft_free_block_ {
    struct weft_free_block_ *next;
    bool *in_use;
};

typedef struct {
    struct weft_waitq queue_;
    char *blocks_;
    size_t block_size_;
    char *end_;     /* of the blocks; for each, a byte follows that says whether it is in use */
    size_t carved_; /* the bytes of the blocks that have ever been allocated */
    struct weft_free_block_ *free_;
} weft_pool_t;

/* Every block is aligned for any type. */
#define WEFT_POOL_ALIGN __BIGGEST_ALIGNMENT__

/* The memory for `count` blocks of `bytes` each. */
#define WEFT_POOL_SIZE(count, bytes)                                                               \
    ((size_t)(count) * (WEFT_ROUND_UP((size_t)(bytes), WEFT_POOL_ALIGN) + 1U))

/* Defines a static pool with its memory. */
#define WEFT_POOL(name, count, bytes)                                                              \
    static char name##_blocks_[WEFT_POOL_SIZE(count, bytes)]                                       \
        __attribute__((aligned(WEFT_POOL_ALIGN)));                                                 \
    static weft_pool_t name = {WEFT_WAITQ_INIT,                                                    \
                               name##_blocks_,                                                     \
                               WEFT_ROUND_UP((size_t)(bytes), WEFT_POOL_ALIGN),                    \
                               &name##_blocks_[WEFT_POOL_SIZE(count, bytes) - (count)],            \
                               0,                                                                  \
                               NULL}

/* Cuts `memory` into blocks of `bytes` and returns how many. -EINVAL if none fits or if `memory`
 * is not aligned to WEFT_POOL_ALIGN. */
int weft_pool_init(weft_pool_t *pool, void *memory, size_t size, size_t bytes);

/* Under the pool's lock. A block that has never been allocated, or NULL. */
void *weft_pool_carve_(weft_pool_t *pool);

/* 0, -ETIMEDOUT, or -code when interrupted. `*block` is NULL after a failure. */
WEFT_INLINE int weft_pool_alloc(weft_pool_t *pool, void **block, weft_deadline_t deadline)
{
    if (WEFT_UNLIKELY(pool == NULL || block == NULL)) {
        return -WEFT_EINVAL;
    }
    if (weft_deadline_misplaced(deadline)) {
        *block = NULL;
        return -WEFT_EPERM;
    }
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    struct weft_free_block_ *first = pool->free_;
    if (WEFT_UNLIKELY(first == NULL)) {
        *block = weft_pool_carve_(pool);
        if (*block == NULL) {
            return weft_wait_until(&pool->queue_, key, deadline, block);
        }
    } else {
        struct weft_free_block_ links = *first;
        pool->free_ = links.next;
        *links.in_use = true;
        *block = first;
    }
    weft_port_unlock(key);
    return 0;
}

/* Anywhere. -EINVAL unless `block` is an allocated block of this pool. */
int weft_pool_free(weft_pool_t *pool, void *block);

WEFT_END_C

#endif
