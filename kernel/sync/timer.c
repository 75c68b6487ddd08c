/* Starting and cancelling a timer, from anywhere. */
#include "timer.h"

enum repetition { ONCE, REPEATING, AS_BEFORE };

WEFT_INLINE int prepare(weft_timer_t *timer)
{
    if (timer == NULL || timer->fn_ == NULL) {
        return -WEFT_EINVAL;
    }
    return timer->fiber_ != NULL ? timer->fiber_->prepare(timer) : 0;
}

WEFT_INLINE bool may_be_armed(const weft_timer_t *timer, const struct weft_vcpu *vcpu)
{
    return timer->private_.stoppers == NULL && !weft_timers_are_shut_down(vcpu);
}

/* Not inline, so that its frame is not on the stack while a fiber is spawned. */
static WEFT_NOINLINE int arm_from_now(weft_timer_t *timer, enum repetition repetition, uint64_t us)
{
    uint64_t now = weft_now() + 1U; /* the clock rounds down, and a call must not come early */
    weft_key_t key;
    const struct weft_vcpu *vcpu = weft_timer_claim(timer, &key);
    us = us != 0 ? us : timer->private_.period;
    int error = 0;
    if (us == 0) {
        error = -WEFT_EINVAL;
    } else if (!may_be_armed(timer, vcpu)) {
        error = -WEFT_ECANCELED;
    } else {
        if (repetition != AS_BEFORE) {
            timer->private_.repeating = repetition == REPEATING;
        }
        timer->private_.period = us;
        timer->private_.retries = 0;
        weft_timer_arm(timer, weft_timer_later(now, us));
    }
    weft_timer_commit(timer, key);
    return error;
}

int weft_timer_start(weft_timer_t *timer, uint64_t us, bool repeating)
{
    if (us == 0) {
        if (repeating) {
            return -WEFT_EINVAL;
        }
        us = 1;
    }
    int error = prepare(timer);
    return error != 0 ? error : arm_from_now(timer, repeating ? REPEATING : ONCE, us);
}

int weft_timer_reset(weft_timer_t *timer, uint64_t us)
{
    int error = prepare(timer);
    return error != 0 ? error : arm_from_now(timer, AS_BEFORE, us);
}

static WEFT_NOINLINE int arm_at(weft_timer_t *timer, const uint64_t *period, uint64_t first)
{
    uint64_t now = weft_now();
    weft_key_t key;
    const struct weft_vcpu *vcpu = weft_timer_claim(timer, &key);
    int error = may_be_armed(timer, vcpu) ? 0 : -WEFT_ECANCELED;
    if (error == 0) {
        timer->private_.repeating = *period != 0;
        timer->private_.period = *period;
        timer->private_.retries = 0;
        weft_timer_arm(timer, first);
        if (first <= now) { /* or a callback that does this could keep the fibers out for ever */
            timer->private_.fire_at = now + 1U;
        }
    }
    weft_timer_commit(timer, key);
    return error;
}

int weft_timer_start_at(weft_timer_t *timer, weft_deadline_t first, uint64_t period_us)
{
    int error = prepare(timer);
    return error != 0 ? error : arm_at(timer, &period_us, first.private_);
}

int weft_timer_cancel(weft_timer_t *timer)
{
    if (timer == NULL) {
        return -WEFT_EINVAL;
    }
    weft_key_t key;
    if (weft_timer_lock(timer, &key) != NULL) {
        timer->private_.state = WEFT_TIMER_DISARMED;
        weft_timer_commit(timer, key);
    }
    return 0;
}

bool weft_timer_is_armed(const weft_timer_t *timer)
{
    weft_key_t key;
    if (timer == NULL || weft_timer_lock(timer, &key) == NULL) {
        return false;
    }
    unsigned state = timer->private_.state;
    bool armed =
        state == WEFT_TIMER_CALLED ? timer->private_.repeating : state != WEFT_TIMER_DISARMED;
    weft_port_unlock(key);
    return armed;
}
