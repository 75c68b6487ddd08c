/* Condition variables. All zero is a valid one. There are no spurious wake-ups, but another fiber
 * may take the mutex first, so wait in a loop. */
#ifndef WEFT_COND_H
#define WEFT_COND_H

#include <weft/mutex.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_;
} weft_cond_t;

#define WEFT_COND_INIT                                                                             \
    {                                                                                              \
        WEFT_WAITQ_INIT                                                                            \
    }

void weft_cond_init(weft_cond_t *cond);

/* Fiber. Releases `mutex`, however deeply it is locked, and waits. Whatever the result, the caller
 * holds it as before on return. -EPERM if the caller does not hold it. */
int weft_cond_wait(weft_cond_t *cond, weft_mutex_t *mutex, weft_deadline_t deadline);

/* Anywhere. Wakes the first waiter, or all of them. */
void weft_cond_signal(weft_cond_t *cond);
void weft_cond_broadcast(weft_cond_t *cond);

WEFT_END_C

#endif
