#ifndef WEFT_PORT_TYPES_H
#define WEFT_PORT_TYPES_H

#define WEFT_PORT_PREEMPTS 0
#define WEFT_PORT_WHEEL_SLOTS 16384U

#include "../host/host_types.h"
#include "../x86_64/types.h"

typedef struct {
    uint8_t guard_method;
    uintptr_t padding;
    void *sp;
} weft_port_fiber_t;

#endif
