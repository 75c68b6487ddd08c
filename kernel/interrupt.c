/* Interrupts and shutdown. */
#include "wait.h"

#include <limits.h>

/* A fiber that is shut down gets this many refusals at once before it has to make way. */
#define REFUSALS_PER_TURN 16U
#define NAP_US 100U

/* Under the vCPU's lock. Shutdown may be off again by the time that anyone asks. */
static void note_cause(struct weft_fiber *fiber, bool shutdown)
{
    unsigned others = fiber->status & ~WEFT_STATUS_SHUT_OUT;
    fiber->status = (uint8_t)(others | (shutdown ? WEFT_STATUS_SHUT_OUT : 0U));
}

static bool claim_if_interruptible(struct weft_vcpu *vcpu, struct weft_fiber *fiber, bool shutdown)
{
    if (fiber->wait == NULL || (fiber->traits & WEFT_TRAIT_STEADFAST) != 0) {
        return false;
    }
    note_cause(fiber, shutdown);
    return weft_fiber_claim(vcpu, fiber);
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
    bool claimed = claim_if_interruptible(vcpu, target, false);
    if (!claimed && (target->pending & INT_MAX) == 0) {
        target->pending |= (uint32_t)code;
    }
    weft_port_unlock(key);
    if (claimed) {
        weft_observe_interrupt(target);
        weft_wake(target, -code);
    }
    return 0;
}

bool weft_shutdown_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    fiber->pending |= WEFT_PENDING_SHUTDOWN;
    return claim_if_interruptible(vcpu, fiber, true);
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

/* Returns the caller's pending word, and removes the code if `clear`. */
static uint32_t read_pending(struct weft_fiber *self, bool clear)
{
    weft_key_t key = weft_port_lock_vcpu(weft_port_vcpu());
    uint32_t pending = self->pending;
    if (clear) {
        self->pending = pending & WEFT_PENDING_SHUTDOWN;
    }
    weft_port_unlock(key);
    return pending;
}

static int poll_code(bool clear)
{
    struct weft_fiber *self = weft_fiber_here();
    return self != NULL ? (int)(read_pending(self, clear) & INT_MAX) : -EPERM;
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
    return self != NULL && (read_pending(self, false) & WEFT_PENDING_SHUTDOWN) != 0;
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
    weft_key_t key = weft_port_lock_vcpu(weft_port_vcpu());
    uint32_t pending = self->pending;
    bool shutdown = pending == 0 || (pending & WEFT_PENDING_SHUTDOWN) != 0;
    self->pending = shutdown ? pending : 0;
    note_cause(self, shutdown);
    weft_port_unlock(key);
    if (!shutdown) {
        return -(int)pending;
    }
    if (++self->refusals % REFUSALS_PER_TURN == 0) {
        make_way(self);
    }
    return -ECANCELED;
}
