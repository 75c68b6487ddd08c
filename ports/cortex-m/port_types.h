#ifndef WEFT_PORT_TYPES_H
#define WEFT_PORT_TYPES_H

#include "layout.h"

/* GCC likes to move 64-bit integers through the FPU, which would make every fiber save it. */
#if defined(__ARM_FP) && !defined(__clang__) && __GNUC__ >= 9
#pragma GCC target("general-regs-only")
#endif

/* At -O2 these two split the paired loads and stores of a wait, and cost it registers. Before GCC
 * 12 the pragma would also reset other options. */
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-schedule-insns", "no-tree-slp-vectorize")
#endif

#include <weft/private/inline.h>

#define WEFT_PORT_PREEMPTS (!WEFT_SWITCH_BY_CALL)
#define WEFT_PORT_RAM_OUTLASTS_RESET 1
#define WEFT_PORT_FRAME_ALIGN 8U
#define WEFT_PORT_BLOCK_ALIGN 8U
#define WEFT_PORT_BLOCK_SKEW 0U
#define WEFT_PORT_STACK_RESERVE 96

/* The guard and the worst loss to its alignment, the control block, and the first frames. */
#define WEFT_STACK_FITS_ANYWHERE                                                                   \
    (WEFT_PORT_GUARD_BYTES + WEFT_PORT_STACK_ALIGN + sizeof(struct weft_block) +                   \
     4U * WEFT_PORT_LOCAL_KEYS + WEFT_PORT_STACK_RESERVE)

/* With a large guard, a small WEFT_STACK is less than that, and fits because it is aligned. */
#define WEFT_PORT_STACK_MINIMUM                                                                    \
    (WEFT_STACK_FITS_ANYWHERE < WEFT_STACK_SIZE(0) ? WEFT_STACK_FITS_ANYWHERE : WEFT_STACK_SIZE(0))

/* The switch reaches this at negative offsets from the control block. */
typedef struct {
#if WEFT_CHECKS == WEFT_SWITCH_BY_CALL
    uint32_t padding;
#endif
#if WEFT_SWITCH_BY_CALL
    int saved_errno;
#endif
#if WEFT_CHECKS
    uint32_t guard; /* the value for MPU_RBAR or PSPLIM, or the address of the canary */
#endif
    void *sp; /* under PendSV, s16 to s31 lie below the exception frame if that has floats */
#if !WEFT_SWITCH_BY_CALL
    int saved_errno;
    uint32_t r4_to_r11[8];
    uint32_t exc_return;
#endif
} weft_port_fiber_t;

_Static_assert(offsetof(struct weft_fiber, result) == WEFT_FIBER_RESULT, "layout.h");
_Static_assert(offsetof(struct weft_fiber, stack_base) == WEFT_FIBER_STACK_BASE, "layout.h");

#endif
