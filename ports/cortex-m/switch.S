/* The Cortex-M context switch. Fibers run on PSP; interrupts and the idle context run on MSP.
 * weft_port_fiber_t ends where a control block begins. This is what its two kinds share. */
#include "layout.h"

    .syntax unified
    .thumb
    .cfi_sections .debug_frame
#if WEFT_FPU && !defined(__ARM_FP)
    .fpu fpv4-sp-d16
#endif

    /* Names that nothing uses: they only make the linker look at compat/cxx_*.c. */
    .globl weft_cxx_guard_acquire, weft_cxx_exceptions

#define GUARD (WEFT_SWITCH_BY_CALL * 40 - 48)
#define SAVED_ERRNO (WEFT_SWITCH_BY_CALL * (32 - WEFT_CHECKS * 4) - 40)

    .macro function name
    .section .text.\name, "ax", %progbits
    .globl \name
    .type \name, %function
    .p2align 1
\name:
    .cfi_startproc
    .endm

    .macro end name
    .cfi_endproc
    .size \name, . - \name
    .endm

    /* Describes registers that have just been pushed, from the highest address down. */
    .macro pushed registers:vararg
    .irp register, \registers
    .cfi_adjust_cfa_offset 4
    .cfi_rel_offset \register, 0
    .endr
    .endm

    /* Catches a frame that has jumped the guard, and a dead canary. Clobbers r0 and r3 to r7.
     * A fiber's canary reaches up to its stack_base, since frames leave words unwritten. The main
     * stack's is one word, and the idle context has no stack_base. */
    .macro check_stack pointer
#if WEFT_GUARD == WEFT_GUARD_MPU
    ldr r0, [r0, #WEFT_FIBER_STACK_BASE]
    cmp \pointer, r0
    blo 9f
#elif WEFT_GUARD == WEFT_GUARD_CANARY
    ldr r3, [r0, #WEFT_FIBER_STACK_BASE]
    cmp \pointer, r3
    blo 9f
    subs r0, #-GUARD
    ldr r0, [r0]
    cmp r3, #0
    bne 7f
    ldr r4, [r0]
    movs r5, r0
    b 8f
7:  ldmia r0!, {r4-r7}
    adds r4, r5
    adds r4, r6
    adds r4, r7
    adds r4, #4 + 8 + 12 + 16
    lsls r5, r0, #2
8:  cmp r4, r5
    bne 9f
    cmp r0, r3
    blo 7b
#endif
    .endm

#if WEFT_SWITCH_BY_CALL
#include "switch_call.inc"
#else
#include "switch_pendsv.inc"
#endif

/* The outermost frame of a fiber. Under PendSV the entry runs first and returns one instruction in,
 * because an unwinder looks just before a return address. */
function weft_cortex_m_start
    .cfi_undefined lr
#if !WEFT_SWITCH_BY_CALL
    nop
#elif WEFT_MAINLINE
    mov r0, r5
    blx r4
#else
    mov r0, r9
    blx r8
#endif
    bl weft_exit
end weft_cortex_m_start

/* Never called: see weft_cortex_m_others_ran. */
function weft_cortex_m_unknown_code
    bx lr
end weft_cortex_m_unknown_code
