/* Giving up a turn without blocking. */
#include "fiber.h"
#include "serve.h"

#include <weft/panic.h>

WEFT_INLINE void go_to_the_back(struct weft_fiber *self)
{
    /* It is not the head if serving the vCPU has just changed its priority. */
    if (*self->ring == self) {
        weft_ring_rotate(self);
    }
}

void weft_yield_with_care(uint32_t may_be_hindered)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    if (WEFT_CHECKS &&
        WEFT_UNLIKELY(self == NULL || (may_be_hindered != 0 && weft_port_cannot_switch()))) {
        weft_panic("yield where it cannot switch");
    }
    /* First, so that whoever has become ready goes ahead of the caller. */
    if (WEFT_QUICK) {
        weft_serve(vcpu);
    } else if (!weft_vcpu_is_calm(vcpu)) {
        weft_vcpu_serve(vcpu);
    }
    go_to_the_back(self);
    weft_switch(vcpu, self, weft_ready_first(vcpu));
}

void weft_yield_to_ready(struct weft_vcpu *vcpu, struct weft_fiber *self, struct weft_fiber *next)
{
    go_to_the_back(self);
    weft_ready_remove(vcpu, next);
    weft_ready_add(vcpu, next);
    *next->ring = next;
    if (vcpu->ranks >= 2 * weft_rank_bit(next)) {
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
