#include "timeouts.h"
#include "wait.h"

#include <weft/timer.h>

/* Whoever calls a timer's callback: the annex of the timer's fiber, or else a record on the idle
 * stack for the length of one call. It is not in the timer, which a callback may stop and free. */
struct weft_timer_runner {
    weft_timer_t *timer; /* NULL once the two have parted */
    struct weft_fiber *fiber;
    struct weft_waitq queue; /* the fiber between calls, or those who wait for it to end */
    bool due;
    bool calling;
    bool overruled; /* the timer was armed or disarmed during the call */
    bool stopping;
    struct weft_exit_hook hook; /* last */
};
_Static_assert(offsetof(struct weft_timer_runner, hook) + sizeof(struct weft_exit_hook) ==
                   sizeof(struct weft_timer_runner),
               "the hook ends the annex");

static struct weft_timer_runner *runner_of(const struct weft_fiber *fiber)
{
    return weft_fiber_annex(fiber, sizeof(struct weft_timer_runner));
}

static bool is_armed(const weft_timer_t *timer)
{
    return timer->timeout_.link != NULL;
}

static void arm(weft_timer_t *timer, uint64_t deadline)
{
    timer->timeout_.deadline = deadline;
    weft_timeouts_add(weft_port_vcpu(), &timer->timeout_);
}

static void arm_after(weft_timer_t *timer, uint64_t us)
{
    arm(timer, weft_after(us).private_);
}

static void disarm(weft_timer_t *timer)
{
    if (is_armed(timer)) {
        weft_timeouts_remove(&timer->timeout_);
    }
    if (timer->runner_ != NULL) {
        timer->runner_->due = false;
        timer->runner_->overruled = true;
    }
}

/* Parts a timer from its runner. Unless it is armed, any vCPU may then start it. */
static void part(weft_timer_t *timer)
{
    if (timer->runner_ != NULL) {
        timer->runner_->timer = NULL;
        timer->runner_ = NULL;
    }
    if (!is_armed(timer)) {
        WEFT_PUBLISH(timer->owner_, NULL);
    }
}

/* Has the timer's fiber look at its timer again, if it is waiting to. */
static void nudge(struct weft_timer_runner *runner)
{
    if (runner->fiber != NULL && !runner->calling) {
        weft_wait_cancel(runner->fiber, -EAGAIN);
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

static void call(struct weft_timer_runner *runner)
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
        arm_after(timer, delay);
    } else if (timer->repeating_) {
        arm(timer, next_period(timer));
    }
}

static void call_without_fiber(void *arg)
{
    struct weft_timer_runner runner = {.timer = arg};
    runner.timer->runner_ = &runner;
    weft_vcpu_stir(weft_port_vcpu()); /* keeps a callback that yields off the fast path */
    call(&runner);
    if (runner.timer != NULL) {
        part(runner.timer);
    }
}

void weft_timer_expire(struct weft_vcpu *vcpu, struct weft_timeout *timeout)
{
    weft_timer_t *timer = WEFT_CONTAINER(timeout, weft_timer_t, timeout_);
    if (timer->runner_ != NULL) {
        timer->runner_->due = true;
        nudge(timer->runner_);
    } else if (vcpu->head.current == NULL) {
        call_without_fiber(timer);
    } else {
        weft_vcpu_send(vcpu, (struct weft_errand){call_without_fiber, timer, vcpu->head.current});
    }
}

static void wait_in(struct weft_waitq *queue)
{
    struct weft_fiber *self = weft_wait_steadfastly();
    weft_wait_until(queue, weft_port_lock(&queue->lock), UINT64_MAX, NULL);
    weft_wait_normally(self);
}

static void *run_fiber(void *unused)
{
    (void)unused;
    struct weft_timer_runner *runner = runner_of(weft_port_vcpu()->head.current);
    while (runner->timer != NULL) {
        if (runner->due) {
            call(runner);
        } else if (is_armed(runner->timer)) {
            wait_in(&runner->queue);
        } else {
            part(runner->timer);
        }
    }
    runner->calling = true; /* what it waits for from here on is not the timer's to cancel */
    return NULL;
}

static void end_fiber(struct weft_fiber *fiber)
{
    struct weft_timer_runner *runner = runner_of(fiber);
    if (runner->timer != NULL) { /* the callback has called weft_exit */
        disarm(runner->timer);
        part(runner->timer);
    }
    weft_waitq_wake_all(&runner->queue, weft_port_lock(&runner->queue.lock), 0);
    weft_fiber_finish(fiber);
}

static int hire_fiber(weft_timer_t *timer)
{
    struct weft_fiber *fiber;
    int error = weft_fiber_create(&fiber, run_fiber, NULL, &timer->options_,
                                  sizeof(struct weft_timer_runner));
    if (error == 0) {
        timer->runner_ = runner_of(fiber);
        *timer->runner_ = (struct weft_timer_runner){
            .timer = timer, .fiber = fiber, .queue.kind = WEFT_WAIT_TIMER};
        weft_fiber_set_hook(fiber, end_fiber);
        fiber->traits |= WEFT_TRAIT_PINNED;
    }
    return error;
}

/* 1 if the timer is the caller's vCPU's, 0 if it is idle and nobody's, or an error. */
static int is_mine(const weft_timer_t *timer)
{
    const struct weft_vcpu *vcpu = weft_vcpu_here();
    if (timer == NULL) {
        return -EINVAL;
    }
    const struct weft_vcpu *owner = WEFT_PEEK(timer->owner_);
    return vcpu == NULL || (owner != NULL && owner != vcpu) ? -EPERM : owner != NULL;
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
    return won ? 0 : -EPERM;
}

void weft_timer_init(weft_timer_t *timer, weft_timer_fn_t fn, void *arg,
                     const weft_options_t *fiber)
{
    *timer = (weft_timer_t)WEFT_TIMER_INIT(fn, arg);
    if (fiber != NULL) {
        timer->has_fiber_ = true;
        timer->options_ = *fiber;
        timer->options_.arg_size = 0;
        timer->options_.joinable = false;
    }
}

int weft_timer_start(weft_timer_t *timer, uint64_t us, bool repeating)
{
    int error = take_charge(timer);
    if (error != 0) {
        return error;
    }
    if (timer->fn_ == NULL || (repeating && us == 0)) {
        error = -EINVAL;
    } else if (timer->runner_ != NULL) {
        error = timer->runner_->stopping ? -ECANCELED : 0;
    } else if (timer->has_fiber_) {
        error = hire_fiber(timer);
    }
    if (error == 0) {
        timer->period_ = us != 0 ? us : 1;
        timer->repeating_ = repeating;
        disarm(timer);
        arm_after(timer, timer->period_);
    } else if (timer->runner_ == NULL) {
        part(timer);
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
    disarm(timer);
    if (timer->runner_ != NULL) {
        nudge(timer->runner_);
    } else {
        part(timer);
    }
    return 0;
}

int weft_timer_stop(weft_timer_t *timer)
{
    int mine = is_mine(timer);
    if (mine <= 0) {
        return mine;
    }
    const struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_timer_runner *runner = timer->runner_;
    bool elsewhere = runner != NULL && runner->fiber != vcpu->head.current;
    bool waits = elsewhere && weft_vcpu_can_switch(vcpu);
    if (elsewhere && !waits && runner->calling) {
        return -EPERM;
    }
    weft_timer_cancel(timer);
    if (waits) {
        runner->stopping = true;
        wait_in(&runner->queue); /* until its stack is free too */
    } else if (runner != NULL) {
        part(timer);
    }
    return 0;
}
