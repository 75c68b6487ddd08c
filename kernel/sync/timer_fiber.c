/* The fiber of a timer that has one. */
#include "timer.h"

#include <weft/panic.h>

#define RETRY_US 1000U
#define MOST_RETRIES 1000U

struct extension {
    struct weft_timer_runner runner;
    struct weft_waitq between_calls;
    bool early;            /* the start that spawned it may have yet to arm the timer */
    weft_exit_hook_t hook; /* last */
};
_Static_assert(offsetof(struct extension, hook) + sizeof(weft_exit_hook_t) ==
                   sizeof(struct extension),
               "the hook ends the extension");

/* Stands in while a fiber is being created, so that nobody creates a second or frees the timer. */
static const struct weft_timer_runner spawning = {.calling = true};

WEFT_INLINE struct extension *extension_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct extension));
}

static void *run_fiber(void *unused)
{
    struct extension *self = extension_of(weft_current());
    for (;;) {
        weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
        const weft_timer_t *timer = self->runner.timer;
        if (timer == NULL || (timer->private_.state == WEFT_TIMER_DISARMED && !self->early)) {
            weft_port_unlock(key);
            return unused;
        }
        if (timer->private_.state == WEFT_TIMER_DUE) {
            weft_timer_call(&self->runner, key);
        } else {
            /* Only its own vCPU wakes it, so no other thread matters between the two locks. */
            key = weft_lock_exchange(key, &self->between_calls.lock);
            weft_wait_uninterruptibly(&self->between_calls, key);
        }
    }
}

/* For a timer that is left without a fiber. If it is due, its next expiry spawns one. */
WEFT_INLINE void lose_runner(weft_timer_t *timer)
{
    timer->private_.runner = NULL;
    if (timer->private_.state == WEFT_TIMER_DUE) {
        timer->private_.state = WEFT_TIMER_ARMED;
    }
}

static void end_fiber(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    const struct weft_timer_runner *runner = &extension_of(fiber)->runner;
    weft_key_t key = weft_vcpu_lock(vcpu);
    weft_timer_t *timer = runner->timer;
    if (timer != NULL) {
        if (runner->calling) { /* the callback has called weft_exit */
            timer->private_.state = WEFT_TIMER_DISARMED;
        }
        lose_runner(timer);
        /* By request, so that no stop returns before the stack is free. */
        timer->private_.queued = true;
        weft_timer_move_to(timer, &weft_timers_of(vcpu)->requests);
    }
    weft_port_unlock(key);
    weft_fiber_finish(fiber);
}

/* Has the fiber look at its timer again. */
static void wake_fiber(struct weft_timer_runner *runner, weft_key_t key)
{
    struct weft_fiber *fiber = runner->fiber;
    if (fiber != NULL) {
        struct extension *extension = extension_of(fiber);
        extension->early = false;
        if (fiber->wait == &extension->between_calls) {
            weft_wait_cancel_locked(fiber, -WEFT_EAGAIN, WEFT_WOKEN_BY_OBJECT);
        }
    }
    weft_port_unlock(key);
    weft_remote_flush(weft_port_vcpu());
}

/* Releases the lock. After an error the caller takes it again, and calls lose_runner. */
WEFT_INLINE int spawn_fiber(weft_timer_t *timer, weft_key_t key, bool early)
{
    timer->private_.runner = (struct weft_timer_runner *)(uintptr_t)&spawning;
    weft_port_unlock(key);
    struct weft_fiber *fiber;
    int error =
        weft_fiber_create(&fiber, run_fiber, NULL, &timer->options_, sizeof(struct extension));
    if (error == 0) {
        struct extension *extension = extension_of(fiber);
        *extension = (struct extension){.runner = {.timer = timer, .fiber = fiber},
                                        .between_calls.kind = WEFT_WAIT_TIMER,
                                        .early = early};
        weft_fiber_set_traits(fiber, WEFT_TRAIT_PINNED, true);
        key = weft_vcpu_lock(weft_port_vcpu());
        timer->private_.runner = &extension->runner;
        timer->private_.deserted = false;
        timer->private_.retries = 0;
        weft_port_unlock(key);
        weft_fiber_start(fiber, end_fiber, NULL);
    }
    return error;
}

static int prepare_fiber(weft_timer_t *timer)
{
    if (weft_vcpu_here() == NULL) {
        return 0;
    }
    weft_key_t key;
    if (weft_timer_claim(timer, &key) != weft_port_vcpu() || timer->private_.runner != NULL ||
        timer->private_.stoppers != NULL) {
        weft_port_unlock(key);
        return 0;
    }
    weft_preempt_hold();
    int error = spawn_fiber(timer, key, true);
    if (error != 0) {
        key = weft_vcpu_lock(weft_port_vcpu());
        error = timer->private_.deserted ? 0 : error; /* that fiber's stack is about to be free */
        lose_runner(timer);
        weft_timer_request(timer, key);
    }
    weft_preempt_release();
    return error;
}

static int prepare_in_band(weft_timer_t *timer)
{
    int error = weft_use_band_(timer->options_.priority);
    return error != 0 ? error : prepare_fiber(timer);
}

/* A handler may find the CPU still on a stack that an exit has just freed. */
WEFT_INLINE bool an_exit_is_under_way(void)
{
    const struct weft_vcpu *vcpu = weft_port_vcpu();
    return weft_is_banded(vcpu) && vcpu->head.current != vcpu->head.idle &&
           (vcpu->head.current->status & WEFT_STATUS_DONE) != 0;
}

/* Until after the switch. The delay doubles, so that comes however slow the CPU is. */
WEFT_INLINE void put_off(weft_timer_t *timer, weft_key_t key)
{
    timer->private_.queued = true; /* so that no ISR lets go of it meanwhile */
    lose_runner(timer);
    weft_port_unlock(key);
    uint64_t now = weft_now();
    key = weft_vcpu_lock(weft_port_vcpu());
    if (timer->private_.fire_at <= now) {
        uint64_t late = now - timer->private_.due_at;
        timer->private_.fire_at = now + 1U + (late < RETRY_US ? late : RETRY_US);
    }
    weft_timer_commit(timer, key);
}

static void fire_fiber(weft_timer_t *timer, weft_key_t key)
{
    if (timer->private_.runner != NULL) {
        wake_fiber(timer->private_.runner, key);
        return;
    }
    if (an_exit_is_under_way()) {
        put_off(timer, key);
        return;
    }
    int error = spawn_fiber(timer, key, false);
    if (error == 0) {
        return;
    }
    uint64_t retry_at = weft_now() + RETRY_US;
    key = weft_vcpu_lock(weft_port_vcpu());
    bool hopeless = false;
    if (timer->private_.state == WEFT_TIMER_DUE) {
        timer->private_.fire_at = retry_at;
        hopeless = !timer->private_.deserted && ++timer->private_.retries == MOST_RETRIES;
    }
    lose_runner(timer);
    weft_timer_commit(timer, key);
    if (error == -WEFT_EINVAL || hopeless) {
        weft_panic(hopeless ? "no stack for a timer's fiber" : "bad options for a timer's fiber");
    }
}

const struct weft_timer_fiber_ops weft_timer_fiber_ops_ = {prepare_fiber, fire_fiber, wake_fiber};
const struct weft_timer_fiber_ops weft_timer_band_ops_ = {prepare_in_band, fire_fiber, wake_fiber};
