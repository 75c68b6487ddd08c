/* Control over other fibers, for a layer that gives Weft another kernel's interface. These exist
 * only with WEFT_CMSIS=1, and so only where there is one vCPU and it preempts. */
#ifndef WEFT_CONTROL_H
#define WEFT_CONTROL_H

#include <weft/mutex.h>

WEFT_BEGIN_C

/* The layer's record of a fiber begins with, or contains, one of these. */
typedef struct weft_owner {
    /* Called as the fiber ends, still on its stack, which is free once any other fiber runs. It may
     * wake fibers, and may not block. */
    void (*on_exit)(struct weft_owner *owner);
} weft_owner_t;

/* vCPU. weft_spawn for a fiber that has an owner. `options` is not NULL, and has no arg_size. */
int weft_spawn_owned(weft_fiber_t *out, weft_entry_t entry, weft_owner_t *owner,
                     const weft_options_t *options);

/* Anywhere. The owner of the fiber that runs, or that this ISR has interrupted; or NULL. */
weft_owner_t *weft_running_owner(void);

/* Anywhere. NULL for a stale handle, or a fiber without an owner. */
weft_owner_t *weft_fiber_owner(weft_fiber_t fiber);

/* Fiber. Makes another fiber, which has an owner, drop its frames and its wait. When it next runs,
 * it calls `entry` with its owner. It keeps its priority, its suspension and its mutexes. -EBUSY if
 * it is cooperative, or waits for a fiber, a group, a timer or a read-write lock. */
int weft_divert(weft_fiber_t fiber, weft_entry_t entry);

/* Fiber. The same, but ends the fiber at once. -EAGAIN, with nothing done, if it must run to end:
 * it has a mutex, local storage or libc state, or the build keeps statistics. */
int weft_terminate(weft_fiber_t fiber);

/* Anywhere. Ends the interruptible wait of `fiber` with -ETIMEDOUT. -EAGAIN if it is in none;
 * unlike weft_interrupt, it then leaves nothing pending. */
int weft_abort_wait(weft_fiber_t fiber);

/* vCPU, with preemption disabled. The mutex that `fiber` locked before `after`, or last if that is
 * NULL, and still holds; or NULL. */
weft_mutex_t *weft_mutex_next_held(weft_fiber_t fiber, const weft_mutex_t *after);

/* Fiber, the owner. Gives up every lock that it has on the mutex. That then goes to the next waiter
 * if `release` is true, and otherwise stays locked, by nobody, until it is destroyed. */
void weft_mutex_abandon(weft_mutex_t *mutex, bool release);

/* Not in an ISR. Takes the mutex from its owner, and ends each weft_mutex_lock_until with -EPIPE.
 * Its memory is then free. Nobody may be waiting in weft_mutex_lock. */
void weft_mutex_destroy(weft_mutex_t *mutex);

/* vCPU. The first deadline of any wait or timer, on the clock of weft_now; UINT64_MAX is none. */
uint64_t weft_next_deadline(void);

/* vCPU. Moves weft_now on by `us`, for a sleep during which the clock stood still. */
void weft_time_skip(uint64_t us);

WEFT_END_C

#endif
