/* The end of a fiber: exit, join and detach. */
#include "wait.h"

#include <weft/panic.h>
#include <weft/sem.h>

/* Under the vCPU's lock. Makes every handle stale, and returns the pool that the stack must now go
 * back to. The caller's own memory is free from here on. */
WEFT_INLINE weft_stack_pool_t *retire(struct weft_fiber *fiber)
{
    weft_stack_pool_t *pool = fiber->pool;
    WEFT_PUBLISH(fiber->id, 0); /* pairs with the test for a live stack */
    return pool;
}

WEFT_INLINE void recycle(weft_stack_pool_t *pool, struct weft_fiber *fiber)
{
    if (pool != NULL) {
        pool->put_(pool, fiber);
    }
}

WEFT_HOT void finish(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_port_context_destroy(fiber);
    if (fiber->pool == NULL) {
        weft_port_stack_unguard(fiber);
    }
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    vcpu->live--;
    weft_fiber_leave(vcpu, fiber);
    weft_sem_t *joiner = fiber->joiner;
    uint8_t status = fiber->status;
    fiber->status = status | WEFT_STATUS_DONE;
    weft_stack_pool_t *pool = (status & WEFT_STATUS_JOINABLE) != 0 ? NULL : retire(fiber);
    weft_port_unlock_among_fibers(key);
    recycle(pool, fiber);
    if (joiner != NULL) {
        weft_sem_give(joiner);
    }
}

void weft_fiber_finish(struct weft_fiber *fiber)
{
    finish(fiber);
}

static void bury(void *arg)
{
    struct weft_fiber *fiber = arg;
    weft_ready_remove(weft_port_vcpu(), fiber);
    if ((fiber->traits & WEFT_TRAIT_HOOKED) != 0) {
        const struct weft_exit_hook *hook = weft_fiber_annex(fiber, sizeof *hook);
        hook->run(fiber);
    } else {
        weft_fiber_finish(fiber);
    }
}

/* With one vCPU and no timer to run, nobody can spawn on this stack before the switch. */
WEFT_INLINE void exit_in_place(struct weft_vcpu *vcpu, struct weft_fiber *self)
{
    if (self->joiner != NULL) {
        /* The stack stays out of its pool, so the fiber can stay in its ring until the joiner is
         * behind it, which is the cheap case of both steps. */
        finish(self);
        if (WEFT_LIKELY(weft_vcpu_is_calm(vcpu))) {
            weft_quick_leave(&vcpu->head, weft_with_ring(self));
        }
        weft_ready_remove(vcpu, self);
    } else {
        weft_ready_remove(vcpu, self);
        finish(self);
    }
    weft_switch(vcpu, self, weft_ready_first(vcpu));
}

void weft_exit(void *result)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (WEFT_CHECKS && !weft_vcpu_can_switch(vcpu)) {
        weft_panic("exit outside a fiber or with interrupts masked");
    }
    struct weft_fiber *self = vcpu->head.current;
    if (WEFT_UNLIKELY((self->traits & WEFT_TRAIT_LOCALS) != 0)) {
        weft_local_destroy_all(self);
        vcpu = weft_port_vcpu(); /* a destructor may have blocked, and the fiber moved */
    }
    if (WEFT_CHECKS && self->held != NULL) {
        weft_panic("exit while holding a mutex");
    }
    self->exit_value = result;
    weft_observe_exit(self);
    weft_port_context_exit(self);
    if (WEFT_FOR_SPEED && !WEFT_PORT_MANY_VCPUS && (self->traits & WEFT_TRAIT_HOOKED) == 0 &&
        weft_vcpu_is_calm(vcpu)) {
        exit_in_place(vcpu, self);
    } else {
        weft_vcpu_send(vcpu, (struct weft_errand){bury, self, NULL});
    }
    __builtin_unreachable();
}

/* Releases the vCPU's lock and the stack of a fiber that has ended. */
WEFT_INLINE void reap(struct weft_fiber *fiber, weft_key_t key, void **result)
{
    void *value = fiber->exit_value;
    weft_stack_pool_t *pool = retire(fiber);
    weft_port_unlock(key);
    recycle(pool, fiber);
    if (result != NULL) {
        *result = value;
    }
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

WEFT_HOT int join(weft_fiber_t handle, void **result, weft_deadline_t deadline)
{
    struct weft_fiber *fiber = handle.private_;
    weft_key_t key;
    const struct weft_vcpu *owner = weft_handle_lock(handle, &key);
    if (WEFT_UNLIKELY(owner == NULL)) {
        return -ESRCH;
    }
    bool is_self = fiber == weft_port_vcpu()->head.current;
    if (WEFT_UNLIKELY(is_self || (fiber->status & WEFT_STATUS_JOINABLE) == 0 ||
                      fiber->joiner != NULL)) {
        weft_port_unlock(key);
        return is_self ? -EDEADLK : -EINVAL;
    }
    if ((fiber->status & WEFT_STATUS_DONE) == 0) {
        if (deadline.private_ == 0) {
            weft_port_unlock(key);
            return -ETIMEDOUT;
        }
        weft_sem_t ended;
        ended.floor_ = 0;
        ended.level_ = 0;
        weft_waitq_init(&ended.queue_, WEFT_WAIT_JOIN);
        if (owner == weft_port_vcpu()) {
            weft_port_lock_prefer(&ended.queue_.lock);
        }
        fiber->joiner = &ended; /* from here only this caller can free the fiber */
        weft_port_unlock(key);
        int error = weft_sem_take(&ended, deadline);
        if (WEFT_UNLIKELY(error != 0)) {
            stop_joining(fiber, &ended);
            return error;
        }
        key = weft_port_lock_vcpu(weft_port_vcpu_of(fiber));
    }
    reap(fiber, key, result);
    return 0;
}

int weft_join_until(weft_fiber_t fiber, void **result, weft_deadline_t deadline)
{
    if (weft_vcpu_here() == NULL || weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    return join(fiber, result, deadline);
}

int weft_join(weft_fiber_t fiber, void **result)
{
    if (WEFT_CHECKS && !weft_port_in_fiber()) {
        return -EPERM;
    }
    struct weft_fiber *self = weft_wait_steadfastly();
    int error = join(fiber, result, WEFT_FOREVER);
    weft_wait_normally(self);
    return error;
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
        reap(target, key, NULL);
        return 0;
    } else {
        target->status &= (uint8_t)~WEFT_STATUS_JOINABLE;
    }
    weft_port_unlock(key);
    return result;
}
