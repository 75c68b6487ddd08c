#include "ready.h"

void weft_ready_add_compact(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (weft_ready_link(vcpu, fiber)) {
        weft_vcpu_stir(vcpu);
    }
}

void weft_ready_remove(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (fiber->next == fiber) {
        weft_ready_unlink_lone(vcpu, fiber);
        return;
    }
    struct weft_fiber *head = *fiber->ring;
    weft_ring_behead(fiber->ring, fiber->prev, fiber->next);
    if (head != fiber) {
        *fiber->ring = head;
    }
}
