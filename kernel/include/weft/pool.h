/* Pools of fixed-size blocks in the caller's memory. A free hands its block to the first waiter. */
#ifndef WEFT_POOL_H
#define WEFT_POOL_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_;
    char *blocks_; /* followed by a byte a block that says whether it is allocated */
    size_t block_size_;
    size_t count_;
    size_t carved_; /* blocks that have ever been allocated */
    void *free_;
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
                               (count),                                                            \
                               0,                                                                  \
                               NULL}

/* Cuts `memory` into blocks of `bytes` and returns how many. -EINVAL if none fits or if `memory`
 * is not aligned to WEFT_POOL_ALIGN. */
int weft_pool_init(weft_pool_t *pool, void *memory, size_t size, size_t bytes);

/* 0, -ETIMEDOUT, or -code when interrupted. `*block` is NULL after a failure. */
int weft_pool_alloc(weft_pool_t *pool, void **block, weft_deadline_t deadline);

/* Anywhere. -EINVAL unless `block` is an allocated block of this pool. */
int weft_pool_free(weft_pool_t *pool, void *block);

WEFT_END_C

#endif
