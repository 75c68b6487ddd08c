/* Timers. Every call works anywhere: in a fiber, a callback, an ISR or a plain thread, and before
 * weft_run.
 *
 * With fiber options, the callback runs in a fiber of its own, and may block. With NULL it runs on
 * the stack of weft_run's caller with interrupts enabled, and may wake and spawn but not block. A
 * repeating timer does not drift, and skips periods only once it is a whole period late.
 *
 * An idle timer goes to the vCPU that starts it, and stays there until it is idle again. From a
 * plain thread it goes to the vCPU that has run longest, or with none to the next one. */
#ifndef WEFT_TIMER_H
#define WEFT_TIMER_H

#include <weft/fiber.h>

WEFT_BEGIN_C

/* Returns the delay from now to the next call. 0 keeps the period, so a one-shot timer ends. The
 * result is ignored if the timer was started, reset, cancelled or stopped during the call. */
typedef uint64_t (*weft_timer_fn_t)(void *arg);

/* The first three fields and the options are fixed, the timeout is its vCPU's, and the lock of that
 * vCPU guards the rest. */
typedef struct weft_timer {
    weft_timer_fn_t fn_;
    void *arg_;
    const struct weft_timer_fiber_ops
        *fiber_; /* so that only a timer with a fiber links its code */
    struct {
        struct weft_link link;
        uint8_t state;
        bool queued; /* its vCPU has the timeout in the sleep queue, or is working on it */
        bool repeating;
        bool deserted;    /* a stop has left its fiber to end alone, perhaps on the only stack */
        uint16_t retries; /* to find a stack for its fiber */
        struct weft_timer_runner *runner;
        struct weft_timer_stopper *stoppers; /* newest first */
#if WEFT_PORT_MANY_VCPUS
        struct weft_vcpu *owner; /* NULL while it is idle */
#endif
        uint64_t period;
        uint64_t due_at;  /* periods count from here */
        uint64_t fire_at; /* the same, unless that had passed or no stack was free */
    } private_;
    struct weft_timeout timeout_;
    weft_options_t options_;
} weft_timer_t;

/* A timer without a fiber. */
#ifdef __cplusplus
#define WEFT_TIMER_INIT(fn, arg)                                                                   \
    {                                                                                              \
        (fn), (arg), NULL, WEFT_ZERO, WEFT_ZERO, WEFT_ZERO                                         \
    }
#else
#define WEFT_TIMER_INIT(fn, arg)                                                                   \
    {                                                                                              \
        .fn_ = (fn), .arg_ = (arg)                                                                 \
    }
#endif

extern const struct weft_timer_fiber_ops weft_timer_fiber_ops_;
extern const struct weft_timer_fiber_ops weft_timer_band_ops_;

/* `fiber` is copied; its arg_size and joinable are ignored. */
WEFT_INLINE void weft_timer_init(weft_timer_t *timer, weft_timer_fn_t fn, void *arg,
                                 const weft_options_t *fiber)
{
    __builtin_memset(timer, 0, sizeof *timer);
    timer->fn_ = fn;
    timer->arg_ = arg;
    if (fiber != NULL) {
        timer->fiber_ =
            weft_is_cooperative_(fiber->priority) ? &weft_timer_fiber_ops_ : &weft_timer_band_ops_;
        timer->options_ = *fiber;
        timer->options_.arg_size = 0;
        timer->options_.joinable = false;
    }
}

/* Arms the timer to fire after `us`, replacing any earlier arming. -EINVAL for a repeating timer
 * with a period of 0; -ECANCELED while a stop waits, or if its vCPU is shut down. On that vCPU it
 * also fails as weft_spawn does. From elsewhere the fiber starts when the timer is due, and waits
 * for a stack: it is a panic if a thousand tries, 1 ms apart, find none. */
int weft_timer_start(weft_timer_t *timer, uint64_t us, bool repeating);

/* The same, to fire at `first` and then every `period_us`, or only once if that is 0. */
int weft_timer_start_at(weft_timer_t *timer, weft_deadline_t first, uint64_t period_us);

/* Arms it again from now with the period `us`, or the same period if 0; -EINVAL if it has none. */
int weft_timer_reset(weft_timer_t *timer, uint64_t us);

/* Disarms. A callback that has begun runs on. */
int weft_timer_cancel(weft_timer_t *timer);

/* Disarms, and waits for a running callback unless called from it, and for the timer's vCPU to let
 * go of it. The timer may then be freed. It cannot be interrupted. -EPERM, with nothing done, if it
 * would have to wait and cannot. */
int weft_timer_stop(weft_timer_t *timer);

/* Whether a call has yet to begin. A repeating timer is armed during its callback too. */
bool weft_timer_is_armed(const weft_timer_t *timer);

WEFT_END_C

#endif
