#include "abandon.h"

#include "../core/sleep_queue.h"
#include "../sync/select.h"

#include <weft/mutex.h>
#include <weft/timer.h>

#if WEFT_REGISTRY && !WEFT_PORT_MANY_VCPUS

/* Leaves no object pointing to the fiber or into its stack. */
static void detach_from_objects(struct weft_fiber *fiber)
{
    if ((fiber->status & WEFT_STATUS_SUSPENDED) != 0) {
        weft_key_t key = weft_port_lock(NULL);
        weft_resume_locked(weft_port_vcpu(), fiber);
        weft_port_unlock(key);
    }
    struct weft_waitq *queue = fiber->wait;
    if (queue != NULL && queue->kind == WEFT_WAIT_SELECT) {
        weft_select_withdraw(WEFT_CONTAINER(queue, struct weft_selection, queue));
    }
    weft_wait_cancel(fiber, -WEFT_EDEADLK);
    fiber->joiner = NULL;
    fiber->status |= WEFT_STATUS_JOINABLE;
    for (weft_mutex_t *mutex = fiber->held; mutex != NULL; mutex = mutex->next_held_) {
        mutex->owner_ = NULL;
        mutex->extra_ = 0;
    }
}

/* No wait has a deadline by now, so the sleep queue holds only timers. */
static void cancel_timers(struct weft_vcpu *vcpu)
{
    for (weft_sleepq_sort(&vcpu->sleepers); vcpu->sleepers.heap != NULL;) {
        weft_timer_cancel(WEFT_CONTAINER(vcpu->sleepers.heap, weft_timer_t, timeout_));
    }
}

void weft_vcpu_abandon(struct weft_vcpu *vcpu, void (*discard)(struct weft_fiber *fiber))
{
    vcpu->id = 0;
#if WEFT_PORT_PREEMPTS
    /* No choice will be made again, so work that was left for one would reach the next run. */
    vcpu->bands = NULL;
    vcpu->on_ready = NULL;
#endif
    for (struct weft_block *block = vcpu->blocks; block != NULL; block = block->next) {
        if (block->fiber.waiter.fiber != NULL) {
            detach_from_objects(&block->fiber);
        }
    }
    cancel_timers(vcpu);
    while (!weft_runq_is_empty(vcpu)) {
        struct weft_fiber *fiber = weft_runq_first(vcpu);
        discard(fiber);
        weft_fiber_end(fiber);
    }
    weft_timers_serve(vcpu); /* each timer whose fiber has ended has left a request */
    cancel_timers(vcpu);     /* those that were due, and waited for a suspended fiber */
    vcpu->blocks = NULL;     /* bookmarks */
}

#endif
