/* Joining and detaching. */
#include "wait.h"

/* Releases the vCPU's lock, and the stack of a fiber that has ended. */
WEFT_INLINE void reap(struct weft_fiber *fiber, weft_key_t key, void **result)
{
    if (result != NULL) {
        *result = fiber->exit_value;
    }
    weft_ended_remove(fiber);
    weft_fiber_release(fiber, key);
}

/* Under the lock of `join`, which it releases. */
WEFT_INLINE int await_exit(struct weft_join *join, weft_key_t key, const weft_deadline_t *deadline)
{
    if (WEFT_PORT_MANY_VCPUS && join->ended) {
        weft_port_unlock(key);
        return 0;
    }
    return deadline != NULL ? weft_wait_until(&join->queue, key, *deadline, NULL)
                            : weft_wait_uninterruptibly(&join->queue, key);
}

/* An exit on another thread that has seen the joiner is about to use `join`, which must last. */
static void stop_joining(struct weft_fiber *fiber, struct weft_join *join)
{
    weft_key_t key;
    weft_fiber_lock_threads(fiber, &key);
    bool seen = (fiber->status & WEFT_STATUS_DONE) != 0;
    fiber->joiner = NULL; /* no later exit sees it */
    weft_vcpu_unlock_threads(key);
    /* In a critical section the wait is refused, so this polls. */
    while (WEFT_PORT_MANY_VCPUS && seen) {
        seen = await_exit(join, weft_port_lock(&join->queue.lock), NULL) != 0;
    }
}

/* With no deadline it cannot be interrupted. With `keep` the fiber stays joinable. */
WEFT_INLINE int join(struct weft_fiber *fiber, uintptr_t id, void **result,
                     const weft_deadline_t *deadline, bool keep)
{
    weft_key_t key;
    const struct weft_vcpu *vcpu = weft_handle_lock((weft_fiber_t){fiber, id}, &key);
    if (WEFT_UNLIKELY(vcpu == NULL)) {
        return -WEFT_ESRCH;
    }
    int error = 0;
    if (WEFT_UNLIKELY(fiber == weft_current())) {
        error = -WEFT_EDEADLK;
    } else if (WEFT_UNLIKELY((fiber->status & WEFT_STATUS_JOINABLE) == 0 ||
                             fiber->joiner != NULL)) {
        error = -WEFT_EINVAL;
    } else if (deadline != NULL && deadline->private_ == 0 &&
               (fiber->status & WEFT_STATUS_DONE) == 0) {
        error = -WEFT_ETIMEDOUT;
    }
    if (error != 0) {
        weft_port_unlock(key);
        return error;
    }
    if ((fiber->status & WEFT_STATUS_DONE) == 0) {
        struct weft_join record;
        if (vcpu == weft_port_vcpu()) {
            weft_waitq_init_own(&record.queue, WEFT_WAIT_JOIN);
        } else {
            weft_waitq_init(&record.queue, WEFT_WAIT_JOIN);
        }
        if (WEFT_PORT_MANY_VCPUS) {
            record.ended = false;
        }
        fiber->joiner = &record; /* from here only this caller can free the fiber */
        error = await_exit(&record, weft_lock_exchange(key, &record.queue.lock), deadline);
        if ((WEFT_CHECKS || deadline != NULL) && WEFT_UNLIKELY(error != 0)) {
            stop_joining(fiber, &record);
            return error;
        }
        key = weft_vcpu_lock(weft_fiber_vcpu(fiber));
    }
    if (!keep) {
        reap(fiber, key, result);
        return 0;
    }
    fiber->joiner = NULL;
    weft_port_unlock(key);
    return 0;
}

int weft_join_(void *fiber, uintptr_t id, void **result)
{
    return !WEFT_CHECKS || weft_in_fiber() ? join(fiber, id, result, NULL, false) : -WEFT_EPERM;
}

int weft_join_until(weft_fiber_t fiber, void **result, weft_deadline_t deadline)
{
    if (weft_vcpu_here() == NULL || weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    return join(fiber.private_, fiber.id_, result, &deadline, false);
}

int weft_await(weft_fiber_t fiber)
{
    return !WEFT_CHECKS || weft_in_fiber() ? join(fiber.private_, fiber.id_, NULL, NULL, true)
                                           : -WEFT_EPERM;
}

int weft_await_until(weft_fiber_t fiber, weft_deadline_t deadline)
{
    if (deadline.private_ != 0 && !weft_in_fiber()) {
        return -WEFT_EPERM;
    }
    /* Outside weft_run the caller needs a vCPU too, to go on and free the stack. */
    int error = weft_prepare_spawn();
    return error != 0 ? error : join(fiber.private_, fiber.id_, NULL, &deadline, true);
}

int weft_set_joinable(weft_fiber_t fiber, bool joinable)
{
    if (!weft_can_manage_fibers()) {
        return -WEFT_EPERM;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return -WEFT_ESRCH;
    }
    int result = 0;
    if (joinable) {
        target->status |= WEFT_STATUS_JOINABLE;
    } else if (target->joiner != NULL) {
        result = -WEFT_EINVAL;
    } else if ((target->status & WEFT_STATUS_DONE) != 0) {
        reap(target, key, NULL);
        return 0;
    } else {
        target->status &= (uint8_t)~WEFT_STATUS_JOINABLE;
    }
    weft_port_unlock(key);
    return result;
}
