/* Stacks and stack pools. `bytes` is what the fiber's own code may use: each port adds the control
 * block, the guard and what its platform needs, so one source runs everywhere. */
#ifndef WEFT_STACK_H
#define WEFT_STACK_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct weft_stack_pool {
    /* Reached through pointers so that a program without pools links none of their code. */
    int (*take_)(struct weft_stack_pool *pool, size_t bytes, struct weft_fiber **out);
    void (*put_)(struct weft_stack_pool *pool, struct weft_fiber *fiber);
    char *memory_;
    size_t slot_size_;
    size_t usable_;
    size_t count_;
    size_t carved_; /* slots that have ever been used, and so have a guard */
    size_t in_use_;
    struct weft_fiber *free_;
    weft_lock_t lock_;
} weft_stack_pool_t;

/* The memory that a stack with `bytes` usable takes. */
#define WEFT_STACK_SIZE(bytes)                                                                     \
    WEFT_ROUND_UP((size_t)(bytes) + WEFT_PORT_STACK_OVERHEAD, WEFT_PORT_STACK_ALIGN)

/* Defines a static stack. Use: {.stack = name, .stack_size = sizeof name}. */
#define WEFT_STACK(name, bytes)                                                                    \
    static char name[WEFT_STACK_SIZE(bytes)] __attribute__((aligned(WEFT_PORT_STACK_ALIGN)))

/* Defines a static pool of `count` stacks. Use: {.pool = &name}. */
#define WEFT_STACK_POOL(name, count, bytes)                                                        \
    static char name##_stacks_[(size_t)(count)*WEFT_STACK_SIZE(bytes)]                             \
        __attribute__((aligned(WEFT_PORT_STACK_ALIGN)));                                           \
    static weft_stack_pool_t name = {weft_stack_pool_take_,                                        \
                                     weft_stack_pool_put_,                                         \
                                     name##_stacks_,                                               \
                                     WEFT_STACK_SIZE(bytes),                                       \
                                     WEFT_STACK_SIZE(bytes) - WEFT_PORT_STACK_OVERHEAD,            \
                                     (count),                                                      \
                                     0,                                                            \
                                     0,                                                            \
                                     NULL,                                                         \
                                     WEFT_ZERO}

/* The memory, at any address, from which weft_stack_pool_init cuts `count` stacks. */
#define WEFT_STACK_POOL_SIZE(count, bytes)                                                         \
    ((size_t)(count)*WEFT_STACK_SIZE(bytes) + WEFT_PORT_STACK_ALIGN - 1U)

/* The overhead is the caller's, as in the macros: it depends on the compiler. */
int weft_stack_pool_init_(weft_stack_pool_t *pool, void *memory, size_t size, size_t bytes,
                          size_t overhead);

/* Anywhere. Cuts `memory` into stacks with `bytes` usable and returns how many, or -EINVAL if none
 * fits. */
WEFT_INLINE int weft_stack_pool_init(weft_stack_pool_t *pool, void *memory, size_t size,
                                     size_t bytes)
{
    return weft_stack_pool_init_(pool, memory, size, bytes, WEFT_PORT_STACK_OVERHEAD);
}

/* Not in an ISR. Removes the guards, after which the memory is the caller's again. -EBUSY while a
 * fiber has one of the stacks. */
int weft_stack_pool_destroy(weft_stack_pool_t *pool);

/* Names the pool for fibers whose options give no stack and no pool. NULL names none. The
 * simulator uses its built-in pool until this is called, and Linux always does. */
void weft_stack_pool_set_default(weft_stack_pool_t *pool);

int weft_stack_pool_take_(weft_stack_pool_t *pool, size_t bytes, struct weft_fiber **out);
void weft_stack_pool_put_(weft_stack_pool_t *pool, struct weft_fiber *fiber);

WEFT_END_C

#endif
