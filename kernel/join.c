/* Joining and detaching. */
#include "join.h"

/* Releases the vCPU's lock with `unlock`, and the stack of a fiber that has ended. */
WEFT_INLINE void reap(struct weft_fiber *fiber, weft_key_t key, void (*unlock)(weft_key_t),
                      void **result)
{
    void *value = fiber->exit_value;
    weft_stack_pool_t *pool = weft_fiber_retire(fiber);
    unlock(key);
    if (result != NULL) {
        *result = value;
    }
    weft_fiber_recycle(pool, fiber);
}

WEFT_INLINE void prepare(struct weft_join *join, struct weft_fiber *parked)
{
    weft_waitq_init(&join->ended.queue_, WEFT_WAIT_JOIN);
    join->ended.level_ = 0;
    join->ended.floor_ = 0;
    join->parked = parked;
}

/* An exit that has already seen the joiner is about to give `ended`, which must outlive that. */
static WEFT_NOINLINE void stop_joining(struct weft_fiber *fiber, weft_sem_t *ended)
{
    weft_key_t key;
    weft_fiber_lock_inner(fiber, &key);
    bool seen = (fiber->status & WEFT_STATUS_DONE) != 0;
    fiber->joiner = NULL;
    weft_port_unlock_among_fibers(key);
    if (seen) {
        struct weft_fiber *self = weft_wait_steadfastly();
        weft_sem_take(ended, WEFT_FOREVER);
        weft_wait_normally(self);
    }
}

static int join_with_care(weft_fiber_t handle, void **result, weft_deadline_t deadline)
{
    struct weft_fiber *fiber = handle.private_;
    weft_key_t key;
    const struct weft_vcpu *owner = weft_handle_lock(handle, &key);
    if (owner == NULL) {
        return -ESRCH;
    }
    bool is_self = fiber == weft_port_vcpu()->head.current;
    if (is_self || (fiber->status & WEFT_STATUS_JOINABLE) == 0 || fiber->joiner != NULL) {
        weft_port_unlock(key);
        return is_self ? -EDEADLK : -EINVAL;
    }
    if ((fiber->status & WEFT_STATUS_DONE) == 0) {
        if (deadline.private_ == 0) {
            weft_port_unlock(key);
            return -ETIMEDOUT;
        }
        struct weft_join join;
        prepare(&join, NULL);
        if (owner == weft_port_vcpu()) {
            weft_port_lock_prefer(&join.ended.queue_.lock);
        }
        fiber->joiner = &join.ended; /* from here only this caller can free the fiber */
        weft_port_unlock(key);
        int error = weft_sem_take(&join.ended, deadline);
        if (error != 0) {
            stop_joining(fiber, &join.ended);
            return error;
        }
        key = weft_port_lock_vcpu(weft_port_vcpu_of(fiber));
    }
    reap(fiber, key, weft_port_unlock, result);
    return 0;
}

int weft_join_until(weft_fiber_t fiber, void **result, weft_deadline_t deadline)
{
    if (weft_vcpu_here() == NULL || weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    return join_with_care(fiber, result, deadline);
}

static WEFT_NOINLINE int join_steadfastly(void *fiber, uintptr_t id, void **result)
{
    if (WEFT_CHECKS && !weft_port_in_fiber()) {
        return -EPERM;
    }
    struct weft_fiber *self = weft_wait_steadfastly();
    int error = join_with_care((weft_fiber_t){fiber, id}, result, WEFT_FOREVER);
    weft_wait_normally(self);
    return error;
}

/* Releases the lock of `vcpu`, which both fibers belong to, and returns once `fiber` has ended. The
 * semaphore is private until that release, and no ISR wakes a steadfast fiber, so no other lock is
 * needed. */
WEFT_INLINE void park(struct weft_vcpu *vcpu, weft_key_t key, struct weft_fiber *self,
                      struct weft_fiber *fiber)
{
    struct weft_join join;
    struct weft_waiter waiter;
    prepare(&join, self);
    waiter.fiber = self;
    waiter.queue = &join.ended.queue_;
    weft_waitq_add_lone(&join.ended.queue_, &waiter);
    fiber->joiner = &join.ended;
    self->traits |= WEFT_TRAIT_STEADFAST;
    __atomic_signal_fence(__ATOMIC_RELEASE); /* an ISR that sees the wait sees all that */
    self->wait = &waiter;
    weft_port_unlock_among_fibers(key);
    weft_quick_leave(&vcpu->head, weft_with_ring(self));
    weft_wait_normally(self);
}

int weft_join(weft_fiber_t fiber, void **result)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    struct weft_fiber *target = fiber.private_;
    if (!WEFT_QUICK ||
        WEFT_UNLIKELY(target == NULL || target == self || !weft_vcpu_is_calm(vcpu)) ||
        (WEFT_CHECKS && WEFT_UNLIKELY(!weft_vcpu_can_switch(vcpu)))) {
        return join_steadfastly(target, fiber.id_, result);
    }
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    if (WEFT_UNLIKELY(weft_port_vcpu_of(target) != vcpu || !weft_handle_is_current(fiber) ||
                      (target->status & WEFT_STATUS_JOINABLE) == 0 || target->joiner != NULL)) {
        weft_port_unlock_among_fibers(key);
        return join_steadfastly(target, fiber.id_, result);
    }
    if ((target->status & WEFT_STATUS_DONE) == 0) {
        park(vcpu, key, self, target);
        key = weft_port_lock_vcpu_inner(weft_port_vcpu_of(target));
    }
    reap(target, key, weft_port_unlock_among_fibers, result);
    return 0;
}

int weft_set_joinable(weft_fiber_t fiber, bool joinable)
{
    if (weft_vcpu_here() == NULL) {
        return -EPERM;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return -ESRCH;
    }
    int result = 0;
    if (joinable) {
        target->status |= WEFT_STATUS_JOINABLE;
    } else if (target->joiner != NULL) {
        result = -EINVAL;
    } else if ((target->status & WEFT_STATUS_DONE) != 0) {
        reap(target, key, weft_port_unlock, NULL);
        return 0;
    } else {
        target->status &= (uint8_t)~WEFT_STATUS_JOINABLE;
    }
    weft_port_unlock(key);
    return result;
}
