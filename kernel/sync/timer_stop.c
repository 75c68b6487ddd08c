/* Stopping a timer, so that it may be freed. */
#include "priority.h"
#include "timer.h"

/* Lies on the stack of a fiber that waits in weft_timer_stop. */
struct weft_timer_stopper {
    struct weft_timer_stopper *next;
    struct weft_waitq queue;
    bool done;
};

void weft_timer_end_stops(weft_timer_t *timer, weft_key_t key)
{
    weft_timer_requeue(timer, key);
    key = weft_vcpu_lock(weft_port_vcpu());
    struct weft_timer_stopper *newest = timer->private_.stoppers;
    timer->private_.stoppers = NULL;
    weft_timer_let_go(timer, key); /* nobody has armed it while it had stoppers */

    struct weft_timer_stopper *oldest = NULL;
    while (newest != NULL) {
        struct weft_timer_stopper *stopper = newest;
        newest = stopper->next;
        stopper->next = oldest;
        oldest = stopper;
    }
    while (oldest != NULL) {
        struct weft_timer_stopper *stopper = oldest;
        oldest = stopper->next;
        key = weft_port_lock(&stopper->queue.lock);
        stopper->done = true;
        weft_waitq_wake_all(&stopper->queue, key, 0);
    }
}

/* Ends the caller's hold. `runner` is the timer's fiber, if it has one on the caller's vCPU. It
 * inherits the caller's priority, which nobody has to take back, since it ends after its callback.
 */
WEFT_INLINE void disarm_and_wait(weft_timer_t *timer, weft_key_t key, struct weft_fiber *runner)
{
    struct weft_timer_stopper self = {.next = timer->private_.stoppers,
                                      .queue.kind = WEFT_WAIT_TIMER};
    timer->private_.stoppers = &self;
    timer->private_.state = WEFT_TIMER_DISARMED;
    weft_timer_commit(timer, key);
    if (runner != NULL && runner->priority_bit < weft_current()->priority_bit) {
        weft_priority_refresh(weft_priority_apply(runner, weft_current()->priority_bit));
    }
    weft_preempt_release();
    key = weft_port_lock(&self.queue.lock);
    if (self.done) {
        weft_port_unlock(key);
    } else {
        weft_wait_uninterruptibly(&self.queue, key);
    }
}

/* On its vCPU. The runner finds out that it has no timer, and a fiber then ends. Returns with the
 * lock held again. */
WEFT_INLINE weft_key_t part_from_runner(weft_timer_t *timer, weft_key_t key)
{
    struct weft_timer_runner *runner = timer->private_.runner;
    runner->timer = NULL;
    timer->private_.runner = NULL;
    if (timer->fiber_ == NULL) {
        return key;
    }
    timer->private_.deserted = true;
    timer->private_.queued = true; /* so that nobody lets go of it meanwhile */
    timer->fiber_->dismiss(runner, key);
    return weft_vcpu_lock(weft_port_vcpu());
}

int weft_timer_stop(weft_timer_t *timer)
{
    if (timer == NULL) {
        return -WEFT_EINVAL;
    }
    bool can_wait = weft_can_switch();
    const struct weft_vcpu *own_vcpu = weft_vcpu_here();
    const struct weft_fiber *self = weft_fiber_here();
    weft_preempt_hold();
    weft_key_t key;
    const struct weft_vcpu *vcpu = weft_timer_lock(timer, &key);
    if (vcpu == NULL) {
        weft_preempt_release();
        return 0;
    }
    const struct weft_timer_runner *runner = timer->private_.runner;
    bool here = vcpu == own_vcpu;
    bool stopping = timer->private_.stoppers != NULL;
    bool in_callback = here && runner != NULL && runner->timer != NULL && runner->fiber == self;
    if (!in_callback && (runner != NULL || stopping || (!here && timer->private_.queued))) {
        if (can_wait) {
            disarm_and_wait(timer, key, here && runner != NULL ? runner->fiber : NULL);
            return 0;
        }
        if (!here || stopping || (runner != NULL && runner->calling)) {
            weft_port_unlock(key);
            weft_preempt_release();
            return -WEFT_EPERM;
        }
    }
    timer->private_.state = WEFT_TIMER_DISARMED;
    /* Not under a stop that waits for this callback, which could then start the timer again. */
    if (runner != NULL && !stopping) {
        key = part_from_runner(timer, key);
    }
    weft_timer_commit(timer, key);
    weft_preempt_release();
    return 0;
}
