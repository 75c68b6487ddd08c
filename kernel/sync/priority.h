/* Priorities that change: by request, and by inheritance through mutexes. */
#ifndef WEFT_SYNC_PRIORITY_H
#define WEFT_SYNC_PRIORITY_H

#include "../core/wait.h"
#include "mutex.h"

/* Under a hold. Recomputes the priority of a fiber of the caller's vCPU, and then of the owners
 * that it waits for. */
void weft_priority_refresh(struct weft_fiber *fiber);

/* One step of that. Gives the fiber the highest of `bits` and of its base priority, and returns the
 * owner to refresh next, if any. */
struct weft_fiber *weft_priority_apply(struct weft_fiber *fiber, uint32_t bits);

/* Under the mutex's lock. Returns the owner if it is on the caller's vCPU. Any other is asked to
 * refresh itself, if its base priority is below that of `bit`: an inherited one may be about to go.
 */
WEFT_INLINE struct weft_fiber *weft_priority_find_owner(const weft_mutex_t *mutex, uint32_t bit)
{
    struct weft_fiber *owner = mutex->owner_;
    if (!WEFT_PORT_MANY_VCPUS || owner == NULL) {
        return owner;
    }
    if (weft_mutex_has_outsider(mutex)) {
        return NULL;
    }
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_fiber_lock_threads(owner, &key);
    if (vcpu != weft_port_vcpu()) {
        if (WEFT_PRIORITY_BIT(owner->base_priority) < bit) {
            weft_remote_request_refresh(vcpu, owner);
        }
        owner = NULL;
    }
    weft_vcpu_unlock_threads(key);
    return owner;
}

#endif
