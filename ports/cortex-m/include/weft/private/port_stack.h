/* Private: stack sizes on Cortex-M.
 *
 * The application sizes a stack and the library lays it out. An option that changes the layout also
 * changes the name of a function, so two sides that disagree do not link. WEFT_CHECKS may differ:
 * a library with checks catches a stack that is too short, and one without needs less. */
#ifndef WEFT_PRIVATE_PORT_STACK_H
#define WEFT_PRIVATE_PORT_STACK_H

#include <weft/private/base.h>
#include <weft/private/port_options.h>

#if defined(WEFT_GUARD_SIZE) || defined(WEFT_BASEPRI)
#if WEFT_INSIGHT
#define WEFT_RUN_STEM weft_run_with_insight_with_
#else
#define WEFT_RUN_STEM weft_run_with_
#endif
#define WEFT_RUN_GUARD WEFT_PASTE(guard_size_, WEFT_GUARD_SIZE)
#define WEFT_RUN_BASEPRI WEFT_PASTE(basepri_, WEFT_BASEPRI) /* the kind of key differs */
#undef weft_run_
#ifndef WEFT_BASEPRI
#define weft_run_ WEFT_PASTE(WEFT_RUN_STEM, WEFT_RUN_GUARD)
#elif !defined(WEFT_GUARD_SIZE)
#define weft_run_ WEFT_PASTE(WEFT_RUN_STEM, WEFT_RUN_BASEPRI)
#else
#define weft_run_ WEFT_PASTE(WEFT_PASTE(WEFT_RUN_STEM, WEFT_RUN_GUARD), WEFT_RUN_BASEPRI)
#endif
#endif

/* The bytes below each stack that are the MPU region, or that end in the canary. */
#ifdef WEFT_GUARD_SIZE
#if WEFT_GUARD_SIZE < (WEFT_MPU && !WEFT_MAINLINE ? 256 : 32) ||                                   \
    (WEFT_GUARD_SIZE & (WEFT_GUARD_SIZE - 1)) != 0
#error "WEFT_GUARD_SIZE is a power of two from 32, or from 256 for the MPU of ARMv6-M"
#endif
#elif WEFT_MPU
#define WEFT_GUARD_SIZE (WEFT_MAINLINE ? 128U : 256U)
#else
#define WEFT_GUARD_SIZE 32U
#endif

#ifdef WEFT_PORT_LOCAL_KEYS
#define weft_local_set WEFT_PASTE(weft_local_set_with_keys_, WEFT_PORT_LOCAL_KEYS)
#else
#define WEFT_PORT_LOCAL_KEYS 4U
#endif

#if WEFT_GUARD == WEFT_GUARD_MPU
#define WEFT_PORT_STACK_ALIGN WEFT_GUARD_SIZE
#else
#define WEFT_PORT_STACK_ALIGN 8U
#endif

#if WEFT_GUARD == WEFT_GUARD_MPU || WEFT_GUARD == WEFT_GUARD_CANARY
#define WEFT_PORT_GUARD_BYTES WEFT_GUARD_SIZE
#else
#define WEFT_PORT_GUARD_BYTES 8U /* what alignment may cost */
#endif

/* An exception frame, and with an FPU all 32 of its registers. */
#if WEFT_FPU
#define WEFT_PORT_SAVED_BYTES (36U + 136U)
#else
#define WEFT_PORT_SAVED_BYTES 36U
#endif

/* The call switch keeps on the stack what PendSV keeps in the control block. */
#if defined(WEFT_SWITCH_BY_CALL) && WEFT_SWITCH_BY_CALL
#define WEFT_PORT_SWITCH_FRAME 40U
#else
#define WEFT_PORT_SWITCH_FRAME 0U
#endif
#define WEFT_PORT_BLOCK_BYTES (160U + WEFT_INSIGHT * 40U - WEFT_PORT_SWITCH_FRAME)

/* The frames of the deepest call into the kernel, as `make check-stack-depth` finds them. */
#if defined(__OPTIMIZE__) && defined(__clang__)
#define WEFT_PORT_FRAMES ((WEFT_MAINLINE ? 204U : 228U) + WEFT_INSIGHT * 160U)
#elif defined(__OPTIMIZE__)
#define WEFT_PORT_FRAMES ((WEFT_MAINLINE ? 164U : 196U) + WEFT_INSIGHT * 128U)
#elif defined(__clang__)
#define WEFT_PORT_FRAMES (720U + WEFT_INSIGHT * 280U)
#else
#define WEFT_PORT_FRAMES (496U + WEFT_INSIGHT * 256U)
#endif
#define WEFT_PORT_CALL_BYTES (WEFT_PORT_FRAMES + WEFT_PORT_SWITCH_FRAME)

#define WEFT_PORT_STACK_OVERHEAD                                                                   \
    (WEFT_PORT_GUARD_BYTES + WEFT_PORT_BLOCK_BYTES + 4U * WEFT_PORT_LOCAL_KEYS +                   \
     WEFT_PORT_SAVED_BYTES + WEFT_PORT_CALL_BYTES)

#endif
