/* Part of switch.S: the switch by a plain call. It takes r0 = from, r1 = to and r2 = the vCPU. */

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

    /* The report runs on the main stack. */
    .macro overflow_exit
#if WEFT_CHECKS
9:  select_stack 0
    bl weft_cortex_m_overflow
#endif
    .endm

#if WEFT_MAINLINE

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

#else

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

#endif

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
