/* Moving a fiber to another vCPU. Its owner hands it over, so it never runs on two. */
#include "migrate.h"

#include "timeouts.h"

struct move {
    struct weft_fiber *fiber;
    struct weft_vcpu *to;
};

/* Counts the fiber as live at its destination, which therefore cannot end before it arrives. */
static bool reserve(weft_vcpu_t to)
{
    struct weft_vcpu *vcpu = to.private_;
    if (vcpu == NULL) {
        return false;
    }
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    bool open = vcpu->id == to.id_;
    if (open && vcpu != weft_port_vcpu()) {
        vcpu->live++;
    }
    weft_port_unlock(key);
    return open;
}

static void hand_over(void *arg)
{
    /* Copied, because the original may lie on the stack of the fiber that moves. */
    const struct move move = *(const struct move *)arg;
    struct weft_fiber *fiber = move.fiber;
    struct weft_vcpu *from = weft_port_vcpu();
    weft_ready_remove(from, fiber);
    struct weft_timeout *timeout = weft_fiber_timeout(fiber);
    if (timeout != NULL && timeout->link != NULL) {
        weft_timeouts_remove(timeout); /* of a wait that has ended, but not yet returned */
    }

    weft_key_t key = weft_port_lock_vcpu(from);
    from->live--;
    weft_fiber_leave(from, fiber);
    WEFT_PUBLISH(fiber->chain, fiber);
    fiber->ring = &move.to->ready[fiber->rank];
    weft_port_set_vcpu(fiber, move.to);
    weft_port_unlock(key);

    key = weft_port_lock_vcpu(move.to);
    weft_fiber_enter(move.to, fiber);
    weft_port_unlock(key);
    weft_vcpu_post(move.to, fiber);
}

int weft_migrate_queued(struct weft_vcpu *vcpu, struct weft_fiber *fiber, weft_vcpu_t to)
{
    if (vcpu->errand.resume == fiber || (fiber->traits & WEFT_TRAIT_PINNED) != 0) {
        return -EBUSY;
    }
    if (!reserve(to)) {
        return -ESRCH;
    }
    if (!WEFT_PORT_MANY_VCPUS || to.private_ == vcpu) {
        return 0;
    }
    struct move move = {fiber, to.private_};
    if (fiber == vcpu->head.current) {
        weft_vcpu_send(vcpu, (struct weft_errand){hand_over, &move, NULL});
    } else {
        hand_over(&move);
    }
    return 0;
}

int weft_migrate(weft_fiber_t fiber, weft_vcpu_t to)
{
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (vcpu == NULL) {
        return -EPERM;
    }
    if (!weft_vcpu_is_calm(vcpu)) {
        weft_vcpu_drain(vcpu);
    }
    int error = weft_fiber_check_ready(vcpu, fiber);
    return error != 0 ? error : weft_migrate_queued(vcpu, fiber.private_, to);
}
