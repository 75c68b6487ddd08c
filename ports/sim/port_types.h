#ifndef WEFT_PORT_TYPES_H
#define WEFT_PORT_TYPES_H

#define WEFT_PORT_PREEMPTS 1

#define WEFT_HOST_TAP(event, fiber) weft_sim_on_##event(fiber)

#define WEFT_HOST_POSTPONE(fiber) weft_sim_postpone(fiber)
#define WEFT_HOST_ON_ARRIVAL weft_sim_on_arrival
/* So that the addresses of stacks are the same in every run. No sanitizer's shadow is there. */
#define WEFT_HOST_STACKS_AT ((uintptr_t)0x200000000000)

#include "../host/host_types.h"
#include "../x86_64/types.h"

typedef struct {
    /* deadlock.c's list of fibers that have ended and keep their stacks */
    struct weft_fiber *next_ended;
    struct weft_fiber **ended_link;
    uint8_t guard_method;
    void *sp;
} weft_port_fiber_t;

#endif
