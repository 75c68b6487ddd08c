/* Blocking calls, run on plain threads while their fibers wait. A pool bounds how many of its calls
 * run at once. The threads start on demand, and end after a second without work. A call has the
 * signal mask of its fiber's thread. */
#ifndef WEFT_OFFLOAD_H
#define WEFT_OFFLOAD_H

#include <weft/fiber.h>

WEFT_BEGIN_C

#define WEFT_DEFAULT_OFFLOAD_THREADS 64U

/* It owns nothing, so its memory may go once its calls have returned. */
typedef struct weft_offload_pool {
    struct weft_waitq queue_; /* fibers that want a place; its lock guards the rest */
    unsigned places_;
    unsigned taken_;
} weft_offload_pool_t;

/* `threads` is a constant. 0 does not compile. */
#define WEFT_OFFLOAD_POOL_INIT(threads)                                                            \
    {                                                                                              \
        WEFT_WAITQ_INIT, (threads) * (unsigned)sizeof(char[(threads) > 0 ? 1 : -1]), 0             \
    }

/* Anywhere. Both set how many of the pool's calls run at once. -EINVAL for 0. */
int weft_offload_pool_init(weft_offload_pool_t *pool, unsigned threads);
int weft_offload_pool_set_threads(weft_offload_pool_t *pool, unsigned threads);

/* Fiber. Runs call(arg) on one of the threads, and stores its result unless `result` is NULL. The
 * deadline and interrupts apply only to the wait for a free thread, so `arg` may point into the
 * caller's stack. After an error the call has not run; -EAGAIN if a thread could not be started. */
int weft_offload_to(weft_offload_pool_t *pool, weft_entry_t call, void *arg, void **result,
                    weft_deadline_t deadline);

/* The same for the process's default pool. */
int weft_offload(weft_entry_t call, void *arg, void **result, weft_deadline_t deadline);
int weft_offload_set_threads(unsigned threads);

WEFT_END_C

#endif
