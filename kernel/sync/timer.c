#include "timer.h"

#include "../core/sleep_queue.h"

static void arm(weft_timer_t *timer, uint64_t deadline)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    timer->timeout_.order = WEFT_ORDER_TIMER;
    weft_sleepq_add(vcpu, &timer->timeout_, deadline);
    /* One turn may arm any number, and the next alarm must not have to sort them all. */
    if (++vcpu->sleepers.unsorted_timers == 0) {
        weft_sleepq_sort(&vcpu->sleepers);
    }
}

void weft_timer_disarm(weft_timer_t *timer)
{
    if (weft_timer_is_armed(timer)) {
        weft_sleepq_remove(&timer->timeout_);
    }
    if (timer->runner_ != NULL) {
        timer->runner_->due = false;
        timer->runner_->overruled = true;
    }
}

void weft_timer_part(weft_timer_t *timer)
{
    if (timer->runner_ != NULL) {
        timer->runner_->timer = NULL;
        timer->runner_ = NULL;
    }
    if (!weft_timer_is_armed(timer)) {
        WEFT_PUBLISH(timer->owner_, NULL);
    }
}

/* Has the timer's fiber look at its timer again, if it is waiting to. */
static void nudge(struct weft_timer_runner *runner)
{
    if (runner->fiber != NULL && !runner->calling) {
        weft_wait_cancel(runner->fiber, -WEFT_EAGAIN);
    }
}

/* The first multiple of the period after the last deadline that is not yet past. It doubles in
 * place of dividing, which a 32-bit core would do with a large library routine. */
static uint64_t next_period(const weft_timer_t *timer)
{
    uint64_t now = weft_now();
    uint64_t next = timer->timeout_.deadline;
    do {
        uint64_t jump = timer->period_;
        while (jump <= (now - next) / 2) {
            jump *= 2;
        }
        next = next + jump < next ? UINT64_MAX : next + jump;
    } while (next < now);
    return next;
}

void weft_timer_call(struct weft_timer_runner *runner)
{
    weft_timer_t *timer = runner->timer;
    runner->due = false;
    runner->overruled = false;
    runner->calling = true;
    weft_observe_timer(timer, true);
    uint64_t delay = timer->fn_(timer->arg_);
    weft_observe_timer(timer, false);
    runner->calling = false;
    if (runner->overruled) {
        return;
    }
    if (delay != 0) {
        arm(timer, weft_after(delay).private_);
    } else if (timer->repeating_) {
        arm(timer, next_period(timer));
    }
}

void weft_timer_expire(struct weft_timeout *timeout)
{
    weft_timer_t *timer = WEFT_CONTAINER(timeout, weft_timer_t, timeout_);
    if (timer->runner_ != NULL) {
        timer->runner_->due = true;
        nudge(timer->runner_);
        return;
    }
    struct weft_timer_runner runner = {.timer = timer};
    timer->runner_ = &runner;
    weft_timer_call(&runner);
    if (runner.timer != NULL) {
        weft_timer_part(runner.timer);
    }
}

/* 1 if the timer is the caller's vCPU's, 0 if it is idle and nobody's, or an error. */
static int is_mine(const weft_timer_t *timer)
{
    const struct weft_vcpu *vcpu = weft_vcpu_here();
    if (timer == NULL) {
        return -WEFT_EINVAL;
    }
    const struct weft_vcpu *owner = WEFT_PEEK(timer->owner_);
    return vcpu == NULL || (owner != NULL && owner != vcpu) ? -WEFT_EPERM : owner != NULL;
}

/* Makes the timer the caller's vCPU's, unless it is another's. */
static int take_charge(weft_timer_t *timer)
{
    int mine = is_mine(timer);
    if (mine != 0) {
        return mine < 0 ? mine : 0;
    }
    if (!WEFT_PORT_MANY_VCPUS) {
        timer->owner_ = weft_port_vcpu();
        return 0;
    }
    /* Acquires what the last owner released in part. */
    struct weft_vcpu *none = NULL;
    bool won = __atomic_compare_exchange_n(&timer->owner_, &none, weft_port_vcpu(), false,
                                           __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    return won ? 0 : -WEFT_EPERM;
}

int weft_timer_start(weft_timer_t *timer, uint64_t us, bool repeating)
{
    int error = take_charge(timer);
    if (error != 0) {
        return error;
    }
    if (timer->fn_ == NULL || (repeating && us == 0)) {
        error = -WEFT_EINVAL;
    } else if (timer->runner_ != NULL) {
        error = timer->runner_->stopping ? -WEFT_ECANCELED : 0;
    } else if (timer->spawn_ != NULL) {
        error = timer->spawn_(timer);
    }
    if (error == 0) {
        timer->period_ = us != 0 ? us : 1;
        timer->repeating_ = repeating;
        weft_timer_disarm(timer);
        arm(timer, weft_after(timer->period_).private_);
    } else if (timer->runner_ == NULL) {
        weft_timer_part(timer);
    }
    return error;
}

int weft_timer_reset(weft_timer_t *timer, uint64_t us)
{
    int error = take_charge(timer);
    if (error != 0) {
        return error;
    }
    /* A timer that has never been started has no period, and is refused as a repeating one is. */
    us = us != 0 ? us : timer->period_;
    return weft_timer_start(timer, us, timer->repeating_ || us == 0);
}

int weft_timer_cancel(weft_timer_t *timer)
{
    int mine = is_mine(timer);
    if (mine <= 0) {
        return mine;
    }
    weft_timer_disarm(timer);
    if (timer->runner_ != NULL) {
        nudge(timer->runner_);
    } else {
        weft_timer_part(timer);
    }
    return 0;
}

int weft_timer_stop(weft_timer_t *timer)
{
    int mine = is_mine(timer);
    if (mine <= 0) {
        return mine;
    }
    struct weft_timer_runner *runner = timer->runner_;
    bool elsewhere = runner != NULL && runner->fiber != weft_fiber_here();
    bool waits = elsewhere && weft_can_switch();
    if (elsewhere && !waits && runner->calling) {
        return -WEFT_EPERM;
    }
    weft_timer_cancel(timer);
    if (waits) {
        runner->stopping = true;
        /* Until its stack is free too. */
        weft_wait_uninterruptibly(&runner->queue, weft_port_lock(&runner->queue.lock));
    } else if (runner != NULL && (elsewhere || !runner->stopping)) {
        /* Not under a stop that waits for this callback, which could then start the timer again. */
        weft_timer_part(timer);
    }
    return 0;
}
