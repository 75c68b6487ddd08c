/* Trying a mutex again before queueing for it.
 *
 * An unlock hands a mutex to its first waiter, which takes a while to run. If the others queued
 * meanwhile, the queue would never empty, and every lock would cost a wake across vCPUs. So a fiber
 * first waits briefly outside the queue. It overtakes nobody: a mutex with waiters is never free.
 */
#include "../core/fiber.h"
#include "mutex.h"
#include "retry.h"

#if WEFT_PORT_MANY_VCPUS

/* A look at the owner's state disturbs its vCPU, and most retries are over sooner. */
#define FIRST_LOOK 3U

static bool is_blocked(const struct weft_fiber *fiber)
{
    weft_key_t key;
    weft_fiber_lock_threads(fiber, &key);
    bool blocked = fiber->wait != NULL;
    weft_port_unlock(key);
    return blocked;
}

weft_key_t weft_mutex_retry(weft_mutex_t *mutex, weft_key_t key)
{
    for (unsigned attempt = 0;; attempt++) {
        struct weft_fiber *owner = mutex->owner_;
        if (owner == NULL || mutex->sharing_ == WEFT_MUTEX_STALLED) {
            return key;
        }
        struct weft_vcpu *vcpu = weft_port_vcpu();
        bool is_fiber = !weft_mutex_has_outsider(mutex);
        bool is_local = is_fiber && weft_fiber_vcpu(owner) == vcpu;
        /* One of this vCPU must run first, which it may only if no ready fiber outranks it. */
        if (is_local && (mutex->sharing_ == WEFT_MUTEX_LOCAL || is_blocked(owner) ||
                         owner->priority_bit < weft_runq_first(vcpu)->priority_bit)) {
            return key;
        }
        if (attempt == WEFT_RETRIES || (attempt >= FIRST_LOOK && is_fiber && is_blocked(owner))) {
            mutex->sharing_ = WEFT_MUTEX_STALLED;
            return key;
        }
        mutex->sharing_ = WEFT_MUTEX_SHARED;
        weft_fiber_t handle = is_local ? weft_fiber_handle(owner) : (weft_fiber_t){0};
        weft_port_unlock(key);
        if (!is_local || weft_yield_to(handle) != 0) {
            weft_stay_away();
        }
        key = weft_port_lock(&mutex->queue_.lock);
    }
}

#endif
