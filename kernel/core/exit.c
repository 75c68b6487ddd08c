/* The end of a fiber. */
#include "wait.h"

#include <weft/panic.h>

void (*weft_libc_state_free)(struct weft_fiber *fiber);

void weft_fiber_finish(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (fiber->pool == NULL) {
        weft_port_stack_unguard(fiber);
    }
    weft_key_t key = weft_vcpu_lock(vcpu);
    weft_runq_remove(vcpu, fiber, true);
    vcpu->live--;
    weft_fiber_leave(vcpu, fiber);
    unsigned status = fiber->status;
    fiber->status = (uint8_t)(status | WEFT_STATUS_DONE);
    if ((status & WEFT_STATUS_JOINABLE) == 0) {
        weft_fiber_release(fiber, key);
        return;
    }
    weft_ended_add(fiber);
    struct weft_join *join = fiber->joiner;
    if (join == NULL) {
        weft_port_unlock(key);
        return;
    }
    key = weft_lock_exchange(key, &join->queue.lock);
    if (WEFT_PORT_MANY_VCPUS) {
        join->ended = true;
    }
    if (WEFT_LIKELY(join->queue.first != NULL)) {
        weft_waitq_wake_first(&join->queue);
    }
    weft_waitq_unlock(&join->queue, key);
}

static struct weft_fiber *finish_exit(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    (void)vcpu;
    weft_fiber_end(fiber);
    return NULL;
}

void weft_exit(void *result)
{
    if (WEFT_CHECKS && !weft_may_try_switch()) {
        weft_refuse_switch();
        __builtin_unreachable();
    }
    struct weft_fiber *self = weft_current();
    if (WEFT_UNLIKELY((self->traits & (WEFT_TRAIT_LOCALS | WEFT_TRAIT_LIBC)) != 0)) {
        if ((self->traits & WEFT_TRAIT_LOCALS) != 0) {
            weft_local_destroy_all(self); /* a destructor may block, and the fiber move */
        }
        if (WEFT_LIBC_STATE && (self->traits & WEFT_TRAIT_LIBC) != 0) {
            weft_libc_state_free(self);
        }
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(self->held != NULL)) {
        weft_panic("exit while holding a mutex");
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_preempt_set_holds(1);
    self->exit_value = result;
    weft_observe_exit(vcpu);
    weft_port_context_exit(self);
    /* Another thread could reuse the stack at once. With one vCPU nobody can before the switch. */
    if (WEFT_PORT_MANY_VCPUS) {
        weft_vcpu_defer(finish_exit);
    } else {
        finish_exit(self, vcpu);
        weft_reschedule(self, vcpu);
    }
    __builtin_unreachable();
}
