#include "priority.h"

#include "select.h"

/* The bits of the first waiter of each mutex that the fiber holds. */
WEFT_INLINE uint32_t inherited_bits(const struct weft_fiber *fiber)
{
    uint32_t bits = 0;
    for (weft_mutex_t *mutex = WEFT_PEEK(fiber->held); mutex != NULL; mutex = mutex->next_held_) {
        weft_key_t key = weft_port_lock(&mutex->queue_.lock);
        const struct weft_waiter *first = mutex->queue_.first;
        bits = weft_priority_higher(bits, first != NULL ? first->priority_bit : 0);
        weft_port_unlock(key);
    }
    return bits;
}

/* Releases the vCPU's lock. Returns the owner to refresh next, if the wait is for a mutex. The
 * object exists, because the fiber cannot return from its wait while the caller has the vCPU. */
static WEFT_NOINLINE struct weft_fiber *requeue(struct weft_fiber *fiber, weft_key_t key)
{
    struct weft_waitq *queue = fiber->wait;
    key = weft_lock_exchange(key, &queue->lock);
    uint8_t kind = queue->kind;
    struct weft_fiber *owner = NULL;
    weft_waitq_requeue(queue, &fiber->waiter);
    if (kind == WEFT_WAIT_MUTEX) {
        owner = weft_priority_find_owner(WEFT_CONTAINER(queue, weft_mutex_t, queue_), UINT32_MAX);
    }
    weft_port_unlock(key);
    if (kind == WEFT_WAIT_SELECT) {
        weft_select_requeue(WEFT_CONTAINER(queue, struct weft_selection, queue));
    }
    return owner;
}

/* Whether a ready fiber that has just been moved leaves the choice of who runs as it was. */
WEFT_INLINE bool stays_behind(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    const struct weft_fiber *current = vcpu->head.current;
    return current != NULL && fiber != current && vcpu->head.next == current &&
           fiber->priority_bit <= current->priority_bit;
}

struct weft_fiber *weft_priority_apply(struct weft_fiber *fiber, uint32_t bits)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_vcpu_lock(vcpu);
    int priority =
        weft_priority_of_bit(weft_priority_higher(bits, WEFT_PRIORITY_BIT(fiber->base_priority)));
    if (WEFT_PRIORITY_BIT(priority) != fiber->priority_bit) {
        if (weft_fiber_is_parked(vcpu, fiber)) {
            WEFT_PUBLISH(fiber->priority_bit, WEFT_PRIORITY_BIT(priority));
        } else if (WEFT_UNLIKELY(fiber->wait != NULL || weft_fiber_in_transit(fiber))) {
            weft_runq_set_priority(vcpu, fiber, priority);
        } else {
            weft_runq_remove(vcpu, fiber, false);
            weft_runq_set_priority(vcpu, fiber, priority);
            weft_runq_append(vcpu, fiber);
            if (fiber == vcpu->head.current) {
                weft_runq_promote(fiber);
            }
            if (weft_is_banded(vcpu) && !stays_behind(vcpu, fiber)) {
                weft_bands_call(vcpu, reconsider());
            }
            weft_port_unlock(key);
            return NULL;
        }
        if (fiber->wait != NULL) {
            return requeue(fiber, key);
        }
    }
    weft_port_unlock(key);
    return NULL;
}

void weft_priority_refresh(struct weft_fiber *fiber)
{
    /* It ends even in a cycle, because it stops at the first priority that does not change. */
    while (fiber != NULL) {
        fiber = weft_priority_apply(fiber, inherited_bits(fiber));
    }
}

int weft_set_priority_(weft_fiber_t fiber, int priority)
{
    if (!weft_can_manage_fibers()) {
        return -WEFT_EPERM;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -WEFT_ESRCH;
    }
    target->base_priority = (int8_t)priority;
    if (WEFT_PORT_MANY_VCPUS) {
        target->status &= (uint8_t)~WEFT_STATUS_OFFERED; /* the refresh relies on its staying */
    }
    if ((target->status & WEFT_STATUS_DONE) != 0) {
        target = NULL;
    } else if (vcpu != weft_port_vcpu()) {
        weft_remote_request_refresh(vcpu, target);
        target = NULL;
    }
    weft_preempt_hold();
    weft_bands_call(vcpu, on_new_priority()); /* its kind may have changed, if not its priority */
    weft_port_unlock(key);
    weft_priority_refresh(target);
    weft_preempt_release();
    return 0;
}

int weft_get_priority(weft_fiber_t fiber, int *priority)
{
    if (priority == NULL) {
        return -WEFT_EINVAL;
    }
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return -WEFT_ESRCH;
    }
    *priority = weft_fiber_priority(fiber.private_);
    weft_port_unlock(key);
    return 0;
}
