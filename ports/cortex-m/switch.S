/* The Cortex-M context switch. Both kinds take r0 = from, r1 = to and r2 = the vCPU. Fibers run on
 * PSP; interrupts and the idle context run on MSP. */
#include "layout.h"

    .syntax unified
    .thumb
    .cfi_sections .debug_frame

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

    /* Catches a frame that has jumped the guard. Clobbers `fiber`. */
    .macro check_stack fiber, pointer
#if WEFT_CHECKS
    ldr \fiber, [\fiber, #WEFT_FIBER_STACK_BASE]
    cmp \pointer, \fiber
    blo 9f
#endif
    .endm

    .macro overflow_exit
#if WEFT_CHECKS
9:  b weft_cortex_m_overflow
#endif
    .endm

#if WEFT_SWITCH_BY_CALL

function weft_cortex_m_switch
    push {r4-r11, lr}
    .cfi_def_cfa_offset 36
    .cfi_offset lr, -4
    str sp, [r0, #-4]
    check_stack r0, sp
    str r1, [r2]
#if WEFT_CHECKS
    ldrd r0, r2, [r1, #-8]
    mov r3, #WEFT_SCS
    mov sp, r2
    str r0, [r3, #WEFT_SCS_MPU_RBAR]
    dsb
    isb
#else
    ldr sp, [r1, #-4]
#endif
    ldr r0, [r1, #WEFT_FIBER_RESULT]
    pop {r4-r11, pc}
    overflow_exit
end weft_cortex_m_switch

function weft_cortex_m_start
    .cfi_undefined lr
    mov r0, r5
    blx r4
    bl weft_exit
end weft_cortex_m_start

#else

/* Only the switch pends this, with r3 = the SCS. The arguments come from the stacked frame, since
 * an interrupt that arrives late runs first and leaves anything in the registers. */
function PendSV_Handler
    mrs r2, psp
    ldm r2, {r0, r1, r3, r12}
    stmdb r0, {r2, r4-r11}
    check_stack r0, r2
    str r1, [r3]
#if WEFT_CHECKS
    ldmdb r1, {r0, r2, r4-r11}
    str r0, [r12, #WEFT_SCS_MPU_RBAR]
    dsb /* the exception return stands in for the ISB */
#else
    ldmdb r1, {r2, r4-r11}
#endif
    msr psp, r2
    bx lr
    overflow_exit
end PendSV_Handler

/* Where a fiber's entry returns to, one instruction in: an unwinder looks before a return address. */
function weft_cortex_m_start
    .cfi_undefined lr
    nop
    bl weft_exit
end weft_cortex_m_start

#endif

/* The idle context borrows the top of MSP as a process stack for the length of a switch, so the
 * switch itself need not tell it from a fiber. */
#define BORROWED 40

function weft_cortex_m_leave_idle
    push {r4, lr}
    .cfi_def_cfa_offset 8
    .cfi_offset lr, -4
    .cfi_offset r4, -8
    mov r3, sp
    msr psp, r3
    sub sp, #BORROWED
    .cfi_adjust_cfa_offset BORROWED
    movs r3, #2
    msr control, r3
    isb
#if WEFT_SWITCH_BY_CALL
    bl weft_cortex_m_switch
#else
    mov r3, #WEFT_SCS
    mov r4, #1 << 28
    str r4, [r3, #WEFT_SCS_ICSR]
    dsb
    isb
#endif
    movs r3, #0
    msr control, r3
    isb
    add sp, #BORROWED
    .cfi_adjust_cfa_offset -BORROWED
    pop {r4, pc}
end weft_cortex_m_leave_idle
