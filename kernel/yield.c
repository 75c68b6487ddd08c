/* Giving up a turn without blocking. */
#include "fiber.h"

#include <weft/panic.h>

WEFT_INLINE void go_to_the_back(struct weft_fiber *self)
{
    /* It is not the head if serving the vCPU has just changed its priority. */
    if (*self->ring == self) {
        *self->ring = self->next;
    }
}

static WEFT_NOINLINE void yield_with_care(struct weft_vcpu *vcpu)
{
    struct weft_fiber *self = vcpu->head.current;
    if (WEFT_CHECKS && !weft_vcpu_can_switch(vcpu)) {
        weft_panic("yield outside a fiber or with interrupts masked");
    }
    /* First, so that whoever has become ready goes ahead of the caller. */
    weft_vcpu_serve(vcpu);
    go_to_the_back(self);
    struct weft_fiber *next = weft_ready_first(vcpu);
    if (next != self) {
        weft_switch(vcpu, self, next);
    }
}

void weft_yield(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (!WEFT_FOR_SPEED || WEFT_UNLIKELY(!weft_vcpu_is_calm(vcpu)) ||
        (WEFT_CHECKS && WEFT_UNLIKELY(weft_port_cannot_switch()))) {
        yield_with_care(vcpu);
        return;
    }
    struct weft_fiber *self = vcpu->head.current;
    struct weft_fiber *next = self->next;
    *self->ring = next;
    weft_switch(vcpu, self, next);
}

void weft_yield_to_ready(struct weft_vcpu *vcpu, struct weft_fiber *self, struct weft_fiber *next)
{
    go_to_the_back(self);
    weft_ready_remove(vcpu, next);
    weft_ready_add(vcpu, next);
    *next->ring = next;
    if (vcpu->ranks >> next->rank > 1) {
        weft_vcpu_stir(vcpu);
    }
    weft_switch(vcpu, self, next);
}

int weft_yield_to(weft_fiber_t fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (!weft_vcpu_can_switch(vcpu)) {
        return -EPERM;
    }
    struct weft_fiber *self = vcpu->head.current;
    if (!weft_vcpu_is_calm(vcpu)) {
        weft_vcpu_serve(vcpu);
        weft_vcpu_stir(vcpu); /* the caller may yet carry on, outranked */
    }
    int error = weft_fiber_check_ready(vcpu, fiber);
    if (error != 0 || fiber.private_ == self) {
        return error;
    }
    weft_yield_to_ready(vcpu, self, fiber.private_);
    return 0;
}
