/* What the sweep must do with exact instructions or registers. It is all ARMv6-M code. */
    .syntax unified
    .thumb
    .text

    .macro function name
    .globl \name
    .type \name, %function
\name:
    .endm

/* Starts SysTick, and then spends r0 instructions plus a constant. */
function sweep_start_timer
    ldr r1, =0xE000E010
    movs r2, #7
    str r2, [r1]
    b 2f
1:  .rept 30 /* QEMU runs these far faster than a tight loop */
    nop
    .endr
2:  subs r0, #32
    bcs 1b
    adds r0, #32
    lsrs r0, r0, #1
    bcc 1f
    nop
1:  subs r0, #1
    bcs 1b
    .globl sweep_first_instruction
sweep_first_instruction:
    bx lr

function sweep_call
    push {r3-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
    ldm r2!, {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    ldm r2!, {r4-r7}
    blx r1
    ldr r3, [sp, #16]
    adds r3, #16
    stm r3!, {r4-r7}
    subs r3, #32
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stm r3!, {r4-r7}
    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r3-r7, pc}

#ifdef __ARM_FP
function sweep_call_with_floats
    push {r4, lr}
    vpush {s16-s31}
    add r4, r2, #32
    vldm r4, {s16-s31}
    add r4, r3, #32
    bl sweep_call
    vstm r4, {s16-s31}
    vpop {s16-s31}
    pop {r4, pc}
#endif

/* Passes on the stacked PC, and leaves rubbish in every register that a handler may change. */
function sweep_interrupt
    mov r0, sp
    mov r1, lr
    lsls r1, r1, #29
    bpl 1f
    mrs r0, psp
1:  ldr r0, [r0, #24]
    push {r4, lr}
    bl sweep_landed
    ldr r0, =0xDEADBEEF
    mov r1, r0
    mov r2, r0
    mov r3, r0
    mov r12, r0
#ifdef __ARM_FP
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    vmov d\n, r0, r1
    .endr
#endif
    pop {r4, pc}

function sweep_semihost
    bkpt 0xab
    bx lr
