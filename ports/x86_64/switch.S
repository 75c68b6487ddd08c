/* The x86-64 System V context switch.
 *
 * It keeps the registers that a callee must keep. The floating-point control words stay with the
 * thread. There is no .note.gnu.property on purpose: this code keeps no shadow stack, and without
 * the note the linker does not mark the program as compatible with one. */

    .macro save register
    pushq \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endm

    .macro restore register
    popq \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endm

    .macro save_all
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    .endm

    /* Both stacks hold the same frame, so the unwind rules stay true across the change. A ret would
     * be predicted to go back to the fiber that is leaving. */
    .macro resume
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp
    popq %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    jmp *%rcx
    .endm

    .text

#define FIBER_SP -8
#define FIBER_RESULT 60

/* int weft_x86_64_switch(from, to, vcpu) */
    .globl weft_x86_64_switch
    .hidden weft_x86_64_switch
    .type weft_x86_64_switch, @function
    .p2align 6
weft_x86_64_switch:
    .cfi_startproc
    save_all
    movq %rsp, FIBER_SP(%rdi)
    /* Only now, so that an overflow in the pushes is laid to the fiber that made them. */
    movq %rsi, (%rdx)
    movq FIBER_SP(%rsi), %rsp
    movl FIBER_RESULT(%rsi), %eax
    resume
    .cfi_endproc
    .size weft_x86_64_switch, . - weft_x86_64_switch

/* The outermost frame of a fiber: r14() if that is not NULL, then weft_exit(r12(r13)). It is entered
 * one byte in, because an unwinder looks up the instruction before a return address. */
    .globl weft_x86_64_start
    .hidden weft_x86_64_start
    .type weft_x86_64_start, @function
    .p2align 4
weft_x86_64_start:
    .cfi_startproc
    .cfi_undefined %rip
    nop
    xorl %ebp, %ebp
    testq %r14, %r14
    jz 1f
    call *%r14
1:  movq %r13, %rdi
    call *%r12
    movq %rax, %rdi
    call weft_exit@PLT
    ud2
    .cfi_endproc
    .size weft_x86_64_start, . - weft_x86_64_start

    .section .note.GNU-stack, "", @progbits
