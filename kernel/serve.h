/* The bodies of weft_vcpu_drain and weft_vcpu_serve, for the paths that want them inline. */
#ifndef WEFT_SERVE_H
#define WEFT_SERVE_H

#include "timeouts.h"
#include "vcpu.h"

WEFT_HOT void weft_drain(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    struct weft_fiber *last = vcpu->standby;
    vcpu->standby = NULL;
    weft_port_unlock(key);
    if (last == NULL) {
        return;
    }
    for (struct weft_fiber *fiber = last->chain;;) {
        struct weft_fiber *next = fiber->chain;
        WEFT_PUBLISH(fiber->chain, NULL);
        if (WEFT_FOR_SPEED) {
            weft_ready_link(vcpu, fiber);
        } else {
            weft_ready_add(vcpu, fiber);
        }
        if (WEFT_LIKELY(fiber == last)) {
            return;
        }
        fiber = next;
    }
}

WEFT_HOT void weft_serve(struct weft_vcpu *vcpu)
{
    /* First, so that whatever happens from here on clears it again. */
    weft_port_calm(vcpu);
    weft_drain(vcpu);
    bool alarm = WEFT_PEEK(vcpu->alarm);
    if (WEFT_UNLIKELY(alarm)) {
        /* An alarm that this wipes out is answered by the reading of the clock that comes next. */
        WEFT_STORE_RELAXED(vcpu->alarm_and_probe, 0);
        weft_timeouts_expire(vcpu);
    }
    weft_port_serve(vcpu, alarm);
}

#endif
