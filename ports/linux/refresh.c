/* Priority changes that other vCPUs ask for. Only its own vCPU may move a fiber between queues. A
 * request follows a fiber that migrates. */
#include "port.h"

/* Weak: only code that changes priorities makes a request. */
void weft_priority_refresh(struct weft_fiber *fiber) __attribute__((weak));

static weft_port_fiber_t *port_of(const struct weft_fiber *fiber)
{
    return &weft_block_of(fiber)->port;
}

void weft_refresh_list(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_linux_vcpu *record = weft_linux_vcpu_of(vcpu);
    weft_port_fiber_t *port = port_of(fiber);
    port->wants_refresh = true;
    if (!port->listed_for_refresh) {
        port->listed_for_refresh = true;
        port->next_to_refresh = record->to_refresh;
        WEFT_PUBLISH(record->to_refresh, fiber);
        weft_vcpu_stir(vcpu);
        weft_port_kick(vcpu);
    }
}

void weft_refresh_unlist(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_fiber **link = &weft_linux_vcpu_of(vcpu)->to_refresh;
    while (*link != fiber) {
        link = &port_of(*link)->next_to_refresh;
    }
    WEFT_PUBLISH(*link, port_of(fiber)->next_to_refresh);
    port_of(fiber)->listed_for_refresh = false;
}

void weft_refresh_serve(struct weft_vcpu *vcpu)
{
    struct weft_fiber *fiber;
    do {
        weft_key_t key = weft_port_lock_vcpu(vcpu);
        fiber = weft_linux_vcpu_of(vcpu)->to_refresh;
        if (fiber != NULL) {
            weft_refresh_unlist(vcpu, fiber);
            port_of(fiber)->wants_refresh = false;
        }
        weft_port_unlock(key);
        weft_priority_refresh(fiber);
    } while (fiber != NULL);
}
