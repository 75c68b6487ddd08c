/* The Cortex-M context switch. Fibers run on PSP; interrupts and the idle context run on MSP.
 * weft_port_fiber_t ends where a control block begins. The call switch takes r0 = from, r1 = to and
 * r2 = the vCPU. */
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

    /* Saves the errno of r0 and installs that of r1. newlib writes it directly, as the first word
     * of *_impure_ptr, so the value has to move. Clobbers r5 to r7. */
    .macro exchange_errno
#if WEFT_LIBC_STATE
    ldr r5, =_impure_ptr
    ldr r5, [r5]
    ldr r6, [r5]
#if WEFT_MAINLINE
    str r6, [r0, #SAVED_ERRNO]
    ldr r6, [r1, #SAVED_ERRNO]
#else
    movs r7, #-SAVED_ERRNO
    negs r7, r7
    str r6, [r0, r7]
    ldr r6, [r1, r7]
#endif
    str r6, [r5]
#endif
    .endm

    /* Moves thread mode to PSP or to MSP, and leaves FPCA alone. Clobbers r3. */
    .macro select_stack spsel
#if WEFT_FPU
    mrs r3, control
    .if \spsel
    orr r3, r3, #WEFT_CONTROL_SPSEL
    .else
    bic r3, r3, #WEFT_CONTROL_SPSEL
    .endif
#else
    movs r3, #\spsel
#endif
    msr control, r3
    isb
    .endm

    /* Calls the first function of the table in r0. PendSV then returns, or starts again. */
    .macro decide
    .cfi_remember_state
    push {r0, lr}
    pushed lr, r0
    ldr r0, [r0]
    blx r0
    pop {r1, r2}
    .cfi_restore_state
    mov lr, r2
    cmp r0, #0
    bne 0b
    bx lr
    .endm

    /* The report runs on the main stack. */
    .macro overflow_exit
#if WEFT_CHECKS
9:
#if WEFT_SWITCH_BY_CALL
    select_stack 0
#endif
    bl weft_cortex_m_overflow
#endif
    .endm

#if WEFT_SWITCH_BY_CALL && WEFT_MAINLINE

function weft_cortex_m_switch
#if WEFT_FPU
    mrs r3, control
    lsls r3, r3, #29 /* FPCA */
    bmi 2f
    .cfi_remember_state
#endif
1:  push {r4-r11, lr}
    pushed lr, r11, r10, r9, r8, r7, r6, r5, r4
    str sp, [r0, #-4]
    exchange_errno
    check_stack sp
    str r1, [r2]
#if WEFT_GUARD == WEFT_GUARD_MPU
    ldrd r0, r2, [r1, #GUARD]
    mov r3, #WEFT_SCS
    mov sp, r2
    str r0, [r3, #WEFT_SCS_MPU_RBAR]
    dsb
    isb
#elif WEFT_GUARD == WEFT_GUARD_PSPLIM
    /* Neither limit suits the other stack, and an interrupt may come at any step. */
    ldrd r0, r2, [r1, #GUARD]
    movs r3, #0
    msr psplim, r3
    mov sp, r2
    msr psplim, r0
#else
    ldr sp, [r1, #-4]
#endif
    ldr r0, [r1, #WEFT_FIBER_RESULT]
    pop {r4-r11, pc}
    overflow_exit
#if WEFT_FPU
    /* A fiber that has used the FPU saves it, switches as one that has not, and restores it. Its
     * first restoring instruction sets FPCA again. */
    .cfi_restore_state
2:  vmrs r3, fpscr
    push {r3, lr}
    pushed lr, r3
    vpush {s16-s31}
    .cfi_adjust_cfa_offset 64
    mrs r3, control
    bic r3, r3, #WEFT_CONTROL_FPCA
    msr control, r3
    isb
    bl 1b
    vpop {s16-s31}
    .cfi_adjust_cfa_offset -64
    ldr r3, [sp]
    vmsr fpscr, r3
    pop {r3, pc}
#endif
    .ltorg
end weft_cortex_m_switch

#elif WEFT_SWITCH_BY_CALL

function weft_cortex_m_switch
    push {r4-r7, lr}
    pushed lr, r7, r6, r5, r4
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
    pushed r11, r10, r9, r8
    mov r4, sp
    subs r3, r0, #4
    str r4, [r3]
    exchange_errno
    check_stack r4
    str r1, [r2]
    subs r3, r1, #4
    ldr r4, [r3]
    mov sp, r4
#if WEFT_GUARD == WEFT_GUARD_MPU
    subs r3, #4
    ldr r0, [r3]
    ldr r3, =WEFT_SCS + WEFT_SCS_MPU_RBAR
    str r0, [r3]
    dsb
    isb
#endif
    ldr r0, [r1, #WEFT_FIBER_RESULT]
    pop {r4-r7}
    .cfi_adjust_cfa_offset -16
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
    overflow_exit
    .ltorg
end weft_cortex_m_switch

#elif WEFT_MAINLINE

/* Switches from the vCPU's `current` to its `next`, which may be the same, so it can be pended at
 * any moment, also outside weft_run, where `next` is NULL. The frame of the idle context stays
 * on MSP, with handlers running below it. On ARMv8-M a new fiber cannot know the security bits of
 * EXC_RETURN, so those stay as they came. errno travels with the registers, in r3. */
function weft_pendsv_handler
0:
#if WEFT_LIBC_STATE
    ldrd r1, r3, 6f
    ldr r12, [r3]
#else
    ldr r1, =weft_the_vcpu
#endif
    ldm r1, {r0, r2, r3}
    cbz r2, 10f
    cbnz r3, 10f
    mrs r2, psp
#if WEFT_FPU
    tst lr, #WEFT_EXC_RETURN_BASIC
    beq 2f
#endif
1:
#if WEFT_LIBC_STATE
    ldr r3, [r12]
#endif
    stmdb r0, {r2-r11, lr}
    check_stack r2
    ldr r0, [r1, #4]
    str r0, [r1]
#if __ARM_ARCH >= 8
#if WEFT_LIBC_STATE
    ldr r3, [r0, #SAVED_ERRNO]
    str r3, [r12]
#endif
#if WEFT_GUARD == WEFT_GUARD_PSPLIM
    ldmdb r0, {r1-r12}
    msr psplim, r1 /* nothing is stacked on PSP until this handler has returned */
#else
    ldmdb r0, {r2-r12}
#endif
    lsr r12, r12, #2
    bfi lr, r12, #2, #3
#elif WEFT_GUARD == WEFT_GUARD_MPU
    ldmdb r0, {r1-r11, lr}
    mov r0, #WEFT_SCS
    str r1, [r0, #WEFT_SCS_MPU_RBAR]
    dsb /* the exception return stands in for the ISB */
#else
    ldmdb r0, {r2-r11, lr}
#endif
#if WEFT_LIBC_STATE && __ARM_ARCH < 8
    str r3, [r12]
#endif
#if WEFT_FPU
    tst lr, #WEFT_EXC_RETURN_BASIC
    beq 3f
#endif
    msr psp, r2
5:  bx lr
10: ldr r0, [r1, #WEFT_VCPU_BANDS]
    cmp r0, #0
    beq 5b
    decide
    overflow_exit
#if WEFT_FPU
    /* Either store also makes the core finish its lazy save of s0 to s15, so nothing is written
     * later to a stack that has been freed. PSPLIM does not see the second, so it is checked. */
2:  tst lr, #WEFT_EXC_RETURN_PSP
    bne 4f
    vpush {s16-s31}
    b 1b
4:  subs r2, #64
#if WEFT_CHECKS
    ldr r3, [r0, #WEFT_FIBER_STACK_BASE]
    cmp r2, r3
    blo 9b
#endif
    vstmia r2, {s16-s31}
    b 1b
3:  tst lr, #WEFT_EXC_RETURN_PSP
    ite eq
    vpopeq {s16-s31}
    vldmiane r2!, {s16-s31}
    msr psp, r2
    bx lr
#endif
#if WEFT_LIBC_STATE
    .p2align 2
6:  .word weft_the_vcpu, _impure_ptr
#endif
    .ltorg
end weft_pendsv_handler

#else

/* The same in 16-bit Thumb. */
function weft_pendsv_handler
0:
    ldr r2, =weft_the_vcpu
    ldmia r2!, {r0, r1, r3}
    subs r2, #12
    cmp r1, #0
    beq 10f
    cmp r3, #0
    bne 10f
    mrs r1, psp
    subs r0, #44
#if WEFT_LIBC_STATE
    ldr r3, =_impure_ptr
    ldr r3, [r3]
    mov r12, r3
    ldr r3, [r3]
#endif
    stmia r0!, {r1, r3-r7}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stmia r0!, {r4-r7}
    mov r7, lr
    stmia r0!, {r7}
    check_stack r1
    ldr r1, [r2, #4]
    str r1, [r2]
    subs r1, #20
    ldmia r1!, {r2-r6}
    mov r8, r2
    mov r9, r3
    mov r10, r4
    mov r11, r5
#if __ARM_ARCH >= 8
    movs r2, #WEFT_EXC_RETURN_PSP
    mov r7, lr
    ands r6, r2
    bics r7, r2
    orrs r6, r7
#endif
    mov lr, r6
#if WEFT_GUARD == WEFT_GUARD_MPU
    subs r1, #-GUARD
    ldmia r1!, {r2}
    ldr r0, =WEFT_SCS + WEFT_SCS_MPU_RBAR
    str r2, [r0]
    dsb
#else
    subs r1, #44
#endif
    ldmia r1!, {r2-r7}
#if WEFT_LIBC_STATE
    mov r0, r12
    str r3, [r0]
#endif
    msr psp, r2
5:  bx lr
#if WEFT_CMSIS /* too far for the offset of a 16-bit load */
10: movs r0, #(WEFT_VCPU_BANDS / 4)
    lsls r0, r0, #2
    ldr r0, [r2, r0]
#else
10: ldr r0, [r2, #WEFT_VCPU_BANDS]
#endif
    cmp r0, #0
    beq 5b
    decide
    overflow_exit
    .ltorg
end weft_pendsv_handler

#endif

#if !WEFT_SWITCH_BY_CALL
    .globl WEFT_PENDSV_HANDLER
    .thumb_set WEFT_PENDSV_HANDLER, weft_pendsv_handler
    .globl weft_cortex_m_leave_idle
    .thumb_set weft_cortex_m_leave_idle, weft_pendsv_handler

/* `bx lr`, written as data so that it has no line number. A debugger runs through such a function
 * instead of stepping, and that lets PendSV in. */
function weft_cortex_m_end_stepping
    .short 0x4770
end weft_cortex_m_end_stepping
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

#if WEFT_SWITCH_BY_CALL

/* The idle context borrows the top of MSP as a process stack for the length of a switch, so the
 * switch itself need not tell it from a fiber. That takes what the switch pushes, the frame of an
 * interrupt below it, and on ARMv8-M what a change of security state adds to the frame. */
#define BORROWED (72 + WEFT_FPU * 112 + (__ARM_ARCH / 8) * (40 + WEFT_FPU * 64))

function weft_cortex_m_leave_idle
    push {r4, lr}
    pushed lr, r4
    mov r3, sp
    msr psp, r3
    sub sp, #BORROWED
    .cfi_adjust_cfa_offset BORROWED
    select_stack WEFT_CONTROL_SPSEL
    .cfi_adjust_cfa_offset -BORROWED
    bl weft_cortex_m_switch
    select_stack 0
    .cfi_adjust_cfa_offset BORROWED
    add sp, #BORROWED
    .cfi_adjust_cfa_offset -BORROWED
    pop {r4, pc}
end weft_cortex_m_leave_idle

#endif
