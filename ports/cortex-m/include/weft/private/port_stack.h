/* Private: stack sizes on Cortex-M. */
#ifndef WEFT_PRIVATE_PORT_STACK_H
#define WEFT_PRIVATE_PORT_STACK_H

#include <weft/private/base.h>

/* The MPU region at the bottom of each stack: a power of two from 32. */
#ifndef WEFT_GUARD_SIZE
#define WEFT_GUARD_SIZE 128U
#endif

#ifndef WEFT_PORT_LOCAL_KEYS
#define WEFT_PORT_LOCAL_KEYS 4U
#endif

#if WEFT_CHECKS
#define WEFT_PORT_STACK_ALIGN WEFT_GUARD_SIZE
#else
#define WEFT_PORT_STACK_ALIGN 8U
#endif

/* The guard, the control block with the saved registers, the local slots, an exception frame, and
 * the frames of a call into the kernel. */
#define WEFT_PORT_STACK_OVERHEAD                                                                   \
    (WEFT_PORT_STACK_ALIGN + 120U + 4U * WEFT_PORT_LOCAL_KEYS + 36U + 212U)

#endif
