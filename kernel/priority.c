#include "priority.h"

#include "select.h"

static uint8_t inherit(uint8_t rank, const struct weft_fiber *fiber)
{
    for (weft_mutex_t *mutex = WEFT_PEEK(fiber->held); mutex != NULL; mutex = mutex->next_held_) {
        weft_key_t key = weft_port_lock(&mutex->queue_.lock);
        const struct weft_waiter *first = mutex->queue_.first;
        uint8_t wanted = 0;
        if (first != NULL) {
            /* The rank that it is queued at: one whose wait has ended is no longer requeued. */
            wanted = first->next != NULL ? first->rank : WEFT_PEEK(first->fiber->rank);
        }
        weft_port_unlock(key);
        rank = wanted > rank ? wanted : rank;
    }
    return rank;
}

struct weft_fiber *weft_priority_find_owner(const weft_mutex_t *mutex)
{
    struct weft_fiber *owner = mutex->owner_;
    if (!WEFT_PORT_MANY_VCPUS || owner == NULL) {
        return owner;
    }
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_fiber_lock_inner(owner, &key);
    if (vcpu != weft_port_vcpu()) {
        weft_port_request_refresh(vcpu, owner);
        owner = NULL;
    }
    weft_port_unlock_among_fibers(key);
    return owner;
}

/* Moves a waiter to the place of its fiber's new rank. The object exists, because the fiber cannot
 * return from its wait while the caller has the vCPU. Returns the kind of the queue; for a mutex,
 * stores the owner to refresh next. */
static WEFT_NOINLINE uint8_t requeue(struct weft_waiter *waiter, struct weft_waitq *queue,
                                     struct weft_fiber **owner)
{
    weft_key_t key = weft_port_lock(&queue->lock);
    weft_waitq_requeue(queue, key, waiter);
    uint8_t kind = queue->kind;
    if (kind == WEFT_WAIT_MUTEX) {
        *owner = weft_priority_find_owner(WEFT_CONTAINER(queue, weft_mutex_t, queue_));
    }
    weft_port_unlock(key);
    return kind;
}

static struct weft_fiber *refresh_one(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    uint8_t base = fiber->status & WEFT_STATUS_RANK;
    bool queued = weft_fiber_is_queued(fiber);
    struct weft_waiter *waiter = fiber->wait;
    struct weft_waitq *queue = waiter != NULL ? waiter->queue : NULL;
    weft_port_unlock(key);

    uint8_t rank = inherit(base, fiber);
    if (rank == fiber->rank) {
        return NULL;
    }
    if (queued) {
        weft_ready_remove(vcpu, fiber);
    }
    weft_ready_set_rank(vcpu, fiber, rank);
    if (queued) {
        weft_ready_add(vcpu, fiber);
        if (fiber == vcpu->head.current) {
            *fiber->ring = fiber;
        }
        weft_vcpu_stir(vcpu);
    }
    if (queue == NULL) {
        return NULL;
    }
    struct weft_fiber *owner = NULL;
    if (requeue(waiter, queue, &owner) == WEFT_WAIT_SELECT) {
        const struct weft_selection *selection =
            WEFT_CONTAINER(queue, struct weft_selection, queue);
        for (size_t i = 0; i < selection->enlisted; i++) {
            weft_case_t *choice = &selection->cases[i];
            if (choice->type_ != NULL) {
                requeue(&choice->waiter_, choice->queue_, &owner);
            }
        }
    }
    return owner;
}

void weft_priority_refresh(struct weft_fiber *fiber)
{
    /* It ends even in a cycle, because it stops at the first rank that does not change. */
    while (fiber != NULL) {
        fiber = refresh_one(weft_port_vcpu(), fiber);
    }
}

int weft_set_priority(weft_fiber_t fiber, int priority)
{
    if (weft_vcpu_here() == NULL) {
        return -EPERM;
    }
    if (priority < WEFT_PRIORITY_MIN || priority > WEFT_PRIORITY_MAX) {
        return -EINVAL;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -ESRCH;
    }
    unsigned rank = (unsigned)(priority - WEFT_PRIORITY_MIN);
    target->status = (uint8_t)((target->status & ~WEFT_STATUS_RANK) | rank);
    if ((target->status & WEFT_STATUS_DONE) != 0) {
        target = NULL;
    } else if (vcpu != weft_port_vcpu()) {
        weft_port_request_refresh(vcpu, target);
        target = NULL;
    }
    weft_port_unlock(key);
    weft_priority_refresh(target);
    return 0;
}

int weft_get_priority(weft_fiber_t fiber, int *priority)
{
    if (priority == NULL) {
        return -EINVAL;
    }
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return -ESRCH;
    }
    *priority = WEFT_PEEK(((const struct weft_fiber *)fiber.private_)->rank) + WEFT_PRIORITY_MIN;
    weft_port_unlock(key);
    return 0;
}
