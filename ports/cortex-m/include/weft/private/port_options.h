/* Private: what the core has, and the build options that follow. The assembler reads this too. */
#ifndef WEFT_PRIVATE_PORT_OPTIONS_H
#define WEFT_PRIVATE_PORT_OPTIONS_H

#if !defined(__ARM_ARCH_PROFILE) || __ARM_ARCH_PROFILE != 'M'
#error "this port is for Cortex-M: give the compiler and the assembler -mcpu=cortex-m... -mthumb"
#endif

#ifndef WEFT_CHECKS
#define WEFT_CHECKS 1
#endif

/* ARMv7-M and ARMv8-M Mainline. The others have little more than 16-bit Thumb, and one mask. */
#if __ARM_ARCH_ISA_THUMB >= 2
#define WEFT_MAINLINE 1
#else
#define WEFT_MAINLINE 0
#endif

/* Whether the architecture allows an FPU. The compiler's float options do not decide, because a
 * soft-float library links without complaint against a softfp application. */
#if WEFT_MAINLINE && (defined(__ARM_ARCH_7EM__) || __ARM_ARCH >= 8)
#define WEFT_FPU 1
#else
#define WEFT_FPU 0
#endif

/* Whether the guard is an MPU region. ARMv8-M has another kind of MPU, and needs none. */
#ifndef WEFT_MPU
#define WEFT_MPU (__ARM_ARCH == 7)
#elif WEFT_MPU && __ARM_ARCH >= 8
#error "WEFT_MPU is for ARMv6-M and ARMv7-M"
#endif

#if defined(WEFT_BASEPRI) && (!WEFT_MAINLINE || WEFT_BASEPRI + 0 < 1 || WEFT_BASEPRI + 0 > 255)
#error "WEFT_BASEPRI is a value of that register, from 1 to 255; the M0, M0+ and M23 have none"
#endif

/* The address of a register that tells the cores of a chip apart: in these two, SIO's CPUID. */
#if !defined(WEFT_CORE_ID) && (defined(PICO_RP2040) || defined(PICO_RP2350))
#define WEFT_CORE_ID 0xD0000000
#endif

#define WEFT_GUARD_NONE 0
#define WEFT_GUARD_CANARY 1
#define WEFT_GUARD_MPU 2
#define WEFT_GUARD_PSPLIM 3

#if !WEFT_CHECKS
#define WEFT_GUARD WEFT_GUARD_NONE
#elif WEFT_MAINLINE && __ARM_ARCH >= 8
#define WEFT_GUARD WEFT_GUARD_PSPLIM
#elif WEFT_MPU
#define WEFT_GUARD WEFT_GUARD_MPU
#else
#define WEFT_GUARD WEFT_GUARD_CANARY
#endif

#define WEFT_PASTE_(a, b) a##b
#define WEFT_PASTE(a, b) WEFT_PASTE_(a, b)

/* The System Control Space, and offsets into it. */
#define WEFT_SCS 0xE000E000
#define WEFT_SCS_ICSR 0xD04
#define WEFT_SCS_MPU_RBAR 0xD9C
#define WEFT_ICSR_PENDSVSET 0x10000000

#endif
