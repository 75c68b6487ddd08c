/* Part of switch.S: the switch in the PendSV handler. */

    /* Tells tick_clock.c that the SysTick handler has returned, and starts again. */
    .macro clear_mark vcpu
    movs r0, #0
    strb r0, [\vcpu, #WEFT_VCPU_PORT_MARK]
    b 0b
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

    .macro overflow_exit
#if WEFT_CHECKS
9:  bl weft_cortex_m_overflow
#endif
    .endm

#if WEFT_MAINLINE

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
10: lsrs r3, #24
    bne 11f
    ldr r0, [r1, #WEFT_VCPU_BANDS]
    cmp r0, #0
    beq 5b
    decide
11: clear_mark r1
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
10:
#if __ARM_ARCH > 6
    lsrs r3, #24
    bne 11f
#endif
#if WEFT_CMSIS /* too far for the offset of a 16-bit load */
    movs r0, #(WEFT_VCPU_BANDS / 4)
    lsls r0, r0, #2
    ldr r0, [r2, r0]
#else
    ldr r0, [r2, #WEFT_VCPU_BANDS]
#endif
    cmp r0, #0
    beq 5b
    decide
#if __ARM_ARCH > 6
11: clear_mark r2
#endif
    overflow_exit
    .ltorg
end weft_pendsv_handler

#endif

    .globl WEFT_PENDSV_HANDLER
    .thumb_set WEFT_PENDSV_HANDLER, weft_pendsv_handler
    .globl weft_cortex_m_leave_idle
    .thumb_set weft_cortex_m_leave_idle, weft_pendsv_handler

/* `bx lr`, written as data so that it has no line number. A debugger runs through such a function
 * instead of stepping, and that lets PendSV in. */
function weft_cortex_m_end_stepping
    .short 0x4770
end weft_cortex_m_end_stepping
