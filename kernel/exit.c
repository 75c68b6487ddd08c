/* The end of a fiber. */
#include "join.h"

#include <weft/panic.h>

WEFT_INLINE void leave_stack(struct weft_fiber *fiber)
{
    weft_port_context_destroy(fiber);
    if (fiber->pool == NULL) {
        weft_port_stack_unguard(fiber);
    }
}

/* Under the vCPU's lock. */
WEFT_INLINE void mark_done(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    vcpu->live--;
    weft_fiber_leave(vcpu, fiber);
    fiber->status |= WEFT_STATUS_DONE;
}

WEFT_HOT void finish(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    leave_stack(fiber);
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    mark_done(vcpu, fiber);
    weft_sem_t *joiner = fiber->joiner;
    weft_stack_pool_t *pool =
        (fiber->status & WEFT_STATUS_JOINABLE) != 0 ? NULL : weft_fiber_retire(fiber);
    weft_port_unlock_among_fibers(key);
    weft_fiber_recycle(pool, fiber);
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

/* Returns unless a joiner is parked on this vCPU. Only that fiber can free the stack, and it cannot
 * run before the switch. */
WEFT_INLINE void exit_to_joiner(struct weft_vcpu *vcpu, struct weft_fiber *self)
{
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    const struct weft_join *join = (const struct weft_join *)(void *)self->joiner;
    if (join == NULL || join->parked == NULL || weft_port_vcpu_of(join->parked) != vcpu) {
        weft_port_unlock_among_fibers(key);
        return;
    }
    struct weft_fiber *joiner = join->parked;
    mark_done(vcpu, self);
    joiner->wait = NULL;
    weft_port_unlock_among_fibers(key);
    leave_stack(self);
    weft_ready_add(vcpu, joiner);
    if (WEFT_LIKELY(weft_vcpu_is_calm(vcpu))) {
        weft_quick_leave(&vcpu->head, weft_with_ring(self));
    } else {
        weft_ready_remove(vcpu, self);
        weft_switch(vcpu, self, weft_ready_first(vcpu));
    }
    __builtin_unreachable();
}

/* With one vCPU and no timer to run, nobody can spawn on this stack before the switch. */
static WEFT_NORETURN WEFT_NOINLINE void exit_in_place(struct weft_vcpu *vcpu,
                                                      struct weft_fiber *self)
{
    weft_ready_remove(vcpu, self);
    finish(self);
    weft_switch(vcpu, self, weft_ready_first(vcpu));
    __builtin_unreachable();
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
    if (WEFT_CHECKS && WEFT_UNLIKELY(self->held != NULL)) {
        weft_panic("exit while holding a mutex");
    }
    self->exit_value = result;
    weft_observe_exit(self);
    weft_port_context_exit(self);
    if (WEFT_FOR_SPEED &&
        WEFT_LIKELY((self->traits & WEFT_TRAIT_HOOKED) == 0 && weft_vcpu_is_calm(vcpu))) {
        if (WEFT_QUICK) {
            exit_to_joiner(vcpu, self);
        }
        if (!WEFT_PORT_MANY_VCPUS) {
            exit_in_place(vcpu, self);
        }
    }
    weft_vcpu_send(vcpu, (struct weft_errand){bury, self, NULL});
    __builtin_unreachable();
}
