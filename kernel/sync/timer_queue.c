/* A vCPU's side of its timers: requests, the sleep queue, expiry and the callback. */
#include "timer.h"

/* Other threads can post requests faster than a vCPU serves them. */
#define REQUESTS_PER_TURN 256U

#if !WEFT_PORT_MANY_VCPUS
struct weft_timer_lists weft_the_timers = {
    .requests = {&weft_the_timers.requests, &weft_the_timers.requests},
    .due = {&weft_the_timers.due, &weft_the_timers.due},
};
#endif

static void unlist(weft_timer_t *timer)
{
    struct weft_link *link = &timer->private_.link;
    if (link->next != NULL) {
        link->next->prev = link->prev;
        link->prev->next = link->next;
        link->next = NULL;
    }
}

void weft_timer_move_to(weft_timer_t *timer, struct weft_link *list)
{
    struct weft_link *link = &timer->private_.link;
    unlist(timer);
    link->next = list;
    link->prev = list->prev;
    list->prev->next = link;
    list->prev = link;
    /* The alarm, since its deadline may have passed by the time that it is served. */
    weft_vcpu_notify(weft_timer_owner(timer), WEFT_ATTENTION_TIMERS | WEFT_ATTENTION_ALARM);
}

bool weft_timer_let_go(weft_timer_t *timer, weft_key_t key)
{
    if (timer->private_.state != WEFT_TIMER_DISARMED || timer->private_.queued ||
        timer->private_.runner != NULL || timer->private_.stoppers != NULL) {
        return false;
    }
    unlist(timer);
    weft_timer_disown(timer);
    weft_port_unlock(key);
    return true;
}

void weft_timer_requeue(weft_timer_t *timer, weft_key_t key)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (weft_timers_are_shut_down(vcpu)) {
        timer->private_.state = WEFT_TIMER_DISARMED;
    }
    unlist(timer);
    bool armed = timer->private_.state == WEFT_TIMER_ARMED;
    uint64_t fire_at = timer->private_.fire_at;
    timer->private_.queued = true;
    weft_port_unlock(key);

    if (timer->timeout_.link != NULL) {
        weft_sleepq_remove(&timer->timeout_);
    }
    if (armed) {
        timer->timeout_.order = WEFT_ORDER_TIMER;
        weft_sleepq_add(vcpu, &timer->timeout_, fire_at);
        return;
    }

    key = weft_vcpu_lock(vcpu);
    timer->private_.queued = false;
    if (timer->fiber_ != NULL && timer->private_.runner != NULL) {
        timer->fiber_->dismiss(timer->private_.runner, key);
    } else if (!weft_timer_let_go(timer, key)) {
        weft_port_unlock(key);
    }
}

void weft_timer_commit(weft_timer_t *timer, weft_key_t key)
{
    struct weft_vcpu *vcpu = weft_timer_owner(timer);
    if (timer->private_.state >= WEFT_TIMER_DUE) {
        weft_port_unlock(key);
    } else if (vcpu == weft_vcpu_here() && timer->private_.stoppers == NULL) {
        weft_preempt_hold();
        weft_timer_requeue(timer, key);
        /* One turn may arm any number, and the next alarm must not have to sort them all. */
        if (++vcpu->sleepers.unsorted_timers == 0) {
            weft_sleepq_sort(&vcpu->sleepers);
        }
        weft_preempt_release();
    } else {
        weft_timer_request(timer, key);
    }
}

/* From `late` after the last deadline, the time back to where the next period counts from. That is
 * the deadline itself even if the next has just passed, as it has whenever the period is the tick
 * of the clock. Once the next is a whole period late, it is the last multiple before now. This
 * doubles in place of dividing, which a 32-bit core would do with a large library routine. */
WEFT_INLINE uint64_t skip_periods(uint64_t late, uint64_t period)
{
    if (late / 2 >= period) {
        for (uint64_t jump = period; late > period; jump *= 2) {
            jump = jump < late ? jump : period;
            late -= jump;
        }
    }
    return late;
}

void weft_timer_call(struct weft_timer_runner *runner, weft_key_t key)
{
    weft_timer_t *timer = runner->timer;
    uint64_t due_at = timer->private_.due_at;
    uint64_t period = timer->private_.repeating ? timer->private_.period : 0;
    timer->private_.state = WEFT_TIMER_CALLED;
    runner->calling = true;
    weft_port_unlock(key);

    weft_observe_timer(timer, true);
    weft_preempt_set_holds(1); /* as the idle context has already */
    weft_preempt_release();
    uint64_t delay = timer->fn_(timer->arg_);
    weft_preempt_set_holds(runner->fiber == NULL);
    weft_observe_timer(timer, false);
    period = delay != 0 ? delay : period;
    if (period != 0) {
        uint64_t now = weft_now();
        uint64_t from = delay != 0 ? now + 1U : now - skip_periods(now - due_at, period);
        due_at = weft_timer_later(from, period);
    }

    key = weft_vcpu_lock(weft_port_vcpu());
    runner->calling = false;
    if (runner->timer == NULL) {
        weft_port_unlock(key);
        return;
    }
    if (runner->fiber == NULL) {
        timer->private_.runner = NULL;
    }
    if (timer->private_.state == WEFT_TIMER_CALLED) {
        weft_timer_arm(timer, due_at);
        timer->private_.state = period != 0 ? WEFT_TIMER_ARMED : WEFT_TIMER_DISARMED;
    }
    weft_timer_commit(timer, key);
}

/* In a handler, only for a timer with a fiber. */
static void fire(weft_timer_t *timer, weft_key_t key)
{
    unlist(timer);
    if (timer->fiber_ != NULL) {
        timer->fiber_->fire(timer, key);
    } else {
        struct weft_timer_runner runner = {.timer = timer};
        timer->private_.runner = &runner;
        weft_timer_call(&runner, key);
    }
}

/* The idle context calls the callback at once, so that it comes before any later timeout. */
void weft_timer_expire(struct weft_timeout *timeout)
{
    weft_timer_t *timer = WEFT_CONTAINER(timeout, weft_timer_t, timeout_);
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_vcpu_lock(vcpu);
    timer->private_.queued = false;
    if (timer->private_.link.next == NULL) {
        timer->private_.state = WEFT_TIMER_DUE;
        if (!weft_port_in_isr() || timer->fiber_ != NULL) {
            fire(timer, key);
            return;
        }
        weft_timer_move_to(timer, &weft_timers_of(vcpu)->due);
    }
    weft_port_unlock(key);
}

void weft_timers_serve(struct weft_vcpu *vcpu)
{
    struct weft_timer_lists *lists = weft_timers_of(vcpu);
    weft_timers_heed_shutdown(vcpu);
    /* Callbacks that become due meanwhile must not keep the fibers out for ever. */
    uint64_t began = weft_is_banded(vcpu) && !weft_port_in_isr() ? weft_now() : 0;
    for (unsigned served = 0; !WEFT_PORT_HAS_THREADS || served < REQUESTS_PER_TURN; served++) {
        weft_key_t key = weft_vcpu_lock(vcpu);
        weft_timer_t *timer = weft_timers_first(&lists->requests);
        if (timer == NULL) {
            timer = weft_timers_first(&lists->due);
            if (timer == NULL || weft_port_in_isr() || timer->private_.fire_at > began) {
                if (timer != NULL) {
                    weft_bands_call(vcpu, raise_idle());
                }
                weft_port_unlock(key);
                return;
            }
            fire(timer, key);
        } else if (timer->private_.stoppers != NULL && timer->private_.runner == NULL) {
            weft_timer_end_stops(timer, key);
        } else {
            weft_timer_requeue(timer, key);
        }
    }
    weft_vcpu_notify(vcpu, WEFT_ATTENTION_TIMERS | WEFT_ATTENTION_ALARM);
}
