#ifndef WEFT_PORT_TYPES_H
#define WEFT_PORT_TYPES_H

#include "host_types.h"
#include <weft/private/layout.h>

typedef struct {
    struct weft_fiber *next_to_refresh; /* this and the next two under the vCPU's lock */
    bool wants_refresh;
    bool listed_for_refresh;
    bool stealable;
    uint8_t guard_method;
    struct weft_vcpu *vcpu; /* changes under the lock of the vCPU that it leaves */
    void *sp;
} weft_port_fiber_t;

/* One cache line then holds all that a switch, a wait and a wake use. */
#define WEFT_PORT_BLOCK_SKEW offsetof(weft_port_fiber_t, vcpu)

_Static_assert(sizeof(weft_port_fiber_t) == offsetof(weft_port_fiber_t, vcpu) + 2 * sizeof(void *),
               "port_quick.h and the switch find vcpu and sp right below the control block");

_Static_assert(offsetof(struct weft_fiber, result) == 40, "switch.S");

#endif
