/* What the ports on a Linux host share: stacks, their guards, and the report of an overflow. */
#ifndef WEFT_HOST_H
#define WEFT_HOST_H

#include "checkers.h"

/* Not errno itself, whose address a compiler may keep across a migration. */
int *weft_errno(void);

/* Makes a libc call that returns -1 on failure. Gives its result or -errno, and leaves errno be. */
#define WEFT_SYS(call)                                                                             \
    __extension__({                                                                                \
        int *errno_ = weft_errno();                                                                \
        int saved_ = *errno_;                                                                      \
        __auto_type result_ = (call);                                                              \
        result_ = result_ == -1 ? -*errno_ : result_;                                              \
        *errno_ = saved_;                                                                          \
        result_;                                                                                   \
    })

/* Makes whole pages inaccessible. Negative, -ENOMEM, when it cannot. */
int weft_guard_install(char *pages, size_t size);

/* The guard of a stack in the caller's memory. */
int weft_guard_stack(struct weft_fiber *fiber, char *memory);
void weft_unguard_stack(struct weft_fiber *fiber);

/* The guard of a stack of the built-in pool; others have one page. It is wider than a page because
 * libc and other libraries may be built without stack probes. */
#define WEFT_BUILTIN_GUARD (4 * WEFT_PAGE)

/* Usable sizes are powers of two from 64 KiB. */
#define WEFT_STACK_CLASSES 17U

/* The free stacks of one class that one vCPU keeps to itself: up to two batches. */
struct weft_stack_cache {
    struct weft_fiber *loose;
    struct weft_fiber *batch;
    unsigned loose_count;
};

extern weft_stack_pool_t weft_builtin_pool;

/* The port supplies the calling vCPU's caches, one a class. */
WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void);

/* Makes a vCPU's free stacks common. */
void weft_stacks_flush(struct weft_stack_cache *caches);

/* Gives back the pages of some common stacks that have been free since before `before`, on the
 * clock of weft_now. Returns since when the oldest that is left has been, or UINT64_MAX. */
uint64_t weft_stacks_trim(uint64_t before);

/* Between these two, an overflow on the calling thread is a panic. `*memory` starts as NULL, and
 * keeps the signal stack for the next use. */
int weft_overflow_watch(char **memory);
void weft_overflow_unwatch(const char *memory);

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void)
{
    return &weft_builtin_pool;
}

WEFT_INLINE int weft_port_stack_guard(struct weft_fiber *fiber, char *memory)
{
    return weft_guard_stack(fiber, memory);
}

WEFT_INLINE void weft_port_stack_unguard(struct weft_fiber *fiber)
{
    weft_unguard_stack(fiber);
}

WEFT_INLINE void weft_port_stack_inspect(struct weft_fiber *fiber)
{
    if (weft_memory_is_checked()) {
        weft_checkers_excuse_block(fiber);
    }
    WEFT_HOST_TAP(inspect, fiber);
}

WEFT_INLINE void weft_port_stack_shelve(struct weft_fiber *fiber)
{
    WEFT_HOST_TAP(shelve, fiber);
    if (weft_memory_is_checked()) {
        weft_checkers_close_stack(fiber);
    }
}

WEFT_INLINE int weft_port_stack_unshelve(struct weft_fiber *fiber)
{
    if (weft_memory_is_checked()) {
        weft_checkers_open_stack(fiber);
    }
    return 0;
}

#endif
