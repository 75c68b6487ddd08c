/* The constants of the port contract that every port on a Linux host shares. */
#ifndef WEFT_HOST_TYPES_H
#define WEFT_HOST_TYPES_H

#define WEFT_PAGE ((size_t)4096)

/* A guard page, a page lost to its alignment, and a page to use. */
#define WEFT_PORT_STACK_MINIMUM (3 * WEFT_PAGE)
#define WEFT_PORT_STACK_RESERVE 1024
#define WEFT_PORT_FRAME_ALIGN 16U
#define WEFT_PORT_BLOCK_ALIGN 64U

/* Where the simulator joins in. Its port_types.h defines both. */
#ifndef WEFT_HOST_TAP
#define WEFT_HOST_TAP(event, fiber) ((void)(fiber))
#define WEFT_HOST_STACKS_AT ((uintptr_t)0)
#endif

#endif
