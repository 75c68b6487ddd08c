/* Interrupts and shutdown. */
#include "interrupt.h"

#include "../core/sleep_queue.h"

#include <limits.h>

/* A fiber that is shut down gets this many refusals at once before it has to make way. */
#define REFUSALS_PER_TURN 16U
#define THROTTLE_US 100U
#define COOPERATIVE_PRIORITIES (WEFT_PRIORITY_MAX - WEFT_PRIORITY_MIN + 1)

/* Under the vCPU's lock. Shutdown may be off again by the time that anyone asks. */
WEFT_INLINE void note_cause(struct weft_fiber *fiber, bool shutdown)
{
    unsigned others = fiber->status & ~WEFT_STATUS_BY_SHUTDOWN;
    fiber->status = (uint8_t)(others | (shutdown ? WEFT_STATUS_BY_SHUTDOWN : 0U));
}

WEFT_INLINE bool waits_interruptibly(const struct weft_fiber *fiber)
{
    return fiber->wait != NULL && !weft_wait_is_uninterruptible(fiber);
}

/* Under the vCPU's lock, each of these two returns whether it has ended a wait. */
WEFT_INLINE bool raise_interrupt(struct weft_fiber *fiber, int code)
{
    if (!waits_interruptibly(fiber)) {
        if ((fiber->pending & INT_MAX) == 0) {
            fiber->pending |= (uint32_t)code;
        }
        return false;
    }
    note_cause(fiber, false);
    weft_wait_cancel_locked(fiber, -code, WEFT_WOKEN_BY_INTERRUPT);
    return true;
}

static bool raise_shutdown(struct weft_fiber *fiber)
{
    fiber->pending |= WEFT_PENDING_SHUTDOWN;
    if ((fiber->status & WEFT_STATUS_SUSPENDED) != 0) {
        weft_resume_locked(weft_fiber_vcpu(fiber), fiber);
    }
    if (!waits_interruptibly(fiber)) {
        return false;
    }
    note_cause(fiber, true);
    weft_wait_cancel_locked(fiber, -WEFT_ECANCELED, WEFT_WOKEN_BY_OBJECT);
    return true;
}

/* A code of 0 turns shutdown on, and a negative one off. */
static int raise_by_handle(weft_fiber_t handle, int code)
{
    struct weft_fiber *fiber = handle.private_;
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(handle, &key);
    if (vcpu == NULL) {
        return -WEFT_ESRCH;
    }
    if (code < 0) {
        fiber->pending &= ~WEFT_PENDING_SHUTDOWN;
    }
    bool woken = code > 0 ? raise_interrupt(fiber, code) : code == 0 && raise_shutdown(fiber);
    weft_port_unlock(key);
    weft_port_take_request();
    if (woken) {
        weft_remote_flush(vcpu);
    }
    return 0;
}

int weft_interrupt(weft_fiber_t fiber, int code)
{
    return code > 0 ? raise_by_handle(fiber, code) : -WEFT_EINVAL;
}

int weft_shutdown(weft_fiber_t fiber, bool on)
{
    return raise_by_handle(fiber, on ? 0 : -1);
}

void weft_fiber_shut_down(struct weft_fiber *fiber)
{
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_fiber_lock_threads(fiber, &key);
    bool woken = raise_shutdown(fiber);
    weft_vcpu_unlock_threads(key);
    if (woken && vcpu != weft_port_vcpu()) {
        weft_remote_flush(vcpu);
    }
}

#if WEFT_PORT_MANY_VCPUS
void weft_vcpu_shut_down(weft_vcpu_t handle)
{
    struct weft_vcpu *vcpu = handle.private_;
    if (vcpu == NULL) {
        return;
    }
    weft_key_t key = weft_vcpu_lock(vcpu);
    if (vcpu->id == handle.id_) {
        vcpu->shut_down = true;
        if (weft_timers_serve != NULL) {
            weft_vcpu_notify(vcpu, WEFT_ATTENTION_TIMERS);
        }
        struct weft_block **link = &vcpu->blocks;
        while (*link != NULL) {
            link = &(*link)->next;
        }
        while (link != &vcpu->blocks) { /* the oldest first */
            struct weft_block *block = WEFT_CONTAINER(link, struct weft_block, next);
            if (block->fiber.waiter.fiber != NULL) {
                raise_shutdown(&block->fiber);
            }
            link = block->link;
        }
    }
    weft_port_unlock(key);
    weft_remote_flush(vcpu);
}
#endif

/* Returns the caller's pending word, and removes the code if `clear`. */
static uint32_t read_pending(struct weft_fiber *self, bool clear)
{
    weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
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
    return self != NULL ? (int)(read_pending(self, clear) & INT_MAX) : -WEFT_EPERM;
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

bool weft_interrupt_is_due(void)
{
    return read_pending(weft_current(), false) != 0;
}

void weft_interrupt_keep(int error)
{
    struct weft_fiber *self = weft_current();
    weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
    bool was_refused = weft_port_was_masked(key) || weft_vcpu_is_critical(weft_port_vcpu());
    if ((self->status & WEFT_STATUS_BY_SHUTDOWN) == 0 && !was_refused) {
        /* It came before any code that is pending now. */
        self->pending = (self->pending & WEFT_PENDING_SHUTDOWN) | (uint32_t)-error;
    }
    weft_port_unlock(key);
}

/* A fiber that ignores -ECANCELED never blocks. A short sleep lets everyone else run; since enough
 * such fibers could fill each other's sleeps, each lower priority also gets a turn of its own in
 * rotation. The idle context does this, because the fiber may be at the deepest point of its stack.
 */
static struct weft_fiber *throttle(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    if (weft_fiber_is_parked(vcpu, fiber)) {
        return NULL; /* a suspension has waited for the end of this turn */
    }
    if (fiber->timeout.link != NULL) {
        weft_sleepq_remove(&fiber->timeout);
    }
    weft_sleepq_add(vcpu, &fiber->timeout, weft_after(THROTTLE_US).private_);
    struct weft_waitq *nobody = &vcpu->throttled; /* only this vCPU ever links or unlinks there */
    nobody->kind = WEFT_WAIT_SLEEP;
    weft_key_t key = weft_vcpu_lock(vcpu);
    fiber->result = WEFT_UNINTERRUPTIBLE;
    fiber->wait = nobody;
    weft_wait_link(nobody, fiber, vcpu);
    weft_port_unlock(key);

    int favoured =
        WEFT_PRIORITY_MIN + (int)(fiber->refusals / REFUSALS_PER_TURN % COOPERATIVE_PRIORITIES);
    const struct weft_waiter *head = vcpu->rings[WEFT_SLOT(favoured)];
    return head != NULL && WEFT_PRIORITY_BIT(favoured) < fiber->priority_bit ? head->fiber : NULL;
}

int weft_interrupt_deliver(void)
{
    /* Shutdown goes first, and the code stays pending. With neither, shutdown was on just now. */
    struct weft_fiber *self = weft_current();
    weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
    uint32_t pending = self->pending;
    bool shutdown = pending == 0 || (pending & WEFT_PENDING_SHUTDOWN) != 0;
    self->pending = shutdown ? pending : 0;
    note_cause(self, shutdown);
    weft_port_unlock(key);
    if (!shutdown) {
        return self->result = -(int)pending;
    }
    if (++self->refusals % REFUSALS_PER_TURN == 0) {
        weft_vcpu_defer(throttle);
    }
    return self->result = -WEFT_ECANCELED;
}
