/* Interrupts and shutdown. */
#include "wait.h"

#include <limits.h>

/* A fiber that is shut down gets this many refusals at once before it has to make way. */
#define REFUSALS_PER_TURN 16U
#define NAP_US 100U

static bool claim_if_interruptible(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    return fiber->wait != NULL && (fiber->traits & WEFT_TRAIT_STEADFAST) == 0 &&
           weft_fiber_claim(vcpu, fiber);
}

int weft_interrupt(weft_fiber_t fiber, int code)
{
    if (code <= 0) {
        return -EINVAL;
    }
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -ESRCH;
    }
    bool claimed = claim_if_interruptible(vcpu, target);
    if (!claimed && (target->pending & INT_MAX) == 0) {
        target->pending |= (uint32_t)code;
    }
    weft_port_unlock(key);
    if (claimed) {
        weft_wake(target, -code);
    }
    return 0;
}

bool weft_shutdown_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    fiber->pending |= WEFT_PENDING_SHUTDOWN;
    return claim_if_interruptible(vcpu, fiber);
}

int weft_shutdown(weft_fiber_t fiber, bool on)
{
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -ESRCH;
    }
    target->pending &= ~WEFT_PENDING_SHUTDOWN;
    bool claimed = on && weft_shutdown_locked(vcpu, target);
    weft_port_unlock(key);
    if (claimed) {
        weft_wake(target, -ECANCELED);
    }
    return 0;
}

/* Returns the caller's pending word. Removes the code if `clear`, and `unless` has no bit in it. */
static uint32_t read_pending(struct weft_fiber *self, bool clear, uint32_t unless)
{
    weft_key_t key = weft_port_lock_vcpu(weft_port_vcpu());
    uint32_t pending = self->pending;
    if (clear && (pending & unless) == 0) {
        self->pending = pending & WEFT_PENDING_SHUTDOWN;
    }
    weft_port_unlock(key);
    return pending;
}

static int poll_code(bool clear)
{
    struct weft_fiber *self = weft_fiber_here();
    return self != NULL ? (int)(read_pending(self, clear, 0) & INT_MAX) : -EPERM;
}

int weft_interrupt_pending(void)
{
    return poll_code(false);
}

int weft_interrupt_clear(void)
{
    return poll_code(true);
}

bool weft_shutdown_requested(void)
{
    struct weft_fiber *self = weft_fiber_here();
    return self != NULL && (read_pending(self, false, 0) & WEFT_PENDING_SHUTDOWN) != 0;
}

/* A fiber that ignores -ECANCELED never blocks. The nap lets everyone else run; since enough such
 * fibers could fill each other's naps, each lower rank also gets a turn of its own in rotation. */
static void make_way(struct weft_fiber *self)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    unsigned rank = self->refusals / REFUSALS_PER_TURN % WEFT_RANKS;
    if (rank < self->rank && vcpu->ready[rank] != NULL) {
        weft_yield_to_ready(vcpu, self, vcpu->ready[rank]);
    }
    weft_wait_steadfastly();
    weft_sleep(NAP_US);
    weft_wait_normally(self);
}

int weft_interrupt_deliver(struct weft_fiber *self)
{
    /* Shutdown goes first, and the code stays pending. With neither, shutdown was on just now. */
    uint32_t pending = read_pending(self, true, WEFT_PENDING_SHUTDOWN);
    if (pending != 0 && (pending & WEFT_PENDING_SHUTDOWN) == 0) {
        return -(int)pending;
    }
    if (++self->refusals % REFUSALS_PER_TURN == 0) {
        make_way(self);
    }
    return -ECANCELED;
}
