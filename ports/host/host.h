/* What the ports on a Linux host share: stacks, their guards, and the report of an overflow. */
#ifndef WEFT_HOST_H
#define WEFT_HOST_H

#include "checkers.h"

#include <pthread.h>

/* Not errno itself, whose address a compiler may keep across a migration. */
int *weft_errno(void);

/* Between these two, libc calls are no cancellation points, and what they do to errno is undone. */
struct weft_sys {
    int *error;
    int saved_error;
    int cancel_state;
};
struct weft_sys weft_sys_begin(void);

WEFT_INLINE void weft_sys_end(struct weft_sys call)
{
    *call.error = call.saved_error;
    if (call.cancel_state != PTHREAD_CANCEL_DISABLE) {
        pthread_setcancelstate(call.cancel_state, &call.cancel_state);
    }
}

/* Makes one such call, which returns -1 on failure. Gives its result or -errno. */
#define WEFT_SYS(call)                                                                             \
    __extension__({                                                                                \
        struct weft_sys sys_ = weft_sys_begin();                                                   \
        __auto_type result_ = (call);                                                              \
        result_ = result_ == -1 ? -*sys_.error : result_;                                          \
        weft_sys_end(sys_);                                                                        \
        result_;                                                                                   \
    })

/* A filter may kill for a system call that it does not expect, so optional ones ask first. */
bool weft_seccomp_may_filter(void);

/* qemu-user 7.2 enters a handler with its stack misaligned. */
#define WEFT_SIGNAL_HANDLER __attribute__((force_align_arg_pointer))

/* The guard of a stack in the caller's memory. */
int weft_guard_stack(struct weft_fiber *fiber, char *memory);
void weft_unguard_stack(struct weft_fiber *fiber);

/* Relaxed. Whether stale handles need weft_guard_examine_handle. */
extern bool weft_guard_hides_data __attribute__((visibility("hidden")));
bool weft_guard_examine_handle(weft_fiber_t handle);

/* The guard of a stack of the built-in pool; others have one page. It is wider than a page because
 * libc and other libraries may be built without stack probes. */
#define WEFT_BUILTIN_GUARD (4 * WEFT_PAGE)

/* Its usable sizes are powers of two, and a request is rounded up to one. A request for less than
 * WEFT_LEAST_STACK is a mistake on any port. */
#define WEFT_STACK_CLASSES 17U
#define WEFT_SMALLEST_STACK_SHIFT 16U
#define WEFT_SMALLEST_STACK ((size_t)1 << WEFT_SMALLEST_STACK_SHIFT)
#define WEFT_LARGEST_STACK (WEFT_SMALLEST_STACK << (WEFT_STACK_CLASSES - 1))
#define WEFT_DEFAULT_STACK ((size_t)256 * 1024)
#define WEFT_LEAST_STACK 128U

/* The free stacks of one class that one vCPU keeps to itself: up to two batches. */
struct weft_stack_cache {
    struct weft_fiber *loose;
    struct weft_fiber *batch;
    struct weft_stack_cache *next; /* of its class */
    unsigned room;                 /* for more loose ones */
    bool listed;
    bool in_use; /* by its vCPU, with no lock */
    bool wanted; /* by the holder of the pool's lock */
};

extern weft_stack_pool_t weft_builtin_pool;

/* The port supplies the calling vCPU's caches, one a class. */
WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void);

/* Makes a vCPU's free stacks common. */
void weft_stacks_flush(struct weft_stack_cache *caches);

/* Gives one free stack back to the system, from wherever it lies. False if there is none. */
bool weft_stacks_release(void);

/* Gives back one common stack, if any has been free since before `before` on the clock of
 * weft_now. Returns since when the oldest that is left has been, or UINT64_MAX. */
uint64_t weft_stacks_trim(uint64_t before);

/* Between these two, an overflow on the calling thread is a panic. `*memory` becomes the signal
 * stack, or NULL if the thread has its own. */
int weft_overflow_watch(char **memory);
void weft_overflow_unwatch(char *memory);

/* After that, with no lock held. Whoever has covered Weft's handler still has its address. */
void weft_overflow_stay_loaded_if_covered(void);

WEFT_INLINE void weft_port_unmask(weft_key_t key)
{
    weft_port_unlock(key);
}

WEFT_INLINE void weft_port_copy(void *to, const void *from, size_t size)
{
    __builtin_memcpy(to, from, size);
}

WEFT_INLINE int weft_port_stack_guard(struct weft_fiber *fiber, char *memory)
{
    return weft_guard_stack(fiber, memory);
}

WEFT_INLINE void weft_port_stack_unguard(struct weft_fiber *fiber)
{
    if (!WEFT_HOST_POSTPONE(fiber)) {
        weft_unguard_stack(fiber);
    }
}

WEFT_INLINE bool weft_host_stack_in_use(const struct weft_fiber *fiber)
{
    if (weft_memory_is_checked()) {
        weft_checkers_excuse_block(fiber);
    }
    return weft_fiber_looks_alive(fiber);
}

WEFT_INLINE bool weft_port_handle_is_readable(weft_fiber_t handle)
{
    bool is_plain = !WEFT_TSAN && !weft_memory_is_checked() &&
                    WEFT_LIKELY(!__atomic_load_n(&weft_guard_hides_data, __ATOMIC_RELAXED));
    return is_plain || weft_guard_examine_handle(handle);
}

WEFT_INLINE void weft_port_stack_shelve(struct weft_fiber *fiber)
{
    WEFT_HOST_TAP(shelve, fiber);
    if (weft_memory_is_checked() && !WEFT_HOST_POSTPONE(fiber)) {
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
