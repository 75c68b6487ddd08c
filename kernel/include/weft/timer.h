/* Timers. Every call but init needs a vCPU, and while a timer is armed or its callback runs, the
 * vCPU that started it: any other gets -EPERM.
 *
 * With fiber options, the callback runs in a fiber of its own that exists while the timer is armed,
 * and may block. With NULL it runs on the stack of weft_run's caller with interrupts enabled, and
 * may wake and spawn but not block. A repeating timer does not drift, and skips missed periods. */
#ifndef WEFT_TIMER_H
#define WEFT_TIMER_H

#include <weft/fiber.h>

WEFT_BEGIN_C

/* Returns the delay from now to the next call. 0 keeps the period, so a one-shot timer ends. The
 * result is ignored if the timer was started, reset, cancelled or stopped during the call. */
typedef uint64_t (*weft_timer_fn_t)(void *arg);

typedef struct weft_timer {
    struct weft_timeout timeout_;
    uint64_t period_;
    weft_timer_fn_t fn_;
    void *arg_;
    struct weft_vcpu *owner_;
    struct weft_timer_runner *runner_;
    int (*spawn_)(struct weft_timer *timer); /* so that only a timer with a fiber links its code */
    weft_options_t options_;
    bool repeating_;
} weft_timer_t;

/* A timer without a fiber. */
#define WEFT_TIMER_INIT(fn, arg)                                                                   \
    {                                                                                              \
        WEFT_ZERO, 0, (fn), (arg), NULL, NULL, NULL, WEFT_ZERO, false                              \
    }

int weft_timer_spawn_(weft_timer_t *timer);

/* `fiber` is copied; its arg_size and joinable are ignored. */
WEFT_INLINE void weft_timer_init(weft_timer_t *timer, weft_timer_fn_t fn, void *arg,
                                 const weft_options_t *fiber)
{
    weft_timer_t fresh = WEFT_TIMER_INIT(fn, arg);
    if (fiber != NULL) {
        fresh.spawn_ = weft_timer_spawn_;
        fresh.options_ = *fiber;
    }
    *timer = fresh;
}

/* Arms the timer to fire after `us`, replacing any earlier arming. -EINVAL for a repeating timer
 * with a period of 0; -ECANCELED while a stop waits; otherwise fails as weft_spawn does. */
int weft_timer_start(weft_timer_t *timer, uint64_t us, bool repeating);

/* Arms it again from now with the period `us`, or the same period if 0; -EINVAL if it has never
 * had one. */
int weft_timer_reset(weft_timer_t *timer, uint64_t us);

/* Disarms. A callback that has begun runs on. */
int weft_timer_cancel(weft_timer_t *timer);

/* Disarms, and waits for a running callback unless called from it. The timer may then be freed.
 * It cannot be interrupted. -EPERM, with nothing done, if it would have to wait and cannot. */
int weft_timer_stop(weft_timer_t *timer);

WEFT_END_C

#endif
