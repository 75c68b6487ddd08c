/* The constants of the port contract that every port on a Linux host shares. */
#ifndef WEFT_HOST_TYPES_H
#define WEFT_HOST_TYPES_H

#define WEFT_PAGE ((size_t)4096)

/* A guard page, a page lost to its alignment, and a page to use. */
#define WEFT_PORT_STACK_MINIMUM (3 * WEFT_PAGE)
#define WEFT_PORT_STACK_RESERVE 1024
#define WEFT_PORT_FRAME_ALIGN 16U
#define WEFT_PORT_BLOCK_ALIGN 64U
/* One cache line then holds the stack pointer and all else that a yield uses. A block starts where
 * a frame may. */
#define WEFT_PORT_BLOCK_SKEW (offsetof(weft_port_fiber_t, sp) & ~(WEFT_PORT_FRAME_ALIGN - 1UL))

/* Where the simulator joins in. Its port_types.h defines all of these. */
#ifndef WEFT_HOST_TAP
#define WEFT_HOST_TAP(event, fiber) ((void)(fiber))
#define WEFT_HOST_POSTPONE(fiber) false
#define WEFT_HOST_ON_ARRIVAL ((void (*)(void))NULL)
#define WEFT_HOST_STACKS_AT ((uintptr_t)0)
#endif

#endif
