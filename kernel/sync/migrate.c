/* Moving a fiber to another vCPU. Its owner hands it over, so it never runs on two. */
#include "migrate.h"

#include "../core/sleep_queue.h"
#include "../core/wait.h"

#define MOST_EXAMINED 256U

/* Counts the fiber as live at its destination, which therefore cannot end before it arrives. */
static bool reserve(weft_vcpu_t to)
{
    struct weft_vcpu *vcpu = to.private_;
    if (vcpu == NULL) {
        return false;
    }
    weft_key_t key = weft_vcpu_lock(vcpu);
    bool open = vcpu->id == to.id_;
    if (open && vcpu != weft_port_vcpu()) {
        vcpu->live++;
    }
    weft_port_unlock(key);
    return open;
}

#if WEFT_PORT_MANY_VCPUS
/* Under the vCPU's lock. One that is shut down shuts the fiber down, which ends a suspension. */
static void arrive(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_fiber_enter(vcpu, fiber);
    if (WEFT_UNLIKELY(vcpu->shut_down) && (fiber->status & WEFT_STATUS_SUSPENDED) != 0) {
        weft_resume_locked(vcpu, fiber);
    }
}

static void hand_over(struct weft_fiber *fiber, struct weft_vcpu *from, struct weft_vcpu *to)
{
    weft_runq_remove(from, fiber, false);
    if (fiber->timeout.link != NULL) {
        weft_sleepq_remove(&fiber->timeout); /* of a wait that has ended, but not yet returned */
    }

    weft_key_t key = weft_vcpu_lock(from);
    bool wants_refresh = weft_block_of(fiber)->wants_refresh;
    from->live--;
    weft_fiber_leave(from, fiber);
    weft_runq_set_priority(to, fiber, weft_priority_of_bit(fiber->priority_bit));
    WEFT_PUBLISH(fiber->transit, fiber);
    WEFT_PUBLISH(fiber->vcpu, to);
    weft_port_unlock(key);

    key = weft_vcpu_lock(to);
    arrive(to, fiber);
    if (wants_refresh) {
        weft_remote_request_refresh(to, fiber);
    }
    weft_remote_post(to, fiber);
    weft_port_unlock(key);
    weft_remote_flush(to);
}

static struct weft_fiber *hand_over_caller(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    hand_over(fiber, vcpu, fiber->waiter.data);
    return NULL;
}

void weft_migrate_offer(struct weft_fiber *fiber)
{
    weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
    /* A change of priority is worked out by the fiber's vCPU, which it must not leave meanwhile. */
    bool stays = fiber->wait == NULL || fiber->held != NULL ||
                 weft_block_of(fiber)->wants_refresh || (fiber->traits & WEFT_TRAIT_PINNED) != 0;
    unsigned others = fiber->status & ~WEFT_STATUS_OFFERED;
    fiber->status = (uint8_t)(others | (stays ? 0U : WEFT_STATUS_OFFERED));
    weft_port_unlock(key);
}

/* A fiber that waits is in no queue of its vCPU's. Whoever wakes it from here on posts it to the
 * caller's, which looks only after this. */
struct weft_vcpu *weft_migrate_expire(struct weft_fiber *fiber)
{
    struct weft_vcpu *here = weft_port_vcpu();
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_fiber_lock_threads(fiber, &key);
    unsigned status = fiber->status & (WEFT_STATUS_OFFERED | WEFT_STATUS_SUSPENDED);
    if (vcpu != here && fiber->wait != NULL && status == WEFT_STATUS_OFFERED) {
        vcpu->live--;
        weft_fiber_leave(vcpu, fiber);
        weft_runq_set_priority(here, fiber, weft_priority_of_bit(fiber->priority_bit));
        WEFT_PUBLISH(fiber->vcpu, here);
        weft_port_unlock(key);
        vcpu = here;
        key = weft_vcpu_lock(here);
        here->live++;
        arrive(here, fiber);
    }
    bool waits = fiber->wait != NULL;
    if (waits) {
        weft_wait_cancel_locked(fiber, WEFT_EXPIRED, WEFT_WOKEN_BY_OBJECT);
    }
    weft_port_unlock(key);
    return waits ? vcpu : NULL;
}

size_t weft_migrate_find_surplus(struct weft_fiber **found, size_t most)
{
    const struct weft_vcpu *vcpu = weft_port_vcpu();
    size_t ready = 0;
    size_t count = 0;
    for (int priority = WEFT_PRIORITY_IDLE + 1; priority <= WEFT_PRIORITY_IDLE + WEFT_PRIORITIES;
         priority++) {
        const struct weft_waiter *head = vcpu->rings[WEFT_SLOT(priority)];
        const struct weft_waiter *node = head;
        for (unsigned left = head != NULL ? MOST_EXAMINED : 0; left != 0; left--) {
            node = node->prev;
            ready += node->fiber != vcpu->head.current;
            if ((node->fiber->traits & WEFT_TRAIT_STEALABLE) != 0 && count < most) {
                found[count++] = node->fiber;
            }
            if (node == head) {
                break;
            }
        }
    }
    return count < ready / 2 ? count : ready / 2;
}
#endif

int weft_migrate_queued(struct weft_fiber *fiber, weft_vcpu_t to)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if ((vcpu->deferred != NULL && vcpu->deferred_for == fiber) ||
        (fiber->traits & WEFT_TRAIT_PINNED) != 0) {
        return -WEFT_EBUSY;
    }
    if (weft_vcpu_is_critical(vcpu) && fiber == vcpu->head.current && to.private_ != vcpu) {
        return -WEFT_EPERM;
    }
    if (!reserve(to)) {
        return -WEFT_ESRCH;
    }
#if WEFT_PORT_MANY_VCPUS
    if (to.private_ != vcpu && fiber == vcpu->head.current) {
        fiber->waiter.data = to.private_;
        weft_vcpu_defer(hand_over_caller);
    } else if (to.private_ != vcpu) {
        hand_over(fiber, vcpu, to.private_);
    }
#endif
    return 0;
}

int weft_migrate(weft_fiber_t fiber, weft_vcpu_t to)
{
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (vcpu == NULL) {
        return -WEFT_EPERM;
    }
    if (weft_vcpu_attention(vcpu) != 0) {
        weft_remote_drain(vcpu);
    }
    int error = weft_fiber_check_ready(vcpu, fiber);
    return error != 0 ? error : weft_migrate_queued(fiber.private_, to);
}
