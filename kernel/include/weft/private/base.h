/* Private: build options and compiler plumbing. */
#ifndef WEFT_PRIVATE_BASE_H
#define WEFT_PRIVATE_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <weft/errors.h>

/* 0 drops the checks of the calling context, and the Cortex-M stack guard. */
#ifndef WEFT_CHECKS
#define WEFT_CHECKS 1
#endif

/* 0 lets fibers share errno and the rest of libc's state, which makes a switch cheaper. */
#ifndef WEFT_LIBC_STATE
#define WEFT_LIBC_STATE 1
#endif

/* 1 adds statistics and tracing, and their cost, to every switch. */
#ifndef WEFT_INSIGHT
#define WEFT_INSIGHT 0
#endif

/* 1 adds CMSIS-RTOS2, and the urgent priorities that it needs. A program that disagrees with the
 * library on their number does not link. */
#ifndef WEFT_CMSIS
#define WEFT_CMSIS 0
#endif
#if WEFT_CMSIS
#define weft_use_band_ weft_use_band_with_cmsis
#define weft_timer_band_ops_ weft_timer_band_ops_with_cmsis
#endif

/* It changes what a stack must hold, so a program and a library that disagree do not link. */
#if WEFT_INSIGHT
#define weft_run_ weft_run_with_insight
#endif

#ifdef __OPTIMIZE__
#define WEFT_INLINE static inline __attribute__((always_inline))
#else
#define WEFT_INLINE static inline
#endif
/* In one arm of an if. Keeps Arm's compilers from running both arms as conditional instructions. */
#define WEFT_BRANCH() __asm__ volatile("")

#define WEFT_NOINLINE __attribute__((noinline))
#define WEFT_NORETURN __attribute__((noreturn))
#define WEFT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WEFT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* clang-format off */
#ifdef __cplusplus
#define WEFT_BEGIN_C extern "C" {
#define WEFT_END_C }
#define WEFT_LITERAL(type, ...) (type{__VA_ARGS__})
#define WEFT_ZERO {}
#else
#define WEFT_BEGIN_C
#define WEFT_END_C
#define WEFT_LITERAL(type, ...) ((type){__VA_ARGS__})
#define WEFT_ZERO {0}
#endif
/* clang-format on */

#define WEFT_ROUND_UP(value, multiple) (((value) + (multiple)-1U) / (multiple) * (multiple))

#endif
